//! `bearerd run`.

mod bypass;
mod names;
mod variables;

use std::env;
use std::ffi::OsString;
use std::process::ExitStatus;

use bearerd_proto::{Error, Paths, Result};

use super::output;
use super::runtime::block_on;
use crate::gateway::{Account, Descriptors, Gateway};
use crate::issuer::{self, Environment, STAND_INS};
use crate::lifecycle::{self, Starter};
use crate::os::{self, SupervisedChild};
pub use names::Names;
use variables::Variables;

/// Run an unmodified server on the shared token and call budget, without the secret
#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    names: Names,
    /// The server and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self) -> Result<()> {
        SupervisedChild::end_like(block_on(self.wrap())?)
    }

    async fn wrap(self) -> Result<ExitStatus> {
        let paths = Paths::from_env()?;
        let config = issuer::config_file(&paths).current();
        let (mut environment, aliases) = self.names.read(&config)?;
        let mut variables = Variables::inherited();
        environment.accounts.retain(|account| self.names.includes(&account.identity.name));
        for (name, own) in Environment::named_accounts(&config) {
            if !self.names.includes(&name) {
                variables.withhold(&own);
            }
        }
        for alias in aliases.iter().filter(|alias| !self.names.includes(&alias.account)) {
            variables.withhold_alias(alias);
        }
        let starter = Starter::new(&environment.accounts, &config)?;
        let descriptors = Descriptors::new();
        for keys in &environment.accounts {
            if keys.key_pair.is_none() && env::var_os(STAND_INS).is_some() {
                return Err(
                    Error::setup("this is already under `bearerd run`").remedy("wrap it only once")
                );
            }
            let account = Account::new(
                &paths,
                config.clone(),
                keys,
                starter.clone(),
                descriptors.clone(),
                output::say,
            )?;
            let gateway = Gateway::open(account, descriptors.clone()).await?;
            variables.point_at(&gateway, keys, &aliases);
        }
        lifecycle::start(&paths, &environment)?;
        for warning in bypass::warnings(&paths, &environment, &variables, &self.command) {
            output::say(&warning);
        }

        let cannot = |error| {
            let program = self.command[0].display();
            Error::setup(format!("cannot run `{program}`: {error}"))
                .remedy("check its path, and PATH")
        };
        let mut command = SupervisedChild::command(&self.command[0]);
        command.args(self.command[1..].iter().map(|argument| variables.with_stand_ins(argument)));
        command.env_clear().envs(variables.finish());
        let child = SupervisedChild::spawn(&mut command).map_err(cannot)?;
        // Only now, so that the child has the limit that we were started with.
        descriptors.share_out(os::descriptor_limit());
        // The host must see the end of the output when the server closes it.
        let _ = os::close_stdout();
        let ended = tokio::task::spawn_blocking(|| child.wait()).await;
        ended.unwrap_or_else(|error| Err(error.into())).map_err(cannot)
    }
}
