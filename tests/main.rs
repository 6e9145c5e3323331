//! Black-box tests of the real binary, one module for each promise or command.
//!
//! They are one program, so that the suite links once. Nothing here leaves the loopback interface.

pub mod support;

mod architecture;
#[cfg(target_os = "linux")]
mod backoff;
mod bad_disk;
mod bad_input;
mod bridge;
mod cached_program;
mod call_log;
mod catalogues;
mod commands;
mod credential_store;
mod demo;
mod environment;
#[cfg(target_os = "linux")]
mod faults;
mod files;
mod formats;
mod former_folder;
#[cfg(unix)]
mod forwarded;
mod holders;
mod isolation;
mod issuers;
mod judge;
#[cfg(target_os = "linux")]
mod limits;
mod log;
mod login_command;
mod ls;
mod manual;
mod migrate;
mod names;
#[cfg(target_os = "linux")]
mod other_user;
mod pace;
#[cfg(target_os = "linux")]
mod programs;
mod refused;
#[cfg(target_os = "linux")]
mod renewal;
mod restart;
mod run;
mod rust_client;
mod sandbox;
mod sandboxed_command;
mod secrecy;
mod service;
#[cfg(target_os = "linux")]
mod seven_oclock;
mod single_flight;
mod tls;
#[cfg(target_os = "linux")]
mod unsent;
#[cfg(unix)]
mod upgrade;
mod watch;
#[cfg(windows)]
mod windows;
mod wire_examples;
