//! `bearerd restart`.

use bearerd_proto::Result;

use super::output;
use crate::issuer::Environment;
use crate::{lifecycle, log};

/// Replace the daemon with this version of it. No key and no token is lost
#[derive(clap::Args)]
pub struct Restart {}

impl Restart {
    pub fn run(self) -> Result<()> {
        let (paths, environment) = (lifecycle::managed_paths("restart")?, Environment::read()?);
        // The new daemon would refuse a wrong level only once the old one has gone.
        log::level()?;
        lifecycle::hand_over(&paths)?;
        let status = lifecycle::start(&paths, &environment)?;
        output::say(&format!("running (pid {})", status.pid));
        Ok(())
    }
}
