//! `bearerd start` for some accounts, from a process whose event loop must go on meanwhile.

use std::process::{Command, Stdio};

use bearerd_proto::{Error, ErrorCode, Result, printable};

use super::detached;
use crate::config::Config;
use crate::issuer::{Environment, EnvironmentAccount};
use crate::os;

#[derive(Clone)]
pub struct Starter {
    accounts: Vec<EnvironmentAccount>,
    /// Any other account in our environment may lack variables that came under other names.
    withheld: Vec<String>,
}

impl Starter {
    pub fn new(accounts: &[EnvironmentAccount], config: &Config) -> Result<Self> {
        Ok(Self { accounts: accounts.into(), withheld: Environment::key_variables(config)? })
    }

    pub async fn start(&self) -> Result<()> {
        let mut command = Command::new(detached::image());
        for name in &self.withheld {
            command.env_remove(name);
        }
        // The keys may have come under other names, which `start` would not look at.
        command.arg("start").envs(self.accounts.iter().flat_map(EnvironmentAccount::as_variables));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let run = move || os::spawn_group(&mut command)?.wait_with_output();
        let cause = match tokio::task::spawn_blocking(run).await {
            Ok(Ok(output)) if output.status.success() => return Ok(()),
            Ok(Ok(output)) => String::from_utf8_lossy(&output.stderr)
                .trim()
                .trim_start_matches("bearerd: ")
                .into(),
            Ok(Err(error)) => format!("{error}; run `bearerd start`"),
            Err(error) => error.to_string(),
        };
        Err(Error::new(
            ErrorCode::NoDaemon,
            format!("cannot start the daemon: {}", printable(&cause)),
        ))
    }
}
