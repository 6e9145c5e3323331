//! The user service. No test reaches a real service manager: `.ci/systemd-guest` does that.

#[cfg(target_os = "linux")]
mod activation;
#[cfg(target_os = "linux")]
mod installation;
mod print;
#[cfg(target_os = "linux")]
pub mod stand_in;
mod supervisor;
