//! `bearerd serve`.

use std::path::PathBuf;

use bearerd_proto::{Error, ErrorCode, HOME_VARIABLE, Mode, Paths, Result};
use tracing::{error, warn};

use crate::issuer::Environment;
use crate::lifecycle::service::{self, Kind, State};
use crate::lifecycle::{self, Instance, presence};
use crate::{detached, log, os};

/// Run the daemon in the foreground, with the keys in the environment
#[derive(clap::Args)]
pub struct Serve {
    /// How `start` runs it: detached, logging to a file
    #[arg(long, hide = true)]
    on_demand: bool,
    /// For a service manager that keeps no bounded log
    #[arg(long, hide = true)]
    log_to_file: bool,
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
        if !self.on_demand {
            return managed_daemon(self.log_to_file)
                .map_err(|error| fatal(error, self.log_to_file));
        }
        os::detach();
        detached_daemon().inspect_err(|error| detached::report(&Err(error.clone())))
    }
}

fn managed_daemon(log_to_file: bool) -> Result<()> {
    let paths = Paths::from_env()?;
    let inherited = os::inherited_socket(&paths.socket())
        .map_err(|error| os::unusable(&paths.socket(), &error))?;
    if log_to_file { log::to_file(paths.log()) } else { log::to_stderr() }?;
    let environment = environment()?;
    // No client starts another daemon in the gap, as long as the manager listens or we
    // have the turn.
    let turn = if inherited.is_some() {
        lifecycle::clear_the_way(&paths)?;
        None
    } else if Kind::NATIVE != Kind::Windows && matches!(service::state(&paths), State::Active(_)) {
        return Err(lifecycle::socket_is_managed());
    } else {
        let turn = lifecycle::take_turn(&paths)?;
        lifecycle::take_over(&paths)?;
        turn
    };
    let instance = Instance::claim(paths)?.on_socket(inherited);
    super::block_on(instance.serve(environment, Mode::Managed, || {
        drop(turn);
        os::notify_ready().unwrap_or_else(|error| warn!("cannot report readiness: {error}"));
    }))
}

fn environment() -> Result<Environment> {
    let environment = Environment::read()?;
    environment.warning().inspect(|warning| warn!("{warning}"));
    Ok(environment)
}

/// Another daemon in the way is for the user to sort out, and no reason to try later.
fn fatal(error: Error, log_to_file: bool) -> Error {
    if log_to_file {
        error!("{error}");
    }
    if error.code == ErrorCode::Busy { Error::setup(error.message) } else { error }
}

fn detached_daemon() -> Result<()> {
    let paths = Paths::from_env()?;
    log::to_file(paths.log())?;
    let (environment, marker) = (environment()?, presence::on_demand(&paths));
    let instance = Instance::claim(paths)?;
    let _marker = presence::try_take(&marker)?;
    super::block_on(instance.serve(environment, Mode::OnDemand, || detached::report(&Ok(()))))
}
