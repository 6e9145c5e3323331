//! The user's program, as a child that does not outlive us.

use std::process::{Command, ExitStatus};

use bearerd_proto::{Error, Result};

use crate::os::SupervisedChild;

pub fn spawn(command: &mut Command) -> Result<SupervisedChild> {
    SupervisedChild::spawn(command).map_err(|error| {
        Error::setup(format!("cannot run `{}`: {error}", command.get_program().display()))
            .remedy("check its path, and PATH")
    })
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
