//! `bearerd restart`.

use bearerd_proto::{Paths, Result};

use super::output;
use crate::control;
use crate::issuer::Environment;

/// Replace the daemon with this version of it. No key and no token is lost
#[derive(clap::Args)]
pub struct Restart {}

impl Restart {
    pub fn run(self) -> Result<()> {
        let (paths, environment) = (Paths::from_env()?, Environment::read()?);
        control::hand_over(&paths)?;
        let status = control::start(&paths, &environment)?;
        output::say(&format!("running (pid {})", status.pid));
        Ok(())
    }
}
