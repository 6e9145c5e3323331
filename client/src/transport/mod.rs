//! The socket or pipe, behind one set of signatures.
//!
//! A connection is returned only once the other end is known to be this OS user's or root's.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::io;
use std::time::Duration;

pub use platform::*;

/// Bounds a connect or a write to a daemon that has stopped reading.
const STALL_LIMIT: Duration = Duration::from_secs(5);

fn require_same_user(same: bool) -> io::Result<()> {
    if same { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}
