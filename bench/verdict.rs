//! A figure beside its target.

use std::process::ExitCode;

#[derive(Clone)]
pub struct Verdict {
    pub measure: String,
    pub figure: f64,
    pub at_most: f64,
}

/// Prints every verdict, and fails if any target is missed.
pub fn conclude(verdicts: &[Verdict]) -> ExitCode {
    let mut code = ExitCode::SUCCESS;
    println!();
    for Verdict { measure, figure, at_most } in verdicts {
        let met = figure <= at_most;
        let word = if met { "met" } else { "MISSED" };
        println!("{measure:<66} {figure:>7.2}   at most {at_most:<4} {word}");
        if !met {
            code = ExitCode::FAILURE;
        }
    }
    code
}
