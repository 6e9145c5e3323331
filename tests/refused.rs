//! A token that the API refused is replaced once, however many report it, and not without end.

use bearerd::sandbox::Keys;
use bearerd_proto::{ErrorCode, Token};

use crate::support::{FakeLs, Home, Wire};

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
fn a_rival_that_keeps_issuing_meets_the_cap_and_is_named() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    let dead = lose_to_a_rival(&ls, &home);
    for _ in 0..5 {
        let error = home.wire().refused(&dead).unwrap_err();
        assert_eq!(error.code, ErrorCode::RateLimited);
        assert!(error.message.contains("another program"), "{error}");
        assert!(error.retry_after.unwrap() <= 600);
        // Asking without a report is no way round the cap.
        let _ = home.wire().token("ls");
    }
    assert_eq!(ls.arrivals(), 1 + 3);
    assert!(home.account().last_error.unwrap().message.contains("another program"));
    assert!(home.run(&["status"]).success().contains("another program"));
}

#[cfg(target_os = "linux")]
mod in_time {
    use bearerd::clock::{HOUR, MINUTE};

    use super::*;
    use crate::support::Timeline;

    #[test]
    fn the_cap_lifts_after_ten_minutes() {
        let time = Timeline::start(FakeLs::start());
        let dead = lose_to_a_rival(&time.ls, &time.home);
        time.pass(9 * MINUTE);
        assert_eq!(time.home.wire().refused(&dead).unwrap_err().code, ErrorCode::RateLimited);
        time.pass(MINUTE);
        assert!(time.ls.accepts(&time.home.wire().refused(&dead).unwrap().access_token));
        assert_eq!(time.ls.arrivals(), 1 + 3 + 1);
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
