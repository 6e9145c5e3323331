//! `bearerd hold`, which `start` runs.

use bearerd_proto::{Error, Paths, Result};

use crate::issuer::Environment;
use crate::lifecycle::presence;
use crate::{detached, holder, os};

/// Lend this environment's keys to the daemon
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Hold {}

impl Hold {
    pub fn run(self) -> Result<()> {
        os::detach();
        hold().inspect_err(|error| detached::report(&Err(error.clone())))
    }
}

fn hold() -> Result<()> {
    let (paths, environment) = (Paths::from_env()?, Environment::read()?);
    let file = presence::holder(&paths, std::process::id());
    let lock = presence::try_take(&file)?
        .ok_or_else(|| Error::setup("another holder has our pid").remedy("try again"))?;
    detached::report(&Ok(()));
    let outcome = super::block_on(holder::hold(&paths, environment, &lock));
    drop(lock);
    let _ = std::fs::remove_file(file);
    outcome
}
