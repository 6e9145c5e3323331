//! Black-box tests of the real binary, one module for each promise or command.
//!
//! They are one program, so that the suite links once. Nothing here leaves the loopback interface.

pub mod support;

mod sandbox;
