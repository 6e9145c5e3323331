//! Makes sure that a daemon runs and has this environment's keys.

use std::time::Duration;

use bearerd_proto::{AccountState, Error, ErrorCode, Paths, Result, Status};

use super::{client, detached, poll};
use crate::issuer::Environment;
use crate::os::{self, Lock};

/// A daemon that is stopping keeps its lock until its last flight has landed.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn start(paths: &Paths, environment: &Environment) -> Result<Status> {
    let status = running_daemon(paths, environment)?;
    for (identity, _) in environment.with_secrets() {
        let held = status.accounts.iter().find(|account| account.id == identity.id);
        if held.is_none_or(|account| account.state == AccountState::NoKeys) {
            let message = format!(
                "the daemon was started without the keys of `{}`; run `bearerd stop`, then `bearerd start` \
                 with every account's keys",
                identity.name
            );
            return Err(Error::new(ErrorCode::UnknownAccount, message));
        }
    }
    Ok(status)
}

fn running_daemon(paths: &Paths, environment: &Environment) -> Result<Status> {
    let client = client(paths)?;
    let mut turn = None;
    let outcome = poll(PATIENCE, || {
        match client.status() {
            Err(error) if error.code == ErrorCode::NoDaemon => {}
            outcome => return Some(outcome),
        }
        if turn.is_none() {
            // So that 200 clients start one process and not 200. The daemon's own lock is the guard.
            turn = match take_turn(paths) {
                Ok(turn) => turn,
                Err(error) => return Some(Err(error)),
            };
            return None;
        }
        match detached::spawn(&["serve", "--on-demand"], &environment.accounts) {
            Err(error) if error.code == ErrorCode::Busy => None,
            outcome => Some(outcome.and_then(|()| client.status())),
        }
    });
    outcome.unwrap_or_else(|| {
        Err(Error::new(
            ErrorCode::NoAnswer,
            "a daemon has the lock but does not listen; run `bearerd stop`",
        ))
    })
}

fn take_turn(paths: &Paths) -> Result<Option<Lock>> {
    let folder = paths.folder();
    let turn =
        os::create_private_folder(folder).and_then(|()| Lock::try_take(&folder.join("start.lock")));
    turn.map_err(|error| os::unusable(folder, &error))
}
