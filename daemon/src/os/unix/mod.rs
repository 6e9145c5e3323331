//! Linux and macOS.

mod files;
mod process;
mod socket;

pub use files::*;
pub use process::*;
pub use socket::*;
