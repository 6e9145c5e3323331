//! Every LS token ends at 07:00 in Korea, on LS's clock, whatever it claims.

use bearerd::clock::{DAY, HOUR, MINUTE, Millis, SECOND};
use bearerd::sandbox::{Dawn, Habits, time_of_day_kst};

use crate::support::{FakeLs, Home, Timeline, wait_until};

const SEVEN: Millis = 7 * HOUR;

/// A daemon at 01:00 whose clock is `ahead` of the issuer's.
fn at_one(dawn: Dawn, ahead: Millis) -> Timeline {
    let ls = FakeLs::start();
    ls.set_habits(Habits { dawn, ..Habits::default() });
    ls.set_time_of_day(HOUR);
    let time = Timeline::start(ls);
    time.clock.advance(ahead);
    time
}

fn until(ls: &FakeLs, time_of_day: Millis) -> Millis {
    (time_of_day - time_of_day_kst(ls.now())).rem_euclid(DAY)
}

fn steady_callers_cause_two_issuances_at_most(dawn: Dawn) {
    for ahead in [0, 4 * MINUTE, -4 * MINUTE, 11 * MINUTE] {
        let time = at_one(dawn, ahead);
        time.token().unwrap();
        let (first, last) = (SEVEN - 10 * MINUTE + 15 * SECOND, SEVEN + 5 * MINUTE);
        for moment in (first..last).step_by(30_000) {
            time.pass(moment - time_of_day_kst(time.ls.now()));
            let token = time.token().unwrap();
            let case = format!("{} s from 07:00, {ahead} ms ahead", (moment - SEVEN) / SECOND);
            assert!(time.ls.accepts(&token.access_token), "a dead token {case}");
        }
        assert!(time.ls.arrivals() <= 1 + 2, "{} requests, {ahead} ms ahead", time.ls.arrivals());
    }
}

#[test]
fn steady_callers_pass_a_dawn_whose_token_ends_at_seven() {
    steady_callers_cause_two_issuances_at_most(Dawn::EndsAtSeven);
}

#[test]
fn steady_callers_pass_a_dawn_whose_token_claims_a_day() {
    steady_callers_cause_two_issuances_at_most(Dawn::ClaimsADay);
}

#[test]
fn a_caller_just_before_seven_waits_for_a_token_that_outlives_it() {
    let time = at_one(Dawn::ClaimsADay, 3 * MINUTE);
    time.token().unwrap();
    let span = until(&time.ls, SEVEN - 500);
    time.ls.advance(span);
    time.clock.advance(span);

    let token = time.token().unwrap();
    assert!(time_of_day_kst(time.ls.now()) >= SEVEN + SECOND);
    assert!(time.ls.accepts(&token.access_token));
    assert!(token.expires_at * SECOND > time.clock.now() + 23 * HOUR);
    assert_eq!(time.ls.arrivals(), 2);
}

#[test]
fn a_token_that_claims_thirty_hours_ends_at_seven_in_any_time_zone() {
    for zone in ["UTC", "Asia/Seoul", "America/Los_Angeles"] {
        let ls = FakeLs::start();
        ls.set_time_of_day(HOUR);
        let mut home = Home::with_keys(&ls);
        let _daemon = home.set("TZ", zone).serve();
        let seven = bearerd::clock::now().wall + until(&ls, SEVEN);
        let early = seven - home.wire().token("ls").unwrap().expires_at * SECOND;
        assert!((SECOND..30 * SECOND).contains(&early), "{early} ms before 07:00 under {zone}");
    }
}

#[test]
fn a_first_caller_just_before_seven_gets_a_lasting_token_though_our_clock_is_off() {
    for dawn in [Dawn::EndsAtSeven, Dawn::ClaimsADay] {
        let time = at_one(dawn, 0);
        time.clock.advance(6 * HOUR - 4 * MINUTE);
        time.ls.set_time_of_day(SEVEN - 500);
        let token = time.token().unwrap();
        wait_until("07:00", || time_of_day_kst(time.ls.now()) >= SEVEN);
        assert!(time.ls.accepts(&token.access_token), "{dawn:?}");
        assert!(time.ls.arrivals() <= 2);
    }
}
