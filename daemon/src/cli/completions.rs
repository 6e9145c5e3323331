//! `bearerd completions`.

use bearerd_proto::Result;
use clap::CommandFactory;

/// Print the completion script for a shell
#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Command::command(), "bearerd", &mut script);
        super::output::write(&script)
    }
}
