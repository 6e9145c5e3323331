//! Both sides of starting a copy of this program that outlives its parent.
//!
//! The child writes one reply line to stdout, ready or not, and then lets go of the pipe.

use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use bearerd_proto::{
    Error, HOME_VARIABLE, Paths, Result, decode_reply, encode_error, encode_reply,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::issuer::{self, EnvironmentAccount};
use crate::{http, log, os};

/// All else stays behind: a host's environment holds other secrets, and the child lives for weeks.
const PASSED_ON: [&str; 3] = [HOME_VARIABLE, log::LEVEL_VARIABLE, "PATH"];

/// This executable. Once an upgrade has replaced the file, the OS no longer gives a
/// usable path for it.
pub fn program() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| env::current_exe().unwrap_or_else(|_| "bearerd".into()));
    &PROGRAM
}

/// What to run for another copy of this program, even if its file has gone.
pub fn image() -> &'static Path {
    os::OWN_IMAGE.map(Path::new).filter(|_| !program().exists()).unwrap_or(program())
}

/// Runs this program with `arguments` and `accounts`. Gives its pid and what it reports.
pub fn spawn<'a, T: DeserializeOwned>(
    arguments: &[&str],
    accounts: impl IntoIterator<Item = &'a EnvironmentAccount>,
) -> Result<(u32, T)> {
    let cannot = |error| {
        Error::setup(format!("cannot start {}: {error}", program().display()))
            .remedy("if bearerd has moved, run `bearerd stop`, then `bearerd start` with the keys")
    };
    let (program, mut command) = (program(), Command::new(image()));
    command.args(arguments).env_clear().current_dir(program.ancestors().last().unwrap_or(program));
    let config = issuer::config_file(&Paths::from_env()?).current();
    for name in PASSED_ON.iter().chain(os::SYSTEM_VARIABLES).copied().chain(config.variables()) {
        command.envs(env::var_os(name).map(|value| (name, value)));
    }
    command.envs(http::route_variables());
    command.envs(accounts.into_iter().flat_map(EnvironmentAccount::as_variables));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());

    let mut child = os::spawn_detached(&mut command).map_err(cannot)?;
    let mut line = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        BufReader::new(stdout).read_until(b'\n', &mut line).map_err(cannot)?;
    }
    if line.is_empty() {
        let status = child.wait().map_err(cannot)?;
        return Err(Error::setup(format!("the daemon ended at once ({status})"))
            .remedy("run `bearerd serve` to see why"));
    }
    let pid = child.id();
    // Reaped, in case this process outlives it.
    std::thread::spawn(move || child.wait());
    decode_reply(&line).map(|report| (pid, report))
}

/// The child's side: leaves the parent's session, and does `work`, which calls [`report_ready`].
pub fn run_as_child(work: impl FnOnce() -> Result<()>) -> Result<()> {
    os::detach();
    work().inspect_err(|error| report(&encode_error(error)))
}

/// Lets the parent's [`spawn`] return with `reply`.
pub fn report_ready(reply: &impl Serialize) {
    report(&encode_reply(reply));
}

/// The parent may have died meanwhile, which changes nothing.
fn report(line: &[u8]) {
    let _ = io::stdout().write_all(line);
    let _ = os::close_stdout();
}
