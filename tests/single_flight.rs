//! Any number of processes cause one issuance, and share its result.

use bearerd::sandbox::Keys;
use bearerd_proto::{AccountState, Error, ErrorCode, Token};

use crate::support::{FakeLs, Home, Wire, wait_until};

const CROWD: usize = 200;

/// The one error that a crowd gets when all of it waits for the same attempt.
fn error_of_a_crowd(ls: &FakeLs, home: &Home) -> Error {
    let _daemon = home.serve();
    ls.stall();
    let mut callers: Vec<Wire> = (0..CROWD).map(|_| home.wire()).collect();
    callers.iter_mut().for_each(|caller| caller.request_token("ls", None));
    ls.wait_for_arrivals(1);
    assert_eq!(home.account().state, AccountState::Issuing);
    ls.release();

    let mut errors = callers.iter_mut().map(|caller| caller.reply::<Token>().unwrap_err());
    let first = errors.next().unwrap();
    errors.for_each(|error| assert_eq!((error.code, &error.message), (first.code, &first.message)));
    assert_eq!(ls.arrivals(), 1);
    first
}

#[test]
fn two_hundred_processes_with_no_daemon_cause_one_daemon_and_one_issuance() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let callers: Vec<_> = (0..CROWD).map(|_| home.spawn(&["token"])).collect();
    for caller in callers {
        assert!(ls.accepts(&caller.finish().success()));
    }
    assert_eq!(ls.arrivals(), 1);
    let account = home.account();
    assert_eq!((account.issuances, account.fetches), (1, CROWD as u64));
    let log = std::fs::read_to_string(home.paths().log()).unwrap();
    assert_eq!(log.matches("listening").count(), 1, "{log}");
}

#[test]
fn two_hundred_callers_of_a_failing_issuer_share_one_attempt() {
    let ls = FakeLs::start();
    ls.reply_with(503, &[("retry-after", "60")], "");
    let error = error_of_a_crowd(&ls, &Home::with_keys(&ls));
    assert_eq!(error.code, ErrorCode::IssuerUnavailable);
}

#[test]
fn two_hundred_callers_with_a_wrong_secret_share_one_attempt() {
    let ls = FakeLs::start();
    ls.register(&Keys { secret: Keys::numbered(2).secret, ..Keys::default() });
    let error = error_of_a_crowd(&ls, &Home::with_keys(&ls));
    assert_eq!(error.code, ErrorCode::BadCredentials);
    assert_eq!(error.issuer_code.as_deref(), Some("IGW00105"));
}

#[test]
fn a_caller_that_dies_cancels_nothing() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    ls.stall();
    let only_caller = home.spawn(&["token"]);
    ls.wait_for_arrivals(1);
    only_caller.kill();
    assert_eq!(home.account().state, AccountState::Issuing);
    ls.release();

    wait_until("the token that nobody waits for", || home.account().state == AccountState::Ready);
    assert!(ls.accepts(&home.token()));
    assert_eq!(ls.arrivals(), 1);
}

#[test]
fn a_caller_that_leaves_does_not_hand_its_attempt_to_the_next() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    ls.stall();
    let (mut first, mut second) = (home.wire(), home.wire());
    first.request_token("ls", None);
    ls.wait_for_arrivals(1);
    second.request_token("ls", None);
    drop(first);
    assert_eq!(home.account().state, AccountState::Issuing);
    ls.release();

    assert!(ls.accepts(&second.reply::<Token>().unwrap().access_token));
    assert_eq!(ls.arrivals(), 1);
}
