//! Whether cached fetches touch the daemon's files.
//!
//! inotify reports every open, read and write in the folder, also those that the page cache serves.
//! A `forget`, which must write, then shows that the watch sees what it should.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use bearerd_proto::{Forgotten, Request};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::contender::Contender;
use crate::daemon::{self, User};
use crate::issuer::USUAL;

/// Uses the daemon up, since it ends by dropping the account.
pub fn assert_fetches_touch_no_file(user: &User, daemon: &Contender) {
    let watch = inotify::init(CreateFlags::NONBLOCK).expect("inotify is available");
    inotify::add_watch(&watch, user.paths.folder(), WatchFlags::ALL_EVENTS)
        .expect("the home can be watched");
    let (kept, mut buffer) = (daemon.connect(), daemon.buffer());
    for _ in 0..5000 {
        daemon.fetch(&kept, &mut buffer);
        daemon.fetch(&daemon.connect(), &mut buffer);
    }
    assert_eq!(drain(&watch), 0, "cached fetches touched a file");

    let forget = Request::Forget { account: daemon::name(USUAL) };
    user.client().call::<Forgotten>(&forget).expect("the account is dropped");
    assert!(drain(&watch) > 0, "the watch missed a write, so its silence proves nothing");
}

fn drain(watch: &OwnedFd) -> usize {
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut events = inotify::Reader::new(watch, &mut buffer);
    std::iter::from_fn(|| events.next().ok().map(drop)).count()
}
