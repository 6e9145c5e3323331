//! `bearerd serve`.

use std::path::PathBuf;

use bearerd_proto::{HOME_VARIABLE, Result};

use crate::lifecycle::{self, detached, former_folder};

/// Run the daemon in the foreground, with the keys in the environment
#[derive(clap::Args)]
pub struct Serve {
    /// How `start` runs it: detached, logging to a file
    #[arg(long, hide = true)]
    on_demand: bool,
    /// For a service manager that keeps no bounded log
    #[arg(long, hide = true)]
    log_to_file: bool,
    /// For a service manager that restarts nothing
    #[arg(long, hide = true)]
    supervise: bool,
    /// BEARERD_HOME, for a service manager that cannot set a variable
    #[arg(long, hide = true)]
    home: Option<PathBuf>,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        if let Some(folder) = &self.home {
            #[expect(unsafe_code)]
            // SAFETY: no other thread has been started yet.
            unsafe {
                std::env::set_var(HOME_VARIABLE, folder);
            }
        }
        let paths = lifecycle::managed_paths("serve")?;
        if self.on_demand {
            detached::run_as_child(|| super::runtime::block_on(lifecycle::serve_on_demand()))
        } else if self.supervise {
            lifecycle::supervise(&paths)
        } else {
            former_folder::move_and_report(&paths);
            super::runtime::block_on(lifecycle::serve_in_foreground(self.log_to_file))
        }
    }
}
