//! A server that caches its token across runs, and never drops it, sees no error.

use bearerd::clock::HOUR;
use bearerd::sandbox::Keys;

use super::scene;
use super::server::{DEAD_TOKEN, FINE, ORDER, Server};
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
fn a_call_brings_back_a_daemon_that_has_gone() {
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
fn a_start_that_fails_is_named_as_the_cause_of_unsent_calls() {
    let (_ls, home, mut server, token) = scene();
    home.kill_daemon();
    std::fs::remove_file(home.paths().lock()).unwrap();
    std::fs::create_dir(home.paths().lock()).unwrap();
    server.begin("t1102", &token).reply().assert_unsent("cannot start the daemon");
    server.run.wait_for_message("cannot start the daemon");
    std::fs::remove_dir(home.paths().lock()).unwrap();
}

#[cfg(unix)]
#[test]
fn a_frozen_daemon_is_named_as_the_cause_of_unsent_calls() {
    use crate::support::{Signal, signal};

    let (ls, home, mut server, token) = scene();
    let pid = home.status().pid;
    signal(pid, Signal::STOP);
    server.begin(ORDER, &token).reply().assert_unsent("the daemon did not answer in time");
    server
        .run
        .wait_for_message("the daemon did not answer in time; try later, or run `bearerd restart`");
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
fn no_earlier_token_opens_any_run_after_revoke_or_forget() {
    for command in ["revoke", "forget"] {
        let (ls, home, giver, first) = scene();
        ls.issue_to_rival(&Keys::default());
        let [other, idle] = [(); 2].map(|()| Server::start(&home, &[]));
        assert_eq!(other.call("t1102", &first), FINE);
        let second = giver.token();
        assert_eq!(idle.token(), second);
        home.run(&[command, "ls"]).success();

        let (before, later) = (ls.arrivals(), Server::start(&home, &[]));
        for (server, token) in
            [(&giver, &first), (&giver, &second), (&other, &first), (&later, &second)]
        {
            assert_eq!(server.call(ORDER, token), DEAD_TOKEN, "after {command}");
        }
        assert_eq!(ls.arrivals(), before, "nothing was sent or issued");

        let third = giver.token();
        home.kill_daemon();
        for server in [&giver, &other, &idle] {
            assert_eq!(server.call(ORDER, &second), DEAD_TOKEN, "after {command}");
            assert_eq!(server.call("t1102", &third), FINE);
        }
        assert_eq!(ls.counts().orders, 0);
    }
}

#[test]
fn a_call_that_waits_for_its_turn_during_a_revoke_is_not_sent() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    home.configure("[limits.ls]\nt1102 = 0.2");
    let server = Server::start(&home, &[]);
    let token = server.token();
    assert_eq!(server.call("t1102", &token), FINE);
    let waiting = server.begin("t1102", &token);
    home.run(&["revoke", "ls"]).success();
    assert_eq!(waiting.reply().code(), DEAD_TOKEN);
    assert_eq!((ls.counts().data_calls, ls.counts().issuances), (1, 1));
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
    time.home.run(&["revoke", "ls"]).success();
    assert_eq!(first.call("t1102", &token), DEAD_TOKEN);
}
