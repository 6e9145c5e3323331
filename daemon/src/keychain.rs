//! A store that is a pair of the user's commands, such as a keychain's.
//!
//! Only success with no output means "empty". What a command prints may be a credential, so errors
//! give its exit status and nothing that it said.

use std::io::{self, Read, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use bearerd_client::{CredentialStore, FileStore};
use bearerd_proto::{Error, ErrorCode, Result};

use crate::config::StoreCommands;
use crate::os;

/// Time to answer a prompt, within what a caller waits for a token.
const TIME_LIMIT: Duration = Duration::from_secs(20);
const EXIT_POLL: Duration = Duration::from_millis(5);

pub struct Keychain(pub StoreCommands);

impl CredentialStore for Keychain {
    fn load(&self) -> Result<Option<String>> {
        let text = self.run(&self.0.load, None, TIME_LIMIT).map_err(|error| {
            let cause = format!("the store's `load` command failed: {error}");
            Error::new(ErrorCode::StoreUnreadable, cause).remedy(remedy(
                &error,
                "nothing was changed: unlock the keychain, or run that command to see why",
            ))
        })?;
        // Many tools end what they print with a line break, even if it is nothing.
        Ok(Some(text).filter(|text| !text.trim().is_empty()))
    }

    fn save(&self, text: Option<String>) -> Result<()> {
        let saved = self.run(&self.0.save, Some(text.unwrap_or_default()), TIME_LIMIT);
        saved.map(drop).map_err(|error| {
            let cause = format!("the store's `save` command failed: {error}");
            Error::new(ErrorCode::StoreUnwritable, cause)
                .remedy(remedy(&error, "unlock the keychain, or check that command in config.toml"))
        })
    }
}

/// `usual` is for a command that did start.
fn remedy(error: &io::Error, usual: &'static str) -> &'static str {
    match error.kind() {
        io::ErrorKind::NotFound => {
            "its program was not found on the daemon's PATH, so give its absolute path in config.toml"
        }
        io::ErrorKind::PermissionDenied => "make its program executable",
        _ => usual,
    }
}

impl Keychain {
    /// Gives the command `input`, or else returns its output.
    fn run(&self, argv: &[String], input: Option<String>, limit: Duration) -> io::Result<String> {
        let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let named = self.0.variables.iter().map(String::as_str);
        let mut command = os::bare_command(program, named.chain(["PATH"]));
        command.args(arguments).stderr(Stdio::null());
        match input {
            Some(_) => command.stdin(Stdio::piped()).stdout(Stdio::null()),
            None => command.stdin(Stdio::null()).stdout(Stdio::piped()),
        };
        let mut child = os::spawn_group(&mut command)?;
        let deadline = Instant::now() + limit;
        let outcome = transfer(&mut child, input.unwrap_or_default(), limit)
            .and_then(|output| succeed(&mut child, deadline).and(output));
        if child.try_wait()?.is_none() {
            // A save that ended later could undo a newer one.
            os::kill_group(&mut child)?;
            child.wait()?;
        }
        outcome
    }
}

/// Works the child's one pipe. An inner error is one that the child's exit status explains better.
fn transfer(child: &mut Child, input: String, limit: Duration) -> io::Result<io::Result<String>> {
    let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
    let work = move || {
        let mut output = String::new();
        stdin.map(|mut stdin| stdin.write_all(input.as_bytes())).transpose()?;
        let most = FileStore::MAX_BYTES as u64 + 1;
        stdout.map(|stdout| stdout.take(most).read_to_string(&mut output)).transpose()?;
        Ok(output)
    };
    let (finish, finished) = mpsc::channel::<io::Result<String>>();
    thread::Builder::new().spawn(move || drop(finish.send(work())))?;
    match finished.recv_timeout(limit).map_err(|_| too_slow())? {
        Ok(output) if output.len() > FileStore::MAX_BYTES => {
            Err(io::Error::other("it printed more than 1 MiB"))
        }
        outcome => Ok(outcome),
    }
}

fn succeed(child: &mut Child, deadline: Instant) -> io::Result<()> {
    loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(io::Error::other(status.to_string())),
            None if Instant::now() > deadline => return Err(too_slow()),
            None => thread::sleep(EXIT_POLL),
        }
    }
}

fn too_slow() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {} s", TIME_LIMIT.as_secs()))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_hangs_is_ended() {
        let store = Keychain(StoreCommands::default());
        let argv = ["sh", "-c", "sleep 600; true"].map(String::from);
        for input in [None, Some(String::new()), Some("x".repeat(1 << 20))] {
            let error = store.run(&argv, input, Duration::from_millis(50)).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::TimedOut);
        }
    }
}
