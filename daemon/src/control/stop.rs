//! Ends the daemon and its holders, also those that no longer answer.

use std::path::Path;
use std::time::{Duration, Instant};

use bearerd_proto::{Done, Error, ErrorCode, Paths, Request, Result};

use super::{client, poll, presence};
use crate::os::{self, Lock};
use crate::service::{self, Service};

/// Long enough for a flight to time out and be saved.
const TIME_TO_FINISH: Duration = Duration::from_secs(30);
const TIME_TO_DIE: Duration = Duration::from_secs(5);

/// Returns once every process is gone: whether there was one.
pub fn stop(paths: &Paths) -> Result<bool> {
    let had_daemon = stop_daemon(paths, false)?;
    if let Some(service) = Service::installed(paths) {
        service.stop();
    }
    let holders = presence::holders(paths);
    for (lock, pid) in &holders {
        // With no daemon to report to, a holder has nothing to finish.
        see_out(lock, *pid, Duration::ZERO)?;
    }
    Ok(had_daemon || !holders.is_empty())
}

/// Ends the daemon alone, once it has passed its own keys to a holder.
pub fn hand_over(paths: &Paths) -> Result<()> {
    stop_daemon(paths, true).map(drop)
}

fn stop_daemon(paths: &Paths, keep_keys: bool) -> Result<bool> {
    if service::is_dormant(paths) {
        return Ok(false);
    }
    let (lock, client) = (paths.lock(), client(paths)?);
    let owner = Lock::owner(&lock);
    match (client.call(&Request::Stop { keep_keys }), owner) {
        (Ok(Done {}), None) => Ok(true),
        (Ok(Done {}), Some(pid)) => see_out(&lock, pid, TIME_TO_FINISH).map(|()| true),
        (Err(error), None) if error.code == ErrorCode::NoDaemon => Ok(false),
        (Err(error), Some(_))
            if matches!(error.code, ErrorCode::NoDaemon | ErrorCode::NoAnswer) =>
        {
            signal(&lock, keep_keys).map(|()| true)
        }
        (Err(error), _) => Err(error),
    }
}

/// Has a daemon that was started on demand make way for this process, and keep its keys meanwhile.
pub fn take_over(paths: &Paths) -> Result<()> {
    match Lock::owner(&presence::on_demand(paths)) {
        // A service manager may have put its own socket in place of that daemon's.
        Some(_) if os::HAS_SIGNALS => signal(&paths.lock(), true),
        Some(_) => hand_over(paths),
        None => Ok(()),
    }
}

/// [`take_over`] for a daemon that a connection has activated. It cannot wait for the turn, since
/// the client that waits for it may have that.
pub fn clear_the_way(paths: &Paths) -> Result<()> {
    let settled =
        || Lock::owner(&paths.lock()).is_none() || Lock::owner(&paths.serving()).is_some();
    // A daemon that is starting cannot hand over yet, and one that is stopping need not.
    poll(TIME_TO_FINISH, || settled().then_some(()));
    take_over(paths)
}

fn signal(lock: &Path, keep_keys: bool) -> Result<()> {
    let Some(pid) = Lock::owner(lock) else { return Ok(()) };
    os::ask_to_stop(pid, keep_keys);
    let asked = Instant::now();
    see_out(lock, pid, TIME_TO_FINISH)?;
    if keep_keys && (!os::HAS_SIGNALS || asked.elapsed() >= TIME_TO_FINISH) {
        return Err(Error::setup(
            "the daemon hung and was killed, so its own keys are lost; run `bearerd start` with \
             them",
        ));
    }
    Ok(())
}

/// Waits for `pid` to let go of `lock`, and kills it if it will not.
fn see_out(lock: &Path, pid: u32, patience: Duration) -> Result<()> {
    let gone = || (Lock::owner(lock) != Some(pid)).then_some(());
    let killed = || {
        os::kill(pid);
        poll(TIME_TO_DIE, gone)
    };
    poll(patience, gone).or_else(killed).ok_or_else(|| {
        Error::new(
            ErrorCode::NoAnswer,
            format!("process {pid} will not end; it may be stuck on a disk"),
        )
    })
}
