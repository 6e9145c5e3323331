//! What differs between Unix and Windows, behind one set of signatures.

mod glibc;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;
mod program_name;
mod socket_state;
mod variables;

use std::path::Path;
use std::process::Command;
use std::{env, io};

use bearerd_proto::Error;
pub use glibc::*;
pub use platform::*;
pub use program_name::program_name;
pub use socket_state::SocketState;
pub use variables::set_variable_at_start;

/// A command that gets only the `passed_on` variables of ours, and those that any process needs.
/// The rest may be secrets.
pub fn bare_command<'a>(program: &str, passed_on: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    for name in passed_on.into_iter().chain(SYSTEM_VARIABLES.iter().copied()) {
        command.envs(env::var_os(name).map(|value| (name, value)));
    }
    command
}

/// The error for one of the daemon's own files.
pub fn unusable(path: &Path, error: &io::Error) -> Error {
    Error::setup(format!("cannot use {}: {error}", path.display()))
        .remedy("fix that, or set BEARERD_HOME")
}
