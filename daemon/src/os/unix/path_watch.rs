//! Waiting for a file, or a folder above it, to be deleted or renamed.

use std::path::Path;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

const POLL_INTERVAL: Duration = Duration::from_secs(5);

/// Uses inotify on Linux, so that an idle process never wakes. Without that it polls.
pub struct PathWatch(Option<pipe::Receiver>);

impl PathWatch {
    pub fn new(path: &Path) -> Self {
        Self(subscribe(path))
    }

    /// Returns when the path may have changed.
    pub async fn next(&mut self) {
        let Some(events) = &mut self.0 else { return tokio::time::sleep(POLL_INTERVAL).await };
        if events.read(&mut [0; 1024]).await.is_err() {
            self.0 = None;
        }
    }
}

#[cfg(target_os = "linux")]
fn subscribe(path: &Path) -> Option<pipe::Receiver> {
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
    // A file that is open is not yet deleted when it loses its name: only its link count changes.
    inotify::add_watch(&events, path, WatchFlags::ATTRIB).ok()?;
    let moved = WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF | WatchFlags::MASK_ADD;
    for part in path.ancestors().chain(path.canonicalize().ok()?.ancestors()) {
        inotify::add_watch(&events, part, moved | WatchFlags::DONT_FOLLOW).ok()?;
    }
    pipe::Receiver::from_owned_fd_unchecked(events).ok()
}

#[cfg(not(target_os = "linux"))]
fn subscribe(_: &Path) -> Option<pipe::Receiver> {
    None
}
