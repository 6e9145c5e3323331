//! Windows.

mod access;
mod files;
mod group;
mod link;
mod pipe;
mod process;
mod service;
mod spawn;
mod stdio;
mod supervised_child;

pub use access::*;
pub use files::*;
pub use group::{kill_group, spawn_group};
pub use link::link_program;
pub use pipe::*;
pub use process::*;
pub use service::*;
pub use spawn::*;
pub use stdio::*;
pub use supervised_child::SupervisedChild;
