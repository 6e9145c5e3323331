//! `bearerd stop`.

use bearerd_proto::{Paths, Result};

use super::output;
use crate::control;

/// Stop the daemon and its key holders. Cached tokens stay valid
#[derive(clap::Args)]
pub struct Stop {}

impl Stop {
    pub fn run(self) -> Result<()> {
        let was_running = control::stop(&Paths::from_env()?)?;
        output::say(if was_running { "stopped" } else { "no daemon was running" });
        Ok(())
    }
}
