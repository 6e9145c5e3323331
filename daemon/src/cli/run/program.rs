//! The user's program, as a child that does not outlive us.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, ExitStatus};

use bearerd_proto::{Error, Result};

use crate::os::SupervisedChild;

pub fn spawn(command: &mut Command) -> Result<SupervisedChild> {
    SupervisedChild::spawn(command).map_err(|error| {
        let program = command.get_program();
        Error::setup(format!("cannot run `{}`: {error}", program.display()))
            .remedy(remedy(program, error.kind()))
    })
}

fn remedy(program: &OsStr, failure: ErrorKind) -> &'static str {
    let text = program.to_string_lossy();
    match failure {
        ErrorKind::NotFound if text.starts_with('-') => "put bearerd's flags before the `--`",
        // The system says of a script what is true of its interpreter.
        ErrorKind::NotFound if which::which(program).is_ok() => {
            "check that the interpreter in its `#!` line exists, and that its lines end in LF, not CRLF"
        }
        ErrorKind::NotFound if Path::new(program).is_file() => {
            "put its interpreter first, as in `python bot.py`, or give its path, as in `./bot`"
        }
        ErrorKind::NotFound if text.contains(' ') => {
            "check its path, and put no quotes around a program together with its arguments"
        }
        ErrorKind::NotFound => "check its path, and PATH",
        _ => "put its interpreter first, as in `python bot.py`, or make it executable",
    }
}

pub async fn wait(child: SupervisedChild) -> Result<ExitStatus> {
    let ended = tokio::task::spawn_blocking(|| child.wait()).await;
    ended
        .unwrap_or_else(|error| Err(error.into()))
        .map_err(|error| Error::setup(format!("cannot wait for the program: {error}")))
}

/// Whether a signal or Ctrl-C ended it.
pub fn was_interrupted(status: ExitStatus) -> bool {
    // What a shell or a launcher exits with after SIGINT and SIGTERM, and Windows's code for Ctrl-C.
    const CODES: [u32; 3] = [130, 143, 0xC000_013A];
    status.code().is_none_or(|code| CODES.contains(&code.cast_unsigned()))
}
