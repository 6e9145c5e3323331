//! When the daemon goes to the issuer unasked, and when it does not.

use std::time::{Duration, Instant};

use bearerd::clock::{DAY, HOUR, MINUTE, Millis, SECOND};
use bearerd::sandbox::Keys;
use bearerd_proto::{AccountState, ErrorCode, Forgotten, Request, Token};
use serde_json::json;

use crate::support::{FakeLs, Home, Timeline, wait_for, wait_until};

/// A daemon that has handed out a token that lives for `lifetime`.
fn with_token(lifetime: Millis) -> (Timeline, Token) {
    let time = Timeline::start(FakeLs::with_lifetime(lifetime));
    let token = time.token().unwrap();
    (time, token)
}

#[test]
fn nothing_is_issued_until_someone_asks() {
    let time = Timeline::start(FakeLs::start());
    let account = time.pass(DAY);
    assert_eq!((account.state, account.renews_at), (AccountState::Idle, None));
    assert_eq!(time.ls.arrivals(), 0);
}

/// A daemon whose wall clock stands still, and the exact end of the token that it handed out.
fn with_pinned_clock() -> (Timeline, Millis) {
    let time = Timeline::start(FakeLs::with_lifetime(HOUR));
    time.clock.pin(time.clock.now() / SECOND * SECOND);
    time.token().unwrap();
    let end = time.settle().expires_at.unwrap() * SECOND;
    (time, end)
}

#[test]
fn there_is_no_renewal_with_five_minutes_and_a_second_left() {
    let (time, end) = with_pinned_clock();
    let stepped = Instant::now();
    time.clock.pin(end - 5 * MINUTE - SECOND);
    // The monotonic clock uses that second up. Load can delay the renewal, but never hasten it.
    wait_until("the second to pass", || time.home.account().issuances == 2);
    assert!(stepped.elapsed() >= Duration::from_millis(995), "after {:?}", stepped.elapsed());
}

#[test]
fn at_five_minutes_it_renews_with_no_caller_waiting() {
    let (time, end) = with_pinned_clock();
    time.clock.pin(end - 5 * MINUTE);
    let at_once = time.home.account();
    assert!(at_once.issuances == 2 || at_once.renews_at == Some(time.clock.now() / SECOND));
    wait_until("the renewal", || time.home.account().issuances == 2);
    assert_eq!(time.home.account().fetches, 1);

    let renewed = time.token().unwrap();
    assert!(renewed.expires_at * SECOND > end + 50 * MINUTE);
    assert!(time.ls.accepts(&renewed.access_token));
    assert_eq!(time.ls.arrivals(), 2);
}

#[test]
fn its_own_timer_starts_a_renewal_with_no_request_at_all() {
    let (time, _) = with_token(HOUR);
    time.pass(55 * MINUTE - 2 * SECOND);
    wait_until("the renewal", || time.ls.counts().issuances == 2);
}

#[test]
#[ignore = "takes a minute"]
fn it_notices_a_sleep_within_a_minute_with_no_request_at_all() {
    let (time, _) = with_token(HOUR);
    time.settle();
    std::thread::sleep(Duration::from_secs(10));
    time.clock.advance(56 * MINUTE);
    time.ls.wait_for_arrivals(2);
}

#[test]
fn callers_get_the_current_token_while_a_renewal_is_on_its_way() {
    let (time, current) = with_token(HOUR);
    time.ls.stall();
    time.clock.advance(56 * MINUTE);
    assert_eq!(time.token().unwrap().access_token, current.access_token);
    time.ls.wait_for_arrivals(2);
    assert_eq!(time.token().unwrap().access_token, current.access_token);

    time.ls.release();
    wait_until("the new token", || time.token().unwrap().access_token != current.access_token);
    assert_eq!(time.ls.arrivals(), 2);
}

#[test]
fn a_short_token_is_renewed_at_half_its_life() {
    let (time, token) = with_token(4 * MINUTE);
    let left_at_renewal = token.expires_at - time.settle().renews_at.unwrap();
    assert!((110..=121).contains(&left_at_renewal), "{left_at_renewal} s");
    assert_eq!(time.pass(MINUTE + 30 * SECOND).issuances, 1);
    assert_eq!(time.pass(MINUTE).issuances, 2);
}

#[test]
fn renewals_are_a_minute_apart() {
    let (time, _) = with_token(5 * MINUTE + 20 * SECOND);
    assert_eq!(time.pass(MINUTE + 10 * SECOND).issuances, 2);
    time.token().unwrap();
    assert_eq!(time.pass(30 * SECOND).issuances, 2);
    assert_eq!(time.pass(40 * SECOND).issuances, 3);
}

#[test]
fn a_token_that_nobody_fetched_is_left_to_expire() {
    let (time, _) = with_token(HOUR);
    let renewed = time.pass(56 * MINUTE);
    assert_eq!((renewed.issuances, renewed.renews_at), (2, None));
    time.pass(57 * MINUTE);
    assert_eq!(time.pass(3 * DAY).state, AccountState::Idle);
    assert_eq!(time.ls.arrivals(), 2);
}

#[test]
fn a_restart_renews_nothing_until_the_token_is_fetched_again() {
    let (mut time, _) = with_token(HOUR);
    time.restart();
    assert_eq!(time.pass(56 * MINUTE).issuances, 0);
    time.token().unwrap();
    assert_eq!(time.pass(3 * SECOND).issuances, 1);
}

