//! The round trip of a cached fetch, on a kept connection and on a new one.

use std::time::Instant;

use crate::contender::Contender;
use crate::rounds::{interleave, median, ratios};
use crate::verdict::Verdict;

const ROUNDS: usize = 101;
const FETCHES_A_TURN: usize = 500;
const MAX_RATIO: f64 = 1.5;

/// One turn, giving its median in microseconds.
type Turn = fn(&Contender) -> f64;

pub fn run(floor: &Contender, daemon: &Contender) -> Vec<Verdict> {
    let ways: [(&str, Turn); 2] = [("kept connection", kept), ("connect + fetch", connecting)];
    let compare = |(way, turn): (&str, Turn)| {
        let times = interleave(ROUNDS, &mut [floor, daemon], |contender| turn(contender));
        let [low, figure, high] = ratios(&times[1], &times[0]);
        println!(
            "{way}: {} {:.1} µs, {} {:.1} µs; 80% of rounds are between {low:.2}x and {high:.2}x",
            floor.name,
            median(&times[0]),
            daemon.name,
            median(&times[1]),
        );
        Verdict { measure: format!("{way}, times the echo"), figure, at_most: MAX_RATIO }
    };
    ways.map(compare).into()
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
    median(&(0..FETCHES_A_TURN).map(time).collect::<Vec<_>>())
}
