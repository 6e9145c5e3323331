//! How a daemon comes, is replaced and goes.
//!
//! [`plan`] decides, from what is observed, and does no I/O. [`start`](mod@start) and
//! [`stop`](mod@stop) observe and act for a command. [`serve`](mod@serve) is the daemon's own life,
//! and [`shutdown`] its side of a stop or a hand-over.

mod browser;
pub mod detached;
mod fetch;
pub mod former_folder;
mod installation;
pub mod locks;
mod older_daemon;
mod plan;
mod program;
mod reach;
mod serve;
pub mod service;
mod shutdown;
#[cfg(test)]
mod simulation;
mod start;
mod starter;
mod stop;
mod supervisor;

pub use browser::{has_browser, open_browser};
pub use fetch::{Target, call_about_login, is_daemon_unreachable, usable_address};
pub use installation::{install, uninstall};
pub use program::{lasting_program, refuse_in_sandbox};
pub use reach::{client, managed_paths, status};
pub use serve::{serve_in_foreground, serve_on_demand};
pub use start::{may_have_secrets, start};
pub use starter::Starter;
pub use stop::{hand_over, stop};
pub use supervisor::supervise;
