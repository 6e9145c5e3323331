//! The bearerd program. This library exists for the binary, its tests and its benchmarks; it is not
//! a stable interface. Programs use `bearerd-client`.

pub mod cli;
pub mod clock;
pub mod loopback;
pub mod sandbox;
