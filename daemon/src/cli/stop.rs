//! `bearerd stop`.

use bearerd_proto::Result;

use super::output;
use crate::lifecycle;

/// Stop the daemon and its key holders. Cached tokens stay valid
#[derive(clap::Args)]
pub struct Stop {}

impl Stop {
    pub fn run(self) -> Result<()> {
        let stopped = lifecycle::stop(&lifecycle::managed_paths("stop")?)?;
        output::say(if stopped.is_some() { "stopped" } else { "no daemon was running" });
        if let Some(cause) = stopped.and_then(|stopped| stopped.unsaved) {
            output::say(&format!("a login was not stored, and may have to be made again: {cause}"));
        }
        Ok(())
    }
}
