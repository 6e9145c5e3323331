//! `bearerd serve`.

use bearerd_proto::{Error, Mode, Paths, Result};

use crate::control::{self, presence};
use crate::issuer::Environment;
use crate::server::Instance;
use crate::{detached, log, os};

/// Run the daemon in the foreground, with the keys in the environment
#[derive(clap::Args)]
pub struct Serve {
    /// How `start` runs it: detached, logging to a file
    #[arg(long, hide = true)]
    on_demand: bool,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        if !self.on_demand {
            return managed_daemon();
        }
        os::detach();
        detached_daemon().inspect_err(|error| detached::report(&Err(error.clone())))
    }
}

fn managed_daemon() -> Result<()> {
    log::to_stderr()?;
    let (paths, environment) = (Paths::from_env()?, Environment::read()?);
    // No client starts another daemon in the gap, as long as we have the turn.
    let turn = control::take_turn(&paths)?;
    control::take_over(&paths)?;
    let instance = Instance::claim(paths).map_err(|error| Error::setup(error.message))?;
    super::block_on(instance.serve(environment, Mode::Managed, || drop(turn)))
}

fn detached_daemon() -> Result<()> {
    let paths = Paths::from_env()?;
    log::to_file(paths.log())?;
    let (environment, marker) = (Environment::read()?, presence::on_demand(&paths));
    let instance = Instance::claim(paths)?;
    let _marker = presence::try_take(&marker)?;
    super::block_on(instance.serve(environment, Mode::OnDemand, || detached::report(&Ok(()))))
}
