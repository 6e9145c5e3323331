//! A token that the API refused is replaced once, however many report it, and not without end.

use bearerd::sandbox::Keys;
use bearerd_proto::{ErrorCode, Token};

use crate::support::{FakeLs, Home, Wire, wait_for};

/// Lets a rival kill each new token until the daemon gives up, and gives the last one.
fn lose_to_a_rival(ls: &FakeLs, home: &Home) -> Token {
    let mut wire = home.wire();
    let mut token = wire.token("ls").unwrap();
    for _ in 0..3 {
        ls.issue_to_rival(&Keys::default());
        token = wire.refused(&token).unwrap();
        assert!(ls.accepts(&token.access_token));
    }
    ls.issue_to_rival(&Keys::default());
    token
}

#[test]
fn twenty_reports_of_a_dead_token_cause_one_issuance_though_one_is_late() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    let dead = home.wire().token("ls").unwrap();
    ls.issue_to_rival(&Keys::default());

    ls.stall();
    let mut prompt: Vec<Wire> = (0..19).map(|_| home.wire()).collect();
    prompt.iter_mut().for_each(|wire| wire.request_token(&dead.id, Some(&dead.access_token)));
    ls.wait_for_arrivals(2);
    ls.release();
    let mut tokens: Vec<Token> = prompt.iter_mut().map(|wire| wire.reply().unwrap()).collect();
    tokens.push(home.wire().refused(&dead).unwrap());

    assert!(tokens.iter().all(|token| ls.accepts(&token.access_token)));
    assert_eq!(ls.arrivals(), 2);
}

#[test]
fn a_caller_who_comes_after_a_report_does_not_get_the_dead_token() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    let (mut reporter, mut newcomer) = (home.wire(), home.wire());
    let dead = reporter.token("ls").unwrap();
    ls.stall();
    reporter.request_token(&dead.id, Some(&dead.access_token));
    ls.wait_for_arrivals(2);
    newcomer.request_token("ls", None);
    home.status();
    ls.release();
    assert_ne!(newcomer.reply::<Token>().unwrap().access_token, dead.access_token);
    assert_eq!(ls.arrivals(), 2);
}

#[test]
fn a_report_of_some_other_token_issues_nothing() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let current = home.token();
    let answer = home.run_with_input(&["token", "--refused"], "a token from last week\n");
    assert_eq!((answer.success(), ls.arrivals()), (current, 1));
}

#[test]
fn a_rival_that_keeps_issuing_is_named_and_its_victim_is_never_served() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    let dead = lose_to_a_rival(&ls, &home);
    // On a slow machine the first pause may be over, and the rival gets one more token to kill.
    let (mut last, mut issued) = (dead, 1 + 3);
    let error = loop {
        match home.wire().refused(&last) {
            Ok(next) => (last, issued) = (next, issued + 1),
            Err(error) => break error,
        }
        ls.issue_to_rival(&Keys::default());
    };
    assert_eq!((error.code, ls.arrivals()), (ErrorCode::RateLimited, issued));
    assert!(error.message.contains("another program"), "{error}");
    assert!(error.retry_after.unwrap() <= 60);
    assert!(home.account().last_error.unwrap().message.contains("another program"));
    assert!(home.run(&["status"]).success().contains("another program"));

    let token = wait_for("service to return", || home.wire().token("ls").ok());
    assert!(ls.accepts(&token.access_token));
    assert_eq!(ls.arrivals(), issued + 1);
}

#[cfg(target_os = "linux")]
mod in_time {
    use bearerd::clock::{HOUR, MINUTE};
    use bearerd_proto::AccountState;

    use super::*;
    use crate::support::Timeline;

    /// Loses tokens to the rival until the pause is the longest, and leaves the last one reported.
    fn contest(time: &Timeline) {
        let mut token = lose_to_a_rival(&time.ls, &time.home);
        for _ in 0..5 {
            let _ = time.home.wire().refused(&token);
            time.pass(MINUTE);
            token = time.token().unwrap();
            assert!(time.ls.accepts(&token.access_token));
            time.ls.issue_to_rival(&Keys::default());
        }
        let error = time.home.wire().refused(&token).unwrap_err();
        assert!((20..=60).contains(&error.retry_after.unwrap()), "{error:?}");
    }

    #[test]
    fn a_contested_key_serves_no_dead_token_even_after_a_crash_and_recovers_in_a_minute() {
        let mut time = Timeline::start(FakeLs::start());
        contest(&time);
        let arrivals = time.ls.arrivals();
        for _ in 0..2 {
            assert_eq!(time.token().unwrap_err().code, ErrorCode::RateLimited);
            assert_eq!(time.home.account().state, AccountState::Contested);
            time.restart();
        }
        time.pass(MINUTE);
        assert!(time.ls.accepts(&time.token().unwrap().access_token));
        assert_eq!(time.ls.arrivals(), arrivals + 1);
        assert_eq!(time.pass(10 * MINUTE).last_error, None);
    }

    #[test]
    fn a_token_that_outlasted_the_pause_is_replaced_at_once() {
        let time = Timeline::start(FakeLs::start());
        contest(&time);
        time.pass(MINUTE);
        let token = time.token().unwrap();
        time.pass(MINUTE);
        time.ls.issue_to_rival(&Keys::default());
        assert!(time.ls.accepts(&time.home.wire().refused(&token).unwrap().access_token));
    }

    #[test]
    fn a_report_joins_a_renewal_that_is_on_its_way() {
        let time = Timeline::start(FakeLs::with_lifetime(HOUR));
        let old = time.token().unwrap();
        time.stall_a_renewal(56 * MINUTE);
        let mut reporter = time.home.wire();
        reporter.request_token(&old.id, Some(&old.access_token));
        time.home.status();
        time.ls.release();
        assert!(time.ls.accepts(&reporter.reply::<Token>().unwrap().access_token));
        assert_eq!(time.ls.arrivals(), 2);
    }
}

#[test]
fn a_report_counts_though_the_daemon_has_lost_the_keys() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let dead = home.token();
    home.kill_daemon();
    ls.issue_to_rival(&Keys::default());
    home.drop_keys().run_with_input(&["token", "ls", "--refused"], &dead).failure(78);
    assert!(ls.accepts(&home.set_account("", &ls, &Keys::default()).token()));
}