#[test]
fn the_same_token_never_gets_a_later_expiry_and_is_asked_for_again_only_at_its_end() {
    let (time, first) = with_token(HOUR);
    let same =
        json!({"access_token": first.access_token, "token_type": "Bearer", "expires_in": 3600});
    time.ls.reply_with(200, &[], same.to_string());
    time.pass(55 * MINUTE + 10 * SECOND);
    for _ in 0..4 {
        let token = time.token().unwrap();
        assert_eq!(token.access_token, first.access_token);
        assert!(token.expires_at <= first.expires_at);
        time.pass(MINUTE);
        assert_eq!(time.ls.arrivals(), 2);
    }
    time.ls.heal();
    assert_eq!(time.pass(MINUTE).state, AccountState::Ready);
    assert_eq!(time.ls.arrivals(), 3);
}

#[test]
fn a_token_is_never_served_after_four_days_of_sleep() {
    let time = Timeline::start(FakeLs::start());
    let mut connected = time.home.wire();
    let before = connected.token("ls").unwrap();
    time.ls.advance(4 * DAY);
    time.clock.advance(4 * DAY);
    let after = connected.token("ls").unwrap();
    assert_ne!(after.access_token, before.access_token);
    assert!(time.ls.accepts(&after.access_token));
    assert_eq!(time.ls.arrivals(), 2);
}

#[test]
fn elapsed_time_expires_a_token_though_the_wall_clock_went_back() {
    let time = Timeline::start(FakeLs::with_lifetime(3 * SECOND));
    wait_for("a token", || time.token().ok());
    time.ls.reply_with(503, &[], "");
    let token = time.token().unwrap();
    time.clock.advance(-HOUR);
    wait_until("the token's end", || !time.ls.accepts(&token.access_token));
    assert_eq!(time.token().unwrap_err().code, ErrorCode::IssuerUnavailable);
}

#[test]
fn setting_the_clock_back_does_not_revive_an_expired_token() {
    let (mut time, _) = with_token(HOUR);
    time.ls.reply_with(503, &[], "");
    time.pass(2 * HOUR);
    time.clock.advance(-2 * HOUR);
    assert_eq!(time.token().unwrap_err().code, ErrorCode::IssuerUnavailable);
    time.restart();
    assert_eq!(time.token().unwrap_err().code, ErrorCode::IssuerUnavailable);
}

#[test]
fn a_crash_in_a_renewal_does_not_bring_back_the_token_that_it_killed() {
    let (mut time, _) = with_token(HOUR);
    time.stall_a_renewal(56 * MINUTE);
    // The issuer has done its part, and its reply will never be read.
    time.ls.issue_to_rival(&Keys::default());
    time.restart();
    time.ls.release();
    assert!(time.ls.accepts(&time.token().unwrap().access_token));
}

#[test]
fn a_late_renewal_does_not_undo_a_forget() {
    let (mut time, _) = with_token(HOUR);
    time.stall_a_renewal(56 * MINUTE);
    let mut forgetter = time.home.wire();
    forgetter.send(Request::Forget { account: "ls".into() }.encode());
    time.home.status();
    time.ls.release();
    forgetter.reply::<Forgotten>().unwrap();
    assert!(time.home.status().accounts.is_empty());
    time.restart();
    assert_eq!(time.home.account().state, AccountState::Idle);
}

#[test]
fn a_fetch_that_finds_the_renewal_overdue_has_time_to_use_its_token() {
    let (mut time, first) = with_token(HOUR);
    time.restart();
    time.pass(57 * MINUTE);
    time.clock.pin(time.clock.now());
    assert_eq!(time.token().unwrap(), first);
    let account = time.home.account();
    assert_eq!(account.issuances, 0);
    assert!(account.renews_at.unwrap() > time.clock.now() / SECOND);
    wait_until("the renewal", || time.home.account().issuances == 1);
}

#[test]
fn watching_the_status_does_not_try_a_refused_secret_again() {
    let (time, _) = with_token(HOUR);
    time.ls.register(&Keys { secret: "rotated".repeat(4), ..Keys::default() });
    time.pass(56 * MINUTE);
    assert_eq!(time.pass(2 * MINUTE).last_error.unwrap().code, ErrorCode::BadCredentials);
    time.pass(HOUR);
    assert_eq!(time.ls.arrivals(), 2);
}

#[test]
fn a_daemon_whose_folder_was_deleted_stops_instead_of_issuing() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let daemon = home.serve();
    let mut wire = home.wire();
    wire.status();
    std::fs::remove_dir_all(home.paths().folder()).unwrap();
    assert_eq!(wire.token("ls").unwrap_err().code, ErrorCode::Busy);
    daemon.finish().success();
    assert_eq!(ls.arrivals(), 0);
}

#[test]
fn a_renewal_whose_token_is_of_no_use_ends_the_one_that_it_killed() {
    let timeline = Timeline::start(FakeLs::with_lifetime(60 * MINUTE));
    timeline.token().unwrap();
    timeline.ls.reply_with(200, &[], r#"{"access_token":"with-no-expiry"}"#);
    timeline.pass(56 * MINUTE);
    assert_eq!(timeline.token().unwrap_err().code, ErrorCode::IssuerUnavailable);
}
