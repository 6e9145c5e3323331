//! `bearerd start` and `bearerd stop`.

use bearerd_proto::{AccountState, Mode};

use crate::support::{FakeLs, Home, assert_says};

#[test]
fn start_leaves_one_daemon_that_has_the_keys_and_has_issued_nothing() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    assert_eq!(home.run(&["start"]).success(), "");
    let first = home.status();
    assert_eq!((first.mode, home.account().state), (Mode::OnDemand, AccountState::Idle));
    home.run(&["start"]).success();
    assert_eq!((home.status().pid, ls.arrivals()), (first.pid, 0));
    assert_says(&std::fs::read_to_string(home.paths().log()).unwrap(), &["listening"]);
}

#[test]
fn stop_returns_once_the_daemon_is_gone() {
    let home = Home::empty();
    let daemon = home.serve();
    home.stop();
    assert!(!home.has_daemon());
    #[cfg(unix)]
    {
        use rustix::fs::{FlockOperation::NonBlockingLockShared, fcntl_lock};
        let lock = std::fs::File::open(home.paths().lock()).unwrap();
        fcntl_lock(lock, NonBlockingLockShared).expect("the lock is free");
    }
    daemon.finish().success();
}

#[test]
fn stop_with_no_daemon_succeeds_and_starts_none() {
    let home = Home::empty();
    home.stop();
    assert!(!home.has_daemon());
}
