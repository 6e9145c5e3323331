//! Contenders take short turns in shuffled order, so that a change in the machine's load meets all
//! of them.

use std::time::Instant;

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

/// The time of each of `count` runs.
pub fn micros(count: usize, mut work: impl FnMut()) -> Vec<f64> {
    (0..count).map(|_| millis(&mut work) * 1e3).collect()
}

pub fn median_micros(count: usize, work: impl FnMut()) -> f64 {
    quantile(&micros(count, work), 0.5)
}

pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share) as usize]
}
