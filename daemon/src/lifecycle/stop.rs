//! Ends the daemon and its holders, also those that no longer answer.

use std::path::Path;
use std::time::{Duration, SystemTime};

use bearerd_proto::{Error, ErrorCode, Paths, Request, Result, Stopping};

use super::{client, poll, presence};
use crate::lifecycle::service::{self, Service};
use crate::os::{self, Lock};

/// A daemon that is stopping takes as long as its requests' own time limits allow, and touches its
/// lock each second meanwhile. One that has not for this long is frozen.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const TIME_TO_DIE: Duration = Duration::from_secs(5);

/// Returns once every process is gone, with the daemon's last word. `None` if there was no process.
pub fn stop(paths: &Paths) -> Result<Option<Stopping>> {
    let stopped = stop_daemon(paths, false)?;
    if let Some(service) = Service::installed(paths) {
        service.stop();
    }
    let holders = presence::holders(paths);
    for (lock, pid) in &holders {
        // With no daemon to report to, a holder has nothing to finish.
        kill(lock, *pid)?;
    }
    Ok(stopped.or((!holders.is_empty()).then(Stopping::default)))
}

/// Ends the daemon alone, once it has passed its own keys to a holder.
pub fn hand_over(paths: &Paths) -> Result<()> {
    stop_daemon(paths, true).map(drop)
}

fn stop_daemon(paths: &Paths, keep_keys: bool) -> Result<Option<Stopping>> {
    if service::is_dormant(paths) {
        return Ok(None);
    }
    let (owner, client) = (Lock::owner(&paths.lock()), client(paths)?);
    match (client.call(&Request::Stop { keep_keys }), owner) {
        (Ok(reply), None) => Ok(Some(reply)),
        (Ok(reply), Some(pid)) => see_out(paths, pid, heartbeat(paths)).map(|_| Some(reply)),
        (Err(error), None) if error.code == ErrorCode::NoDaemon => Ok(None),
        (Err(error), Some(_))
            if matches!(error.code, ErrorCode::NoDaemon | ErrorCode::NoAnswer) =>
        {
            signal(paths, keep_keys).map(|()| Some(Stopping::default()))
        }
        (Err(error), _) => Err(error),
    }
}

/// Has a daemon that was started on demand make way for this process, and keep its keys meanwhile.
pub fn take_over(paths: &Paths) -> Result<()> {
    match Lock::owner(&presence::on_demand(paths)) {
        // A service manager may have put its own socket in place of that daemon's.
        Some(_) if os::HAS_SIGNALS => signal(paths, true),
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
    poll(LONGEST_SILENCE, || settled().then_some(()));
    take_over(paths)
}

fn signal(paths: &Paths, keep_keys: bool) -> Result<()> {
    let Some(pid) = Lock::owner(&paths.lock()) else { return Ok(()) };
    let before = heartbeat(paths);
    os::ask_to_stop(pid, keep_keys);
    let exited = see_out(paths, pid, before)?;
    if keep_keys && !(os::HAS_SIGNALS && exited) {
        return Err(Error::setup("the daemon hung and was killed, so its own keys are lost")
            .remedy("run `bearerd start` with them"));
    }
    Ok(())
}

fn heartbeat(paths: &Paths) -> Option<SystemTime> {
    std::fs::metadata(paths.lock()).and_then(|lock| lock.modified()).ok()
}

/// Waits for the daemon `pid`, whose heartbeat was `last` when it was asked to stop, and kills it
/// if that stops. Returns whether it exited by itself.
fn see_out(paths: &Paths, pid: u32, mut last: Option<SystemTime>) -> Result<bool> {
    let is_gone = || Lock::owner(&paths.lock()) != Some(pid);
    loop {
        let news = || Some(heartbeat(paths)).filter(|beat| *beat != last || is_gone());
        match poll(LONGEST_SILENCE, news) {
            _ if is_gone() => return Ok(true),
            None => return kill(&paths.lock(), pid).map(|()| false),
            Some(_) if Lock::owner(&paths.serving()) == Some(pid) => {
                return Err(Error::setup(format!(
                    "the daemon (pid {pid}) would lose keys or a login if it made way, and so \
                 goes on serving"
                ))
                .remedy(format!("{} says why", paths.log().display())));
            }
            Some(beat) => last = beat,
        }
    }
}

/// Kills `pid`, unless it has let go of `lock`, and waits until it has.
fn kill(lock: &Path, pid: u32) -> Result<()> {
    let gone = || (Lock::owner(lock) != Some(pid)).then_some(());
    let killed = || {
        os::kill(pid);
        poll(TIME_TO_DIE, gone)
    };
    gone().or_else(killed).ok_or_else(|| {
        Error::new(ErrorCode::NoAnswer, format!("process {pid} will not end"))
            .remedy("it may be stuck on a disk")
    })
}
