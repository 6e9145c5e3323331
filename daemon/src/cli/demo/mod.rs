//! `bearerd demo`: six steps with real processes, on a throwaway home and the sandbox.

mod caller;
mod hard_coded;
mod harness;
mod steps;

use bearerd_proto::Result;

/// See what bearerd does, in fifteen seconds and with no keys
#[derive(clap::Args)]
#[command(disable_help_subcommand = true)]
pub struct Demo {
    #[command(subcommand)]
    caller: Option<caller::Caller>,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        match self.caller {
            Some(caller) => super::runtime::block_on(caller.run()),
            None => {
                let harness = harness::Harness::new()?;
                // Ctrl-C also reaches the children, whose sudden end is then no fault to report.
                steps::run(&harness).or_else(|error| harness.check_interrupt().and(Err(error)))
            }
        }
    }
}
