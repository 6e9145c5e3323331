//! The user service: its files, and the calls to the OS's service manager.
//!
//! A service belongs to one daemon folder, and counts as installed while its file exists. So a
//! client learns that there is none without running anything. No file of a service holds a secret.

mod launchd;
mod lookup;
mod manager;
mod systemd;
mod task;
mod template;
mod tool;

pub use lookup::{Kind, State, change_lock, holders_must_wait, is_dormant, missing_program, state};
pub use manager::{File, Service};
pub use systemd::session_variables;
pub use task::{cancel_restarts, restart_marker};
