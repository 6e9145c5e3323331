//! `bearerd demo`: a tour with real processes, on a throwaway home and the sandbox.

mod actor;
mod stage;
mod tour;

use bearerd_proto::Result;

/// See what bearerd does, in ten seconds and with no keys
#[derive(clap::Args)]
#[command(disable_help_subcommand = true)]
pub struct Demo {
    #[command(subcommand)]
    actor: Option<actor::Actor>,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        match self.actor {
            Some(actor) => super::block_on(actor.play()),
            None => {
                let stage = stage::Stage::new()?;
                // Ctrl-C also reaches the children, whose sudden end is then no fault to report.
                tour::give(&stage).or_else(|error| stage.check_interrupt().and(Err(error)))
            }
        }
    }
}
