//! `calls.db`: the daemon writes it, and `bearerd calls` reads it with or without a daemon.

mod format;
mod reader;
mod writer;

pub use format::Loss;
pub use reader::{CallFilter, CallReader, LoggedCall};
pub use writer::CallWriter;
