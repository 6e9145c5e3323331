//! `bearerd start`.

use bearerd_proto::{Paths, Result};

use super::output;
use crate::control;
use crate::issuer::Environment;

/// Make sure that a daemon runs and has this environment's keys
#[derive(clap::Args)]
pub struct Start {}

impl Start {
    pub fn run(self) -> Result<()> {
        let status = control::start(&Paths::from_env()?, &Environment::read()?)?;
        output::say(&format!("running (pid {})", status.pid));
        Ok(())
    }
}
