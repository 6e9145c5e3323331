//! Windows.

mod access;
mod files;
mod pipe;
mod process;
mod service;
mod spawn;
mod stdio;

pub use access::*;
pub use files::*;
pub use pipe::*;
pub use process::*;
pub use service::*;
pub use spawn::*;
pub use stdio::*;
