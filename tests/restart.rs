//! A token is saved before anyone gets it, so a restart of any kind issues nothing.

use bearerd_proto::{ErrorCode, Token};

use crate::support::{FakeLs, Home, Process};
#[cfg(unix)]
use crate::support::{Signal, signal};

fn token_survives(end: impl Fn(&Home, Process)) {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let daemon = home.serve();
    let before = home.wire().token("ls").unwrap();
    end(&home, daemon);

    let _daemon = home.serve();
    assert_eq!(home.wire().token("ls").unwrap(), before);
    assert_eq!((ls.arrivals(), home.account().issuances), (1, 0));
}

#[test]
fn kill_9_right_after_the_reply_costs_no_issuance() {
    token_survives(|_, daemon| drop(daemon.kill()));
}

#[test]
fn stop_costs_no_issuance() {
    token_survives(|home, daemon| {
        home.run(&["stop"]).success();
        daemon.finish().success();
    });
}

#[cfg(unix)]
#[test]
fn sigterm_and_sigint_stop_it_cleanly_and_cost_no_issuance() {
    for stop in [Signal::TERM, Signal::INT] {
        token_survives(|home, daemon| {
            signal(daemon.pid(), stop);
            daemon.finish().success();
            assert!(!home.endpoint().exists());
        });
    }
}

#[test]
fn a_killed_on_demand_daemon_is_replaced_with_no_issuance() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let before = home.token();
    home.kill_daemon();
    assert_eq!((home.token(), ls.arrivals()), (before, 1));
}

#[cfg(unix)]
#[test]
fn sigterm_finishes_an_issuance_for_its_caller_and_for_the_next_daemon() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let mut daemon = home.serve();
    ls.stall();
    let mut caller = home.wire();
    caller.request_token("ls", None);
    ls.wait_for_arrivals(1);
    signal(daemon.pid(), Signal::TERM);
    daemon.wait_for_message("stopping");
    ls.release();

    let token: Token = caller.reply().unwrap();
    daemon.finish().success();
    assert_eq!((home.token(), ls.arrivals()), (token.access_token, 1));
}

#[test]
fn a_refused_token_does_not_come_back_after_a_restart() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let daemon = home.serve();
    let dead: Token = home.wire().token("ls").unwrap();
    ls.forget_tokens();
    ls.reply_with(503, &[("retry-after", "60")], "");
    assert_eq!(home.wire().refused(&dead).unwrap_err().code, ErrorCode::IssuerUnavailable);
    daemon.kill();

    let _daemon = home.serve();
    assert_eq!(home.wire().token("ls").unwrap_err().code, ErrorCode::IssuerUnavailable);
}

#[cfg(unix)]
#[test]
fn while_a_stop_waits_for_a_slow_issuer_another_account_still_gets_a_token() {
    let (slow, healthy) = (FakeLs::start(), FakeLs::start());
    let mut home = Home::with_keys(&slow);
    home.add_account("_OTHER", &healthy, 2);
    let mut daemon = home.serve();
    slow.stall();
    let mut caller = home.wire();
    caller.request_token("ls", None);
    slow.wait_for_arrivals(1);
    signal(daemon.pid(), Signal::TERM);
    daemon.wait_for_message("stopping");

    assert!(healthy.accepts(&home.wire().token("ls:other").unwrap().access_token));
    slow.release();
    daemon.finish().success();
}
