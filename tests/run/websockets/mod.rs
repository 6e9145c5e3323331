//! Websockets under `run`. The test is the program, and often the broker too.

mod brokers;
mod limits;
mod passage;
pub mod program;
mod read_only;
mod tokens;
