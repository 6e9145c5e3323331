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
fn a_key_that_cannot_be_used_is_named() {
    let mut home = Home::with_keys(&FakeLs::start());
    home.run(&["start"]).success();
    home.unset("LS_APPSECRETKEY");
    assert!(!home.run(&["start"]).stderr.contains("warning"), "the daemon has the secret");
    home.stop();
    assert_says(&home.run(&["start"]).stderr, &["but LS_APPSECRETKEY is not"]);

    let mut home = Home::empty();
    home.set("LS_APP_KEY", "key").set("LS_APP_SECRET", "secret");
    for (arguments, code) in [(&["start"][..], 0), (&["doctor"], 0), (&["run", "--", "x"], 78)] {
        let finished = home.run(arguments);
        assert_eq!(finished.code, Some(code), "{finished:#?}");
        let said = finished.stdout + &finished.stderr;
        assert_says(&said, &["LS_APP_KEY is not", "LS_APPKEY and LS_APPSECRETKEY"]);
    }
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
