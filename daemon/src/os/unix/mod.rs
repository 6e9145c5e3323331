//! Linux and macOS.

mod access;
mod files;
mod process;
mod service;
mod socket;

pub use access::*;
pub use files::*;
pub use process::*;
pub use service::*;
pub use socket::*;
