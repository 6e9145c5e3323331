//! Contenders take short turns in shuffled order, so that a change in the machine's load meets all
//! of them.

use std::process::Command;
use std::time::Instant;

use crate::process::output;

/// One contender's figure in each round.
#[derive(Clone)]
pub struct Series {
    pub name: String,
    pub figures: Vec<f64>,
}

impl Series {
    pub fn once(name: &str, figure: f64) -> Self {
        Self { name: name.into(), figures: vec![figure] }
    }

    /// What this has over `base` in each round.
    pub fn less(&self, base: &Self) -> Self {
        let figures = self.figures.iter().zip(&base.figures).map(|(own, base)| own - base);
        Self { name: self.name.clone(), figures: figures.collect() }
    }

    pub fn median(&self) -> f64 {
        quantile(&self.figures, 0.5)
    }
}

/// A contender's name, and what gives its figure.
pub struct Turn<'a>(String, Box<dyn FnMut() -> f64 + 'a>);

pub fn turn<'a>(name: &str, figure: impl FnMut() -> f64 + 'a) -> Turn<'a> {
    Turn(name.into(), Box::new(figure))
}

/// The series come in the order of `turns`. One round before them is a warm-up.
pub fn interleave<'a>(rounds: usize, turns: impl IntoIterator<Item = Turn<'a>>) -> Vec<Series> {
    let mut entries: Vec<_> = turns.into_iter().map(|turn| (turn, Vec::new())).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut order: Vec<_> = (0..entries.len()).collect();
    for _ in 0..=rounds {
        random.shuffle(&mut order);
        for &index in &order {
            let (Turn(_, figure), figures) = &mut entries[index];
            figures.push(figure());
        }
    }
    let series = |(Turn(name, _), all): (_, Vec<_>)| Series { name, figures: all[1..].into() };
    entries.into_iter().map(series).collect()
}

pub fn millis(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

/// The milliseconds of a whole command, which must print `expected`.
pub fn time_printing(command: &mut Command, expected: &str) -> f64 {
    millis(|| assert!(output(command).contains(expected), "{command:?}"))
}

pub fn printing<'a>(name: &str, mut command: Command, expected: &'a str) -> Turn<'a> {
    turn(name, move || time_printing(&mut command, expected))
}

pub fn median_micros(count: usize, mut work: impl FnMut()) -> f64 {
    quantile(&(0..count).map(|_| millis(&mut work) * 1e3).collect::<Vec<_>>(), 0.5)
}

pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share) as usize]
}
