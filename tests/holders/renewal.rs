//! The daemon renews through its holders, with no caller waiting.

use bearerd::clock::{HOUR, MINUTE};
use bearerd::sandbox::Sandbox;
use bearerd_proto::ErrorCode;

use super::hosts::real_and_virtual;
use super::secrets::{SECRET, rotate};
use super::{only_holder, wait_for_no_holder};
use crate::support::{FakeLs, Home, Process, Signal, WallClock, signal, wait_for, wait_until};

/// A daemon with no keys, whose tokens live for an hour.
fn start() -> (FakeLs, Home, WallClock, Process) {
    let ls = FakeLs::with_lifetime(HOUR);
    let mut home = Home::empty();
    let clock = WallClock::install(&mut home);
    clock.set(ls.now());
    let daemon = home.serve();
    (ls, home, clock, daemon)
}

fn make_renewals_due(ls: &FakeLs, clock: &WallClock) {
    ls.advance(56 * MINUTE);
    clock.advance(56 * MINUTE);
}

#[track_caller]
fn wait_for_renewals(home: &Home) {
    wait_until("the renewals", || home.status().accounts.iter().all(|it| it.issuances == 2));
}

#[test]
fn a_real_and_a_virtual_hosts_tokens_are_both_renewed() {
    let (ls, mut home, clock, _daemon) = start();
    let tokens = real_and_virtual(&mut home, &ls);
    make_renewals_due(&ls, &clock);
    wait_for_renewals(&home);
    for old in tokens {
        let new = home.wire().token(&old.id).unwrap();
        assert!(ls.accepts(&new.access_token) && !ls.accepts(&old.access_token));
    }
    assert_eq!(ls.arrivals(), 4);
}

#[test]
fn a_renewal_that_lacked_a_holder_is_made_by_the_next() {
    let (ls, mut home, clock, _daemon) = start();
    home.add_account("", &ls, 2);
    let token = home.token();
    signal(only_holder(&home), Signal::KILL);
    wait_for_no_holder(&home);
    make_renewals_due(&ls, &clock);
    assert_eq!(home.token(), token);
    home.run(&["start"]).success();
    wait_for_renewals(&home);
}

#[test]
fn a_renewal_that_the_old_secret_failed_is_made_with_the_new_one() {
    let (ls, mut home, clock, mut daemon) = start();
    let token = home.set_account("", &ls, &Default::default()).token();
    home.set(SECRET, rotate(&ls));
    make_renewals_due(&ls, &clock);
    home.status();
    // `status` shows the refusal before the issuance has ended, and only its end sets the token aside.
    daemon.wait_for_message("no token");
    assert_eq!(home.token(), token);
    home.run(&["start"]).success();
    clock.advance(MINUTE);
    wait_for_renewals(&home);
    assert!(ls.accepts(&home.token()));
    assert_eq!(ls.arrivals(), 3);
}

#[test]
fn a_holder_that_dies_in_a_renewal_takes_the_token_that_it_killed_out_of_service() {
    let (ls, mut home, clock, _daemon) = start();
    home.add_account("", &ls, 2);
    let (old, holder) = (home.token(), only_holder(&home));
    ls.stall();
    make_renewals_due(&ls, &clock);
    home.status();
    ls.wait_for_arrivals(2);
    signal(holder, Signal::STOP);
    ls.release();
    wait_until("the issuer to kill the token", || !ls.accepts(&old));
    signal(holder, Signal::KILL);

    let error = wait_for("the token to end", || home.wire().token("ls").err());
    assert_eq!(error.code, ErrorCode::UnknownAccount);
    assert!(ls.accepts(&home.token()), "a caller with the keys starts a new holder");
}

#[test]
fn a_renewal_whose_reply_was_lost_is_repeated_at_once() {
    let (ls, mut home, clock, _daemon) = start();
    let old = home.set_account("", &ls, &Default::default()).token();
    let (sandbox, mut is_first) = (Sandbox::clone(&ls), true);
    ls.script_or_hang_up(move |request| {
        let reply = sandbox.answer(request);
        if std::mem::take(&mut is_first) { Err("lost".into()) } else { Ok(reply) }
    });
    make_renewals_due(&ls, &clock);
    wait_until("the renewal", || {
        let account = home.account();
        assert_eq!(account.last_error, None, "the killed token sits out a back-off");
        account.issuances == 2
    });
    assert!(!ls.accepts(&old) && ls.accepts(&home.token()));
}
