//! Windows.

mod files;
mod pipe;
mod process;

pub use files::*;
pub use pipe::*;
pub use process::*;
