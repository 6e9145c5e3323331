//! `bearerd serve`.

use bearerd_proto::{Error, Mode, Paths, Result};

use crate::control::detached;
use crate::issuer::Environment;
use crate::server::Instance;
use crate::{log, os};

/// Run the daemon in the foreground, with the keys in the environment
#[derive(clap::Args)]
pub struct Serve {
    /// How `start` runs it: detached, logging to a file
    #[arg(long, hide = true)]
    on_demand: bool,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        if !self.on_demand {
            log::to_stderr()?;
            let environment = Environment::read()?;
            let instance =
                Instance::claim(Paths::from_env()?).map_err(|error| Error::setup(error.message))?;
            return super::block_on(instance.serve(environment, Mode::Managed, || ()));
        }
        os::detach();
        detached_daemon().inspect_err(|error| detached::report(&Err(error.clone())))
    }
}

fn detached_daemon() -> Result<()> {
    let paths = Paths::from_env()?;
    log::to_file(paths.log())?;
    let (environment, instance) = (Environment::read()?, Instance::claim(paths)?);
    super::block_on(instance.serve(environment, Mode::OnDemand, || detached::report(&Ok(()))))
}
