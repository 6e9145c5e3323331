//! Reaching a daemon without starting one.

use bearerd_client::{Client, Launcher};
use bearerd_proto::{Error, ErrorCode, Paths, Result, SOCKET_VARIABLE, Status};

use super::service;

/// A client that never runs `bearerd start`.
pub fn client(paths: &Paths) -> Result<Client> {
    Client::with(paths, Launcher::default())
}

/// The status of a daemon that runs. Unlike a plain request, it does not wake a dormant service.
pub fn status(paths: &Paths) -> Result<Status> {
    if paths.given_endpoint().is_none() && service::is_dormant(paths) {
        let cause = "the service is installed, but no daemon is running";
        return Err(Error::new(ErrorCode::NoDaemon, cause).remedy("run `bearerd start`"));
    }
    client(paths)?.status()
}

/// The paths, for a `command` that starts, stops or replaces the daemon whose files they are.
pub fn managed_paths(command: &str) -> Result<Paths> {
    let paths = Paths::from_env()?;
    if paths.given_endpoint().is_none() {
        return Ok(paths);
    }
    let cause = format!("{SOCKET_VARIABLE} is set, so no daemon is started, stopped or replaced");
    Err(Error::setup(cause)
        .remedy(format!("run `bearerd {command}` on the daemon's side"))
        .variable(SOCKET_VARIABLE))
}
