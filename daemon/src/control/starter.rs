//! `bearerd start` for one account, from a process whose event loop must go on meanwhile.

use std::process::{Command, Stdio};

use bearerd_proto::{Error, ErrorCode, Result, printable};

use crate::issuer::Keys;
use crate::{detached, os};

pub struct Starter(Keys);

impl Starter {
    pub fn new(keys: &Keys) -> Self {
        Self(keys.clone())
    }

    pub async fn start(&self) -> Result<()> {
        let mut command = Command::new(detached::image());
        // The keys may have come under other names, which `start` would not look at.
        command.arg("start").envs(self.0.as_variables());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let run = move || os::spawn_group(&mut command)?.wait_with_output();
        let cause = match tokio::task::spawn_blocking(run).await {
            Ok(Ok(output)) if output.status.success() => return Ok(()),
            Ok(Ok(output)) => String::from_utf8_lossy(&output.stderr).trim().into(),
            Ok(Err(error)) => format!("{error}; run `bearerd start`"),
            Err(error) => error.to_string(),
        };
        Err(Error::new(
            ErrorCode::NoDaemon,
            format!("cannot start the daemon: {}", printable(&cause)),
        ))
    }
}
