//! `bearerd hold`, which `start` runs.

use bearerd_proto::Result;

use crate::holder;
use crate::lifecycle::detached;

/// Lend this environment's keys to the daemon
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Hold {}

impl Hold {
    pub fn run(self) -> Result<()> {
        detached::run_as_child(|| super::runtime::block_on(holder::hold()))
    }
}
