//! Both sides of starting a copy of this program that outlives its parent.
//!
//! The child writes one reply line to stdout, ready or not, and then lets go of the pipe.

use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use bearerd_proto::{Done, Error, HOME_VARIABLE, Result, decode_reply, encode_error, encode_reply};

use crate::issuer::Keys;
use crate::{log, os};

/// All else stays behind: a host's environment holds other secrets, and the child lives for weeks.
const PASSED_ON: [&str; 11] = [
    HOME_VARIABLE,
    log::LEVEL_VARIABLE,
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
    "PATH",
];

/// Runs this program with `arguments` and `accounts`, and returns what it reports.
pub fn spawn<'a>(arguments: &[&str], accounts: impl IntoIterator<Item = &'a Keys>) -> Result<()> {
    let cannot = |error| Error::setup(format!("cannot start the daemon: {error}"));
    let program = env::current_exe().map_err(cannot)?;
    let mut command = Command::new(&program);
    command.args(arguments).env_clear().current_dir(program.ancestors().last().unwrap_or(&program));
    for name in PASSED_ON.iter().chain(os::SYSTEM_VARIABLES) {
        command.envs(env::var_os(name).map(|value| (name, value)));
    }
    command.envs(accounts.into_iter().flat_map(Keys::as_variables));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());

    let mut child = os::spawn_detached(&mut command).map_err(cannot)?;
    let mut line = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        BufReader::new(stdout).read_until(b'\n', &mut line).map_err(cannot)?;
    }
    if line.is_empty() {
        let status = child.wait().map_err(cannot)?;
        return Err(Error::setup(format!(
            "the daemon ended at once ({status}); run `bearerd serve` to see why"
        )));
    }
    // Reaped, in case this process outlives it.
    std::thread::spawn(move || child.wait());
    decode_reply(&line).map(|Done {}| ())
}

/// Tells the parent how the start went. It may have died meanwhile, which changes nothing.
pub fn report(outcome: &Result<()>) {
    let line = outcome.as_ref().map_or_else(encode_error, |()| encode_reply(&Done {}));
    let _ = io::stdout().write_all(&line);
    let _ = os::close_stdout();
}
