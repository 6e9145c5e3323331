//! `bearerd completions`.

use bearerd_proto::Result;

/// Print the completion script for a shell
#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, mut commands: clap::Command) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut commands, "bearerd", &mut script);
        super::output::write(&script)
    }
}
