//! Linux and macOS.

mod files;
mod process;
mod service;
mod socket;

pub use files::*;
pub use process::*;
pub use service::*;
pub use socket::*;
