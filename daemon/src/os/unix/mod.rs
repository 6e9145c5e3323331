//! Linux and macOS.

mod access;
mod files;
mod group;
mod link;
mod path_watch;
mod process;
mod service;
mod socket;
mod stdio;
mod supervised_child;

pub use access::*;
pub use files::*;
pub use group::{kill_group, spawn_group};
pub use link::link_program;
pub use process::*;
pub use service::*;
pub use socket::*;
pub use stdio::*;
pub use supervised_child::SupervisedChild;
