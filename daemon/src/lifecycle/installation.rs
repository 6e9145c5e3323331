//! Puts the service in place of a daemon that was started on demand, and back, losing no key.

use std::path::Path;

use bearerd_proto::{Error, Mode, Paths, Result};

use super::locks;
use super::reach::status;
use super::service::{self, File, Service};
use super::start::start;
use super::stop::hand_over;
use crate::issuer::Environment;
use crate::os::{self, Lock};

/// Installs `service` and starts it. A first installation that fails is undone.
pub fn install(
    paths: &Paths,
    service: &Service,
    files: &[File],
    env_file: Option<&Path>,
) -> Result<()> {
    env_file.map(check_env_file).transpose()?;
    service.reach()?;
    let is_new = Service::installed(paths).is_none();
    let running = status(paths).ok();
    if let Some(daemon) = running.as_ref().filter(|daemon| is_new && daemon.mode == Mode::Managed) {
        let cause =
            format!("`bearerd serve` is running (pid {}), and is not ours to replace", daemon.pid);
        return Err(Error::setup(cause).remedy("end it first"));
    }
    let installed = changing(paths, || hand_over(paths).and_then(|()| service.install(files)));
    let outcome = installed.and_then(|()| resume(paths));
    if outcome.is_err() && is_new && changing(paths, || service.uninstall()).is_ok() {
        // The first failure is the one to report.
        let _ = running.map(|_| resume(paths));
    }
    outcome
}

/// The file will hold secrets, so only this user may read it.
fn check_env_file(path: &Path) -> Result<()> {
    let (fault, remedy) = match std::fs::metadata(path) {
        Ok(file) if file.is_dir() => ("it is a folder".into(), "name a file"),
        Ok(file) if os::is_private(&file) => return Ok(()),
        Ok(_) => ("other users have access to it".into(), "run `chmod 600` on it"),
        Err(error) => (error.to_string(), "create it first, with mode 600"),
    };
    Err(Error::setup(format!("cannot use {}: {fault}", path.display())).remedy(remedy))
}

/// Removes `service`. If its daemon was running, one started on demand carries on with its keys.
pub fn uninstall(paths: &Paths, service: &Service) -> Result<()> {
    let was_running = Lock::owner(&paths.lock()).is_some();
    changing(paths, || {
        if Lock::owner(&locks::on_demand(paths)).is_none() {
            hand_over(paths)?;
        }
        service.uninstall()
    })?;
    if was_running { resume(paths) } else { Ok(()) }
}

/// Runs `change` while no client starts a daemon and no holder gives up its keys.
fn changing(paths: &Paths, change: impl FnOnce() -> Result<()>) -> Result<()> {
    let _change = locks::try_take(&service::change_lock(paths))?
        .ok_or_else(|| Error::setup("another `bearerd service` is running").remedy("try again"))?;
    let _start = locks::take_start(paths)?;
    change()
}

/// Waits for a daemon, and for the holders to find it.
fn resume(paths: &Paths) -> Result<()> {
    start(paths, &Environment::default()).map(drop)
}
