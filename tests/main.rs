//! Black-box tests of the real binary, one module for each promise or command.
//!
//! They are one program, so that the suite links once. Nothing here leaves the loopback interface.

pub mod support;

mod bad_disk;
mod bad_input;
mod commands;
mod environment;
mod files;
mod isolation;
mod names;
#[cfg(target_os = "linux")]
mod other_user;
mod rust_client;
mod sandbox;
mod secrecy;
