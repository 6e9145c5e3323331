//! `bearerd start` for some accounts, from a process whose event loop must go on meanwhile.

use std::process::{Command, Stdio};

use bearerd_proto::{Done, Error, ErrorCode, Paths, Result, decode_reply};

use super::detached;
use crate::config::Config;
use crate::issuer::{Environment, EnvironmentAccount};
use crate::os;

/// Runs `bearerd start` as a child, with the keys of its accounts and no others. At a given
/// endpoint it does nothing.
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
        if Paths::from_env()?.given_endpoint().is_some() {
            return Ok(());
        }
        let mut command = Command::new(detached::image());
        for name in &self.withheld {
            command.env_remove(name);
        }
        // The keys may have come under other names, which `start` would not look at.
        command.args(["start", "--report"]);
        command.envs(self.accounts.iter().flat_map(EnvironmentAccount::as_variables));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let run = move || os::spawn_group(&mut command)?.wait_with_output();
        let output =
            tokio::task::spawn_blocking(run).await.unwrap_or_else(|error| Err(error.into()));
        let output = output.map_err(|error| Error::setup(error.to_string()));
        output.and_then(|output| decode_reply(&output.stdout)).map(|Done {}| ()).map_err(|error| {
            Error::new(ErrorCode::NoDaemon, format!("cannot start the daemon: {}", error.cause()))
                .remedy(error.remedy.unwrap_or_else(|| "run `bearerd start`".into()))
        })
    }
}
