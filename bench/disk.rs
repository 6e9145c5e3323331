//! Whether cached fetches touch the daemon's files.
//!
//! inotify reports every open, read and write in the folder, also those that the page cache serves.
//! A `forget`, which must write, then shows that the watch sees what it should.

use std::io::{BufRead, BufReader, Write};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use bearerd_proto::{Forgotten, Request, decode_reply};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::daemon::Daemon;
use crate::verdict::Verdict;

const FETCHES: usize = 10_000;

/// Uses the daemon up, since it ends by dropping the account.
pub fn run(daemon: Daemon) -> Vec<Verdict> {
    let watch = inotify::init(CreateFlags::NONBLOCK).expect("inotify is available");
    inotify::add_watch(&watch, daemon.paths.folder(), WatchFlags::ALL_EVENTS)
        .expect("the home can be watched");
    let contender = &daemon.contender;
    let mut kept = contender.connect();
    for _ in 0..FETCHES / 2 {
        contender.fetch(&kept);
        contender.fetch(&contender.connect());
    }
    let by_fetches = drain(&watch);

    kept.write_all(&Request::Forget { account: "ls".into() }.encode()).expect("the daemon reads");
    let mut reply = Vec::new();
    BufReader::new(kept).read_until(b'\n', &mut reply).expect("the daemon answers");
    decode_reply::<Forgotten>(&reply).expect("the account is dropped");
    let by_forget = drain(&watch);
    assert!(by_forget > 0, "the watch missed a write, so its silence proves nothing");

    println!("file events: {by_fetches} in {FETCHES} fetches, {by_forget} in one `forget`");
    let measure = "file events during cached fetches".into();
    vec![Verdict { measure, figure: by_fetches as f64, at_most: 0.0 }]
}

fn drain(watch: &OwnedFd) -> usize {
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut events = inotify::Reader::new(watch, &mut buffer);
    std::iter::from_fn(|| events.next().ok().map(drop)).count()
}
