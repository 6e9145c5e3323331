//! Linux and macOS.

mod access;
mod files;
mod process;
mod service;
mod socket;
mod stdio;

pub use access::*;
pub use files::*;
pub use process::*;
pub use service::*;
pub use socket::*;
pub use stdio::*;
