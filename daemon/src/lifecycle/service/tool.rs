//! Running a service manager's command, without our keys and without our streams.

use std::ffi::OsStr;
use std::process::{Command, Stdio};

use bearerd_proto::{Error, Result, printable};

use crate::os;

const PASSED_ON: [&str; 4] =
    ["PATH", "DBUS_SESSION_BUS_ADDRESS", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"];

/// `program`, with only the variables by which it finds its manager.
pub fn command(program: &str) -> Command {
    let mut command = os::bare_command(program, PASSED_ON);
    command.stdin(Stdio::null());
    command
}

/// Fails with what the command said, and `remedy`.
pub fn run(mut command: Command, arguments: &[&str], remedy: &str) -> Result<()> {
    let cause = match command.args(arguments).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) if output.stderr.is_empty() => output.status.to_string(),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    Err(Error::setup(printable(&format!("`{line}` failed ({cause})"))).remedy(remedy))
}
