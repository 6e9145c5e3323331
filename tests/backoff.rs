//! A failing issuer is left alone for a while, and the daemon recovers unaided.

use std::time::Instant;

use bearerd::clock::{DAY, HOUR, MINUTE, SECOND};
use bearerd::sandbox::Keys;
use bearerd_proto::{AccountState, ErrorCode};

use crate::support::{FakeLs, Timeline};

const HTML: &str = "<html><body><h1>서비스 점검 중입니다</h1></body></html>";

/// Checks that each attempt fails with `code`, and is followed by the next of `pauses`, in seconds.
#[track_caller]
fn assert_pauses(time: &Timeline, code: ErrorCode, pauses: &[u64]) {
    for (attempts, &pause) in (1..).zip(pauses) {
        let asked = Instant::now();
        let error = time.token().unwrap_err();
        let (wait, longest) = (error.retry_after.unwrap(), pause * 12 / 10);
        let shortest = (pause * 8 / 10).saturating_sub(asked.elapsed().as_secs());
        assert_eq!((error.code, time.ls.arrivals()), (code, attempts));
        assert!((shortest..=longest).contains(&wait), "{wait} s, for a pause of {pause} s");
        time.pass(i64::try_from(wait).unwrap() * SECOND);
    }
}

fn with_wrong_secret() -> Timeline {
    let ls = FakeLs::start();
    ls.register(&Keys { secret: Keys::numbered(2).secret, ..Keys::default() });
    Timeline::start(ls)
}

#[test]
fn passing_failures_back_off_from_five_seconds_to_a_minute() {
    let time = Timeline::start(FakeLs::start());
    time.ls.reply_with(500, &[], "");
    assert_pauses(&time, ErrorCode::IssuerUnavailable, &[5, 10, 20, 40, 60, 60]);
    time.ls.heal();
    assert!(time.ls.accepts(&time.token().unwrap().access_token));
    assert_eq!(time.settle().last_error, None);
}

#[test]
fn refused_keys_cool_down_from_one_minute_to_fifteen() {
    let time = with_wrong_secret();
    assert_pauses(&time, ErrorCode::BadCredentials, &[60, 120, 240, 480, 900, 900]);
    time.ls.register(&Keys::default());
    assert!(time.ls.accepts(&time.token().unwrap().access_token));
}

#[test]
fn retry_after_is_honoured_across_a_restart() {
    let mut time = Timeline::start(FakeLs::start());
    time.ls.reply_with(429, &[("retry-after", "300")], "");
    assert!(time.token().unwrap_err().retry_after.unwrap() > 240);
    time.ls.heal();
    time.restart();
    assert_eq!(time.pass(4 * MINUTE).state, AccountState::CoolingDown);
    assert!(time.token().unwrap_err().retry_after.unwrap() <= 60);
    assert_eq!(time.ls.arrivals(), 1);
    time.pass(MINUTE);
    assert!(time.ls.accepts(&time.token().unwrap().access_token));
}

#[test]
fn a_refusal_survives_a_restart() {
    let mut time = with_wrong_secret();
    time.token().unwrap_err();
    time.restart();
    let error = time.token().unwrap_err();
    assert_eq!((error.code, time.ls.arrivals()), (ErrorCode::BadCredentials, 1));
}

#[test]
fn a_cool_down_does_not_grow_when_the_clock_is_set_back() {
    let mut time = with_wrong_secret();
    let length = time.token().unwrap_err().retry_after.unwrap();
    time.clock.advance(-DAY);
    assert!(time.token().unwrap_err().retry_after.unwrap() <= length);
    time.clock.advance(-DAY);
    time.restart();
    assert!(time.token().unwrap_err().retry_after.unwrap() <= length);
}

#[test]
fn a_failed_renewal_leaves_the_token_in_service_and_is_tried_again_unasked() {
    let time = Timeline::start(FakeLs::with_lifetime(HOUR));
    let current = time.token().unwrap();
    time.ls.hang_up();
    let account = time.pass(56 * MINUTE);
    assert_eq!(account.last_error.unwrap().code, ErrorCode::IssuerUnavailable);
    assert_eq!(time.token().unwrap().access_token, current.access_token);

    time.ls.heal();
    let account = time.pass(MINUTE + 30 * SECOND);
    assert_eq!((account.issuances, account.last_error), (2, None));
}

#[test]
fn it_recovers_from_a_night_of_html_pages_after_which_every_token_is_forgotten() {
    let time = Timeline::start(FakeLs::start());
    let dead = time.token().unwrap();
    time.ls.forget_tokens();
    for (attempts, status) in (2..).zip([502, 200, 403, 503, 404]) {
        time.ls.reply_with(status, &[("content-type", "text/html")], HTML);
        for _ in 0..3 {
            let error = time.home.wire().refused(&dead).unwrap_err();
            assert_eq!(error.code, ErrorCode::IssuerUnavailable, "HTTP {status}: {error}");
            assert!(!error.message.contains("<html>"), "{error}");
        }
        assert_eq!(time.ls.arrivals(), attempts);
        if status == 404 {
            time.ls.heal();
        }
        time.pass(2 * MINUTE);
    }
    assert!(time.ls.accepts(&time.token().unwrap().access_token));
    assert_eq!(time.ls.counts().issuances, 2);
}
