//! `bearerd manual`, which the release script runs.

use std::fs;
use std::path::PathBuf;

use bearerd_proto::{Error, Result};

/// Write a man page for each command
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Manual {
    /// Where the pages go
    folder: PathBuf,
}

impl Manual {
    pub fn run(self, commands: clap::Command) -> Result<()> {
        let Self { folder } = self;
        let written =
            fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(commands, &folder));
        written.map_err(|error| {
            Error::setup(format!("cannot write to {}: {error}", folder.display()))
                .remedy("name another folder")
        })
    }
}
