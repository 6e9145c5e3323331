//! Windows.

mod files;
mod pipe;
mod process;
mod service;

pub use files::*;
pub use pipe::*;
pub use process::*;
pub use service::*;
