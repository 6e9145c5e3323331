//! Ends the daemon, also one that no longer answers.

use std::path::Path;
use std::time::Duration;

use bearerd_proto::{Done, Error, ErrorCode, Paths, Request, Result};

use super::{client, poll};
use crate::os::{self, Lock};

/// Long enough for a flight to time out and be saved.
const TIME_TO_FINISH: Duration = Duration::from_secs(30);
const TIME_TO_DIE: Duration = Duration::from_secs(5);

/// Returns once the daemon is gone: whether there was one.
pub fn stop(paths: &Paths) -> Result<bool> {
    let owner = Lock::owner(&paths.lock());
    match (client(paths)?.call(&Request::Stop), owner) {
        (Ok(Done {}), None) => Ok(true),
        (Ok(Done {}), Some(pid)) => see_out(&paths.lock(), pid).map(|()| true),
        (Err(error), None) if error.code == ErrorCode::NoDaemon => Ok(false),
        (Err(error), Some(pid)) if error.code != ErrorCode::WrongUser => {
            if Lock::owner(&paths.lock()) == owner {
                os::ask_to_stop(pid);
            }
            see_out(&paths.lock(), pid).map(|()| true)
        }
        (Err(error), _) => Err(error),
    }
}

/// Waits for `pid` to let go of `lock`, and kills it if it will not.
fn see_out(lock: &Path, pid: u32) -> Result<()> {
    let gone = || (Lock::owner(lock) != Some(pid)).then_some(());
    let killed = || {
        os::kill(pid);
        poll(TIME_TO_DIE, gone)
    };
    poll(TIME_TO_FINISH, gone).or_else(killed).ok_or_else(|| {
        Error::new(
            ErrorCode::NoAnswer,
            format!("process {pid} will not end; it may be stuck on a disk"),
        )
    })
}
