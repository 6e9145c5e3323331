//! `bearerd start`.

use bearerd_proto::{
    AccountState, AccountStatus, Done, Paths, Result, Status, encode_error, encode_reply,
};

use super::output;
use crate::issuer::{Environment, EnvironmentAccount, Variables};
use crate::lifecycle;

/// Make sure that a daemon runs and has this environment's keys
#[derive(clap::Args)]
pub struct Start {
    /// How `run` runs it: the outcome goes to stdout as one reply line
    #[arg(long, hide = true)]
    report: bool,
}

impl Start {
    pub fn run(self) -> Result<()> {
        if self.report {
            let started =
                Environment::read().and_then(|it| lifecycle::start(&Paths::from_env()?, &it));
            return output::write(
                &started.map_or_else(|error| encode_error(&error), |_| encode_reply(&Done {})),
            );
        }
        let environment = Environment::read()?;
        if let Some(warning) = environment.warning() {
            output::say(&format!("warning: {warning}"));
        }
        let Status { pid, accounts, .. } = lifecycle::start(&Paths::from_env()?, &environment)?;
        for EnvironmentAccount { identity, variables, key_pair } in &environment.accounts {
            let is_held =
                |it: &AccountStatus| it.id == identity.id && it.state != AccountState::NoKeys;
            if key_pair.is_none() && !accounts.iter().any(is_held) {
                let Variables { key, secret, .. } = variables;
                output::say(&format!("warning: {key} is set, but {secret} is not"));
            }
        }
        for mistake in environment.misspelt_keys() {
            output::say(&format!("warning: {mistake}"));
        }
        let names: Vec<_> =
            environment.with_secrets().map(|(identity, _)| identity.name.as_str()).collect();
        // A password manager that fails leaves the variables empty, which must not look
        // like success.
        output::say(&match names[..] {
            [] => format!("running (pid {pid}); this environment has no keys to give it"),
            _ => format!("running (pid {pid}), with the keys of {}", names.join(", ")),
        });
        Ok(())
    }
}
