//! The lock files by which our processes find each other, also when one is frozen or has no socket.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bearerd_proto::{Paths, Result};

use crate::os::{self, Lock};

/// The longest that a holder takes to find a new daemon.
pub const LONGEST_HOLDER_PAUSE: Duration = Duration::from_millis(500);

/// Locked by whoever is starting a daemon or a holder, so that 200 clients start one and not 200.
pub fn turn(paths: &Paths) -> PathBuf {
    paths.folder().join("start.lock")
}

/// Locked by a daemon that was started on demand, and so gives way to a managed one.
pub fn on_demand(paths: &Paths) -> PathBuf {
    paths.folder().join("on-demand.lock")
}

/// Locked by the key holder with this pid.
pub fn holder(paths: &Paths, pid: u32) -> PathBuf {
    holders_folder(paths).join(format!("{pid}.lock"))
}

fn holders_folder(paths: &Paths) -> PathBuf {
    paths.folder().join("holders")
}

/// `None` if another process has the lock.
pub fn try_take(path: &Path) -> Result<Option<Lock>> {
    let folder = path.parent().unwrap_or(path);
    let lock = os::create_private_folder(folder).and_then(|()| Lock::try_take(path));
    lock.map_err(|error| os::unusable(folder, &error))
}

/// The lock and the pid of each living key holder.
pub fn holders(paths: &Paths) -> Vec<(PathBuf, u32)> {
    holder_files(paths).filter_map(|file| Lock::owner(&file).map(|pid| (file, pid))).collect()
}

/// Deletes the files of holders that were killed. The caller has the turn, so none is starting.
pub fn sweep_holders(paths: &Paths) {
    for file in holder_files(paths).filter(|file| Lock::owner(file).is_none()) {
        let _ = fs::remove_file(file);
    }
}

fn holder_files(paths: &Paths) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(holders_folder(paths)).into_iter().flatten().flatten().map(|entry| entry.path())
}
