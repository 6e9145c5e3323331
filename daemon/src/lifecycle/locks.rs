//! The lock files by which our processes find each other, also when one is frozen or has no socket.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use bearerd_proto::{Paths, Result};

use crate::os::{self, Lock};

/// The longest that a holder takes to find a new daemon.
pub const LONGEST_HOLDER_PAUSE: Duration = Duration::from_millis(500);
/// The start lock only saves work, so an owner that may be frozen is not waited for any longer.
pub const START_LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// Locked by whoever is starting a daemon or a holder, so that 200 clients start one and not 200.
pub fn start(paths: &Paths) -> PathBuf {
    paths.folder().join("start.lock")
}

/// Locked by a daemon that was started on demand, and so gives way to a managed one.
pub fn on_demand(paths: &Paths) -> PathBuf {
    paths.folder().join("on-demand.lock")
}

/// Locked by the holder with this pid.
pub fn holder(paths: &Paths, pid: u32) -> PathBuf {
    holders_folder(paths).join(format!("{pid}.lock"))
}

pub fn holders_folder(paths: &Paths) -> PathBuf {
    paths.folder().join("holders")
}

/// `None` if another process has the lock.
pub fn try_take(path: &Path) -> Result<Option<Lock>> {
    let folder = path.parent().unwrap_or(path);
    let lock = os::create_private_folder(folder).and_then(|()| Lock::try_take(path));
    lock.map_err(|error| os::unusable(folder, &error))
}

/// Waits for the start lock, for as long as that is worth it.
pub fn take_start(paths: &Paths) -> Result<Option<Lock>> {
    poll(START_LOCK_PATIENCE, || try_take(&start(paths)).transpose()).transpose()
}

/// When the daemon last touched its lock, as it does while it stops and when it refuses to.
pub fn heartbeat(paths: &Paths) -> Option<SystemTime> {
    fs::metadata(paths.lock()).and_then(|lock| lock.modified()).ok()
}

/// Calls `attempt` until it gives a value or `limit` is up. No OS tells of a change in a lock.
pub fn poll<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let (began, pauses) = (Instant::now(), [1, 50].map(Duration::from_millis));
    loop {
        match attempt() {
            None if began.elapsed() < limit => {
                std::thread::sleep((began.elapsed() / 4).clamp(pauses[0], pauses[1]));
            }
            outcome => return outcome,
        }
    }
}

/// The lock and the pid of each living holder.
pub fn holders(paths: &Paths) -> Vec<(PathBuf, u32)> {
    holder_files(paths).filter_map(|file| Lock::owner(&file).map(|pid| (file, pid))).collect()
}

/// Deletes the files of holders that were killed. The caller has the start lock, so none is starting.
pub fn sweep_holders(paths: &Paths) {
    for file in holder_files(paths).filter(|file| Lock::owner(file).is_none()) {
        let _ = fs::remove_file(file);
    }
}

fn holder_files(paths: &Paths) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(holders_folder(paths)).into_iter().flatten().flatten().map(|entry| entry.path())
}
