//! What differs between Unix and Windows, behind one set of signatures.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;
mod static_glibc;

use std::io;
use std::path::Path;

use bearerd_proto::Error;
pub use platform::*;
pub use static_glibc::avoid_nss_modules;

/// The error for one of the daemon's own files.
pub fn unusable(path: &Path, error: &io::Error) -> Error {
    Error::setup(format!("cannot use {}: {error}; fix that, or set BEARERD_HOME", path.display()))
}
