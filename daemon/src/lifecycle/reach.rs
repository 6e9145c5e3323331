//! Reaching a daemon without starting one.

use bearerd_client::{Client, Launcher};
use bearerd_proto::{Error, ErrorCode, Paths, Result, Status};

use super::service;

/// A client that never runs `bearerd start`.
pub fn client(paths: &Paths) -> Result<Client> {
    Client::with(paths, Launcher::default())
}

/// The status of a daemon that runs. Unlike a plain request, it does not wake a dormant service.
pub fn status(paths: &Paths) -> Result<Status> {
    if service::is_dormant(paths) {
        let cause = "the service is installed, but no daemon is running";
        return Err(Error::new(ErrorCode::NoDaemon, cause).remedy("run `bearerd start`"));
    }
    client(paths)?.status()
}
