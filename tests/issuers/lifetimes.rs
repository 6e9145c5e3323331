//! Each broker's token over hours and days.

use bearerd::clock::{DAY, HOUR, MINUTE, Millis, SECOND};
use bearerd_proto::{AccountStatus, ErrorCode, Result, Token};

use super::scene;
use crate::support::{Broker, FakeBroker, Timeline, wait_for};

fn timeline(broker: Broker) -> (Timeline, FakeBroker) {
    let (server, fake, home) = scene(broker);
    (Timeline::in_home(home, server), fake)
}

/// [`Timeline::pass`], which cannot see a renewal in flight once the issuer's interval has begun.
#[track_caller]
fn pass(time: &Timeline, span: Millis) -> AccountStatus {
    let before = time.home.account();
    time.pass(span);
    let was_due = before.renews_at.is_some_and(|due| due * SECOND <= time.clock.now());
    wait_for("the renewal to land", || {
        let after = time.settle();
        let failed = after.last_error.is_some() && before.last_error.is_none();
        let landed = failed || after.issuances > before.issuances;
        (landed || !was_due).then_some(after)
    })
}

fn fetch(time: &Timeline, fake: &FakeBroker) -> Result<Token> {
    time.home.wire().token(fake.broker.name)
}

#[track_caller]
fn working_token(time: &Timeline, fake: &FakeBroker) -> Token {
    let token = fetch(time, fake).unwrap();
    assert!(fake.accepts(&token.access_token));
    token
}

/// The daemon may end a token early by as long as its request took, and never late.
#[track_caller]
fn assert_ends_in_time(token: &Token, fake: &FakeBroker) {
    let early = fake.ledger().token.as_ref().unwrap().1 - token.expires_at * SECOND;
    assert!((0..MINUTE).contains(&early), "{early} ms early");
}

#[test]
fn a_restart_ten_seconds_after_issuing_at_kis_makes_no_call() {
    let (mut time, kis) = timeline(Broker::KIS);
    let token = working_token(&time, &kis);
    pass(&time, 10 * SECOND);
    time.restart();
    assert_eq!(working_token(&time, &kis).access_token, token.access_token);
    assert_eq!(time.ls.arrivals(), 1);
}

#[test]
fn a_restart_ten_seconds_into_a_cool_down_at_kis_makes_no_call() {
    let (mut time, kis) = timeline(Broker::KIS);
    kis.ledger().last_grant = Some(time.ls.now());
    assert_eq!(fetch(&time, &kis).unwrap_err().issuer_code.as_deref(), Some("EGW00133"));
    pass(&time, 10 * SECOND);
    time.restart();
    assert_eq!(fetch(&time, &kis).unwrap_err().code, ErrorCode::RateLimited);
    assert_eq!(time.ls.arrivals(), 1);
    pass(&time, 51 * SECOND);
    working_token(&time, &kis);
}

#[test]
fn fifty_kis_clients_and_three_idle_days_cost_two_issuances() {
    let (time, kis) = timeline(Broker::KIS);
    let clients: Vec<_> = (0..50).map(|_| time.home.spawn(&["token"])).collect();
    assert!(clients.into_iter().all(|client| kis.accepts(&client.finish().success())));
    assert_eq!(kis.ledger().attempts, 1);
    pass(&time, DAY - 4 * MINUTE);
    for _ in 0..3 * 24 {
        pass(&time, HOUR);
    }
    assert_eq!(kis.ledger().attempts, 2);
}

#[test]
fn a_korean_time_is_the_same_instant_in_every_zone() {
    // Written out, since the machine may have no zone files.
    for zone in ["UTC0", "KST-9", "PST8PDT,M3.2.0,M11.1.0"] {
        for broker in [Broker::KIS, Broker::KIWOOM] {
            let (server, fake, mut home) = scene(broker);
            home.set("TZ", zone);
            let time = Timeline::in_home(home, server);
            assert_ends_in_time(&working_token(&time, &fake), &fake);
        }
    }
}

#[test]
fn a_token_that_another_program_got_hours_ago_keeps_its_end() {
    for broker in [Broker::KIS, Broker::KIWOOM] {
        let (time, fake) = timeline(broker);
        fake.ledger().token = Some(("five-hours-old".into(), time.ls.now() + 19 * HOUR));
        let token = working_token(&time, &fake);
        assert_eq!(token.access_token, "five-hours-old");
        assert_ends_in_time(&token, &fake);
    }
}

/// A new broker fails to compile here, where a plain `zip` would leave it out.
fn for_each_broker<T>(values: [T; Broker::ALL.len()]) -> impl Iterator<Item = (Broker, T)> {
    Broker::ALL.into_iter().zip(values)
}

#[test]
fn steady_callers_have_a_working_token_through_its_expiry() {
    for (broker, attempts) in for_each_broker([2, 3, 3, 2, 2]) {
        let (time, fake) = timeline(broker);
        let first = working_token(&time, &fake);
        let end = fake.ledger().token.as_ref().unwrap().1;
        for seconds in (-400..200).step_by(20) {
            pass(&time, (end + (seconds + 10) * SECOND - time.ls.now()).max(0));
            working_token(&time, &fake);
        }
        assert_ne!(working_token(&time, &fake).access_token, first.access_token);
        let ledger = fake.ledger();
        assert_eq!((ledger.attempts, ledger.too_fast), (attempts, 0));
    }
}

#[test]
fn a_slow_reply_does_not_make_it_ask_before_the_same_token_has_ended() {
    let (time, dbsec) = timeline(Broker::DBSEC);
    let mut caller = time.home.wire();
    time.ls.stall();
    caller.request_token("dbsec", None);
    time.ls.wait_for_arrivals(1);
    time.ls.advance(10 * SECOND);
    time.clock.advance(10 * SECOND);
    time.ls.release();
    caller.reply::<Token>().unwrap();
    let end = dbsec.ledger().token.as_ref().unwrap().1;
    let repeat_at = pass(&time, DAY - 4 * MINUTE).renews_at.unwrap() * SECOND;
    assert_eq!(dbsec.ledger().attempts, 2);
    assert!(repeat_at >= end, "{} ms early", end - repeat_at);
}

#[test]
fn a_token_that_died_early_is_replaced_as_soon_as_the_broker_allows() {
    for (broker, must_wait) in for_each_broker([true, false, true, false, false]) {
        let (time, fake) = timeline(broker);
        let dead = working_token(&time, &fake);
        fake.ledger().token = None;
        let answer = time.home.wire().refused(&dead);
        assert_eq!(
            answer.err().map(|error| error.code),
            must_wait.then_some(ErrorCode::RateLimited)
        );
        pass(&time, MINUTE);
        working_token(&time, &fake);
        let ledger = fake.ledger();
        assert_eq!((ledger.attempts, ledger.too_fast), (2, 0));
    }
}

#[test]
fn after_a_night_of_error_pages_each_recovers_unaided() {
    for broker in Broker::ALL {
        let (time, fake) = timeline(broker);
        working_token(&time, &fake);
        time.ls.reply_with(503, &[("content-type", "text/html")], "<h1>점검 중</h1>");
        assert!(pass(&time, DAY - 4 * MINUTE).last_error.is_some());
        fake.ledger().token = None;
        fake.resume(&time.ls);
        assert_eq!(pass(&time, 2 * MINUTE).issuances, 2);
        working_token(&time, &fake);
    }
}
