//! `bearerd service`.

use std::path::{self, Path, PathBuf};

use bearerd_proto::{Paths, Result};

use super::output;
use crate::lifecycle;
use crate::lifecycle::service::{self, File, Kind};

/// Run the daemon under systemd, launchd or the Windows Task Scheduler
#[derive(clap::Args)]
pub struct Service {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install the user service and start it. No secret is written
    Install(Options),
    /// Remove the user service. A running daemon carries on, with its keys
    Uninstall,
    /// Print the files that `install` writes, and change nothing
    Print {
        #[command(flatten)]
        options: Options,
        /// The format [default: this system's]
        #[arg(long, value_enum, ignore_case = true)]
        manager: Option<Kind>,
    },
}

#[derive(clap::Args)]
struct Options {
    /// A file of variables that systemd gives the daemon, for an unattended machine
    #[arg(long, value_name = "FILE", value_parser = |path: &str| path::absolute(path))]
    env_file: Option<PathBuf>,
}

impl Service {
    pub fn run(self) -> Result<()> {
        let paths = lifecycle::managed_paths("service")?;
        match self.action {
            Action::Install(options) => install(&paths, options.env_file.as_deref()),
            Action::Uninstall => uninstall(&paths),
            Action::Print { options, manager } => {
                let service = service::Service::new(&paths, manager.unwrap_or(Kind::NATIVE))?;
                print(&service.files(options.env_file.as_deref())?)
            }
        }
    }
}

fn install(paths: &Paths, env_file: Option<&Path>) -> Result<()> {
    let service = service::Service::new(paths, Kind::NATIVE)?;
    let files = service.files(env_file)?;
    lifecycle::install(paths, &service, &files, env_file)?;
    for file in &files {
        output::say(&format!("wrote {}", file.path.display()));
    }
    output::say(&format!("the service {} is running", service.name));
    if Kind::NATIVE == Kind::Systemd {
        output::say("to keep it running while you are logged out, run `loginctl enable-linger`");
    }
    Ok(())
}

fn uninstall(paths: &Paths) -> Result<()> {
    let Some(service) = service::Service::installed(paths) else {
        output::say("no service was installed");
        return Ok(());
    };
    lifecycle::uninstall(paths, &service)?;
    output::say(&format!("removed the service {}; bearerd now starts on demand", service.name));
    Ok(())
}

/// A lone file is printed bare, so that the output is valid XML.
fn print(files: &[File]) -> Result<()> {
    let headed = |file: &File| format!("# {}\n{}", file.path.display(), file.text);
    match files {
        [file] => output::write(file.text.as_bytes()),
        files => output::write(files.iter().map(headed).collect::<Vec<_>>().join("\n").as_bytes()),
    }
}
