//! A server that caches its token across runs, and never drops it, sees no error.

use bearerd::clock::HOUR;
use bearerd::sandbox::Keys;

use super::scene;
use super::server::{DEAD_TOKEN, FINE, Server};
use crate::support::{FakeLs, Home, wait_until};

#[test]
fn a_cached_token_outlives_a_rival_seven_oclock_and_every_restart() {
    let (ls, home, server, cached) = scene();
    let stand_ins = server.stand_ins();
    assert!(ls.accepts(&cached), "websockets need the real token");

    ls.issue_to_rival(&Keys::default());
    assert_eq!(server.call("t1102", &cached), FINE);
    ls.advance(20 * HOUR);
    assert_eq!(server.call("t1102", &cached), FINE);
    home.run(&["restart"]).success();
    assert_eq!(server.call("t1102", &cached), FINE);

    drop(server);
    home.stop();
    let server = Server::start(&home, &[]);
    assert_eq!(server.stand_ins(), stand_ins);
    assert_eq!(server.call("t1102", &cached), FINE);
    assert_eq!((ls.counts().issuances, ls.counts().refusals), (3, 2));
}

#[test]
fn calls_go_on_while_the_daemon_is_away_and_it_is_brought_back() {
    let (ls, home, server, token) = scene();
    home.kill_daemon();
    assert_eq!(server.call("t1102", &token), FINE);
    assert_eq!(server.token(), token);
    wait_until("a new daemon", || home.has_daemon());
    assert_eq!(server.call("t1102", &token), FINE);
    assert_eq!(ls.counts().issuances, 1);
}

#[test]
fn the_daemon_is_brought_back_with_the_runs_accounts_whatever_their_variables_are_called() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set("LS_APPSECRETKEY_B", "the-second-secret").set("OWN_KEY", "the-second-key");
    let ids = || home.status().accounts.into_iter().map(|account| account.id).collect::<Vec<_>>();
    for (accounts, flags) in [(1, &["--account=ls"][..]), (2, &[])] {
        let server = Server::start(&home, &[flags, &["--key-var=ls:b=OWN_KEY"]].concat());
        let (token, before) = (server.token(), ids());
        home.kill_daemon();
        assert_eq!(server.call("t1102", &token), FINE);
        wait_until("a new daemon", || home.has_daemon());
        assert_eq!((ids().len(), ids()), (accounts, before));
    }
}

#[test]
fn a_start_that_fails_behind_the_calls_is_told_of() {
    let (_ls, home, mut server, token) = scene();
    home.kill_daemon();
    std::fs::remove_file(home.paths().lock()).unwrap();
    std::fs::create_dir(home.paths().lock()).unwrap();
    assert_eq!(server.call("t1102", &token), FINE);
    server.run.wait_for_message("cannot start the daemon");
    std::fs::remove_dir(home.paths().lock()).unwrap();
}

#[cfg(unix)]
#[test]
fn a_frozen_daemon_is_named_as_the_cause_of_unsent_calls() {
    use super::server::{ORDER, TOO_FAST};
    use crate::support::{Signal, signal};

    let (ls, home, mut server, token) = scene();
    let pid = home.status().pid;
    signal(pid, Signal::STOP);
    assert_eq!(server.call(ORDER, &token), TOO_FAST);
    server.run.wait_for_message("the daemon did not answer in time; run `bearerd restart`");
    signal(pid, Signal::CONT);
    assert_eq!(server.call("t1102", &token), FINE);
    assert_eq!(ls.counts().orders, 0);
}

#[test]
fn a_token_that_dies_while_the_daemon_is_away_is_replaced() {
    let (ls, home, server, token) = scene();
    home.kill_daemon();
    ls.issue_to_rival(&Keys::default());
    assert_eq!(server.call("t1102", &token), FINE);
    assert_eq!(ls.counts().issuances, 2);
}

#[test]
fn calls_that_meet_one_dead_token_cause_one_issuance() {
    let (ls, _home, server, token) = scene();
    ls.issue_to_rival(&Keys::default());
    for call in [(); 8].map(|()| server.begin("t1102", &token)) {
        assert_eq!(call.reply().code(), FINE);
    }
    assert_eq!(ls.counts().issuances, 2);
}

#[test]
fn a_revoked_token_does_not_open_a_later_run() {
    let (_ls, home, _server, token) = scene();
    home.run(&["revoke", "ls"]).success();
    assert_eq!(Server::start(&home, &[]).call("t1102", &token), DEAD_TOKEN);
}

#[cfg(target_os = "linux")]
#[test]
fn an_expired_token_opens_only_the_run_that_handed_it_out() {
    let time = crate::support::Timeline::start(FakeLs::start());
    let (first, second) = (Server::start(&time.home, &[]), Server::start(&time.home, &[]));
    let token = first.token();
    assert_eq!(second.call("t1102", &token), FINE);
    time.pass(4 * 24 * HOUR);
    assert_eq!(first.call("t1102", &token), FINE);
    assert_eq!(second.call("t1102", &token), DEAD_TOKEN);
}
