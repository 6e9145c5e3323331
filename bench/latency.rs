//! The round trip of a cached fetch, on a kept connection and on a new one.
//!
//! Contenders take short turns in shuffled order, so that a change in the machine's load meets all
//! of them. A ratio is taken within each round.

use std::time::Instant;

use crate::contender::Contender;
use crate::verdict::Verdict;

const ROUNDS: usize = 101;
const FETCHES_A_TURN: usize = 500;
const MAX_RATIO: f64 = 1.5;

/// One turn, giving its median in microseconds.
type Turn = fn(&Contender) -> f64;

pub fn run(floor: &Contender, daemon: &Contender) -> Vec<Verdict> {
    let ways: [(&str, Turn); 2] = [("kept connection", kept), ("connect + fetch", connecting)];
    let compare = |(way, turn)| {
        let times = interleave(&[floor, daemon], turn);
        let ratios: Vec<_> =
            times[1].iter().zip(&times[0]).map(|(ours, floor)| ours / floor).collect();
        let [low, figure, high] = [0.1, 0.5, 0.9].map(|share| quantile(&ratios, share));
        println!(
            "{way}: {} {:.1} µs, {} {:.1} µs; 80% of rounds are between {low:.2}x and {high:.2}x",
            floor.name,
            quantile(&times[0], 0.5),
            daemon.name,
            quantile(&times[1], 0.5),
        );
        Verdict { measure: format!("{way}, times the echo"), figure, at_most: MAX_RATIO }
    };
    ways.map(compare).into()
}

/// For each contender, its time in each round.
fn interleave(contenders: &[&Contender], turn: Turn) -> Vec<Vec<f64>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut order: Vec<_> = (0..contenders.len()).collect();
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        random.shuffle(&mut order);
        for &index in &order {
            times[index].push(turn(contenders[index]));
        }
    }
    times
}

fn kept(contender: &Contender) -> f64 {
    let stream = contender.connect();
    median_time(|| contender.fetch(&stream))
}

fn connecting(contender: &Contender) -> f64 {
    median_time(|| contender.fetch(&contender.connect()))
}

fn median_time(work: impl Fn()) -> f64 {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64() * 1e6
    };
    quantile(&(0..FETCHES_A_TURN).map(time).collect::<Vec<_>>(), 0.5)
}

fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share) as usize]
}
