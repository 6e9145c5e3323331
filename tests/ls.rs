//! LS's keys, labels and replies, in the forms in which they really come.

use bearerd::clock::{self, HOUR, SECOND};
use bearerd::sandbox::{Habits, Keys};
use bearerd_proto::{Error, ErrorCode};
use serde_json::json;

use crate::support::{FakeLs, Home};

fn error_for(status: u16, body: &serde_json::Value) -> Error {
    let ls = FakeLs::start();
    ls.reply_with(status, &[("content-type", "application/json")], body.to_string());
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    let error = home.wire().token("ls").unwrap_err();
    assert!(error.retry_after.is_some(), "{body} gave no pause: {error}");
    assert_eq!(ls.arrivals(), 1);
    error
}

#[test]
fn two_bots_with_one_key_and_different_markets_share_one_token() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let token = home.set("LS_MARKET", "real").token();
    assert_eq!(home.set("LS_MARKET", "Paper").token(), token);
    home.kill_daemon();
    assert_eq!(home.token(), token);
    assert_eq!(ls.arrivals(), 1);
}

#[test]
fn two_names_for_one_key_share_one_token() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set_account("_PAPER", &ls, &Keys::default()).set("LS_MARKET_PAPER", "virtual");
    let tokens = ["ls", "ls:paper"].map(|name| home.run(&["token", name]).success());
    assert_eq!((&tokens[0], ls.arrivals()), (&tokens[1], 1));
}

#[test]
fn quotes_from_make_and_a_carriage_return_from_windows_are_dropped() {
    let ls = FakeLs::start();
    let Keys { app_key, secret } = Keys::default();
    for (before, after) in [("\"", "\""), ("'", "'"), ("", "\r"), (" \"", "\"\r\n")] {
        let mut home = Home::empty();
        home.set("LS_APPKEY", format!("{before}{app_key}{after}"))
            .set("LS_APPSECRETKEY", format!("{before}{secret}{after}"))
            .set("LS_BASEURL", format!("{before}{}{after}", ls.origin()))
            .set("LS_MARKET", format!("{before}virtual{after}"));
        assert!(ls.accepts(&home.token()), "{before:?} and {after:?}");
    }
}

#[test]
fn another_origin_never_gets_the_token_of_the_first() {
    let (first, second) = (FakeLs::start(), FakeLs::start());
    let mut home = Home::with_keys(&first);
    assert!(first.accepts(&home.token()));

    home.set("LS_BASEURL", second.origin());
    let from_the_first_daemon = home.run(&["token"]);
    assert!(!first.accepts(from_the_first_daemon.stdout.trim()));
    home.run(&["stop"]).success();
    assert!(second.accepts(&home.token()));

    home.run(&["stop"]).success();
    assert!(first.accepts(&home.set("LS_BASEURL", first.origin()).token()));
}

#[test]
fn a_lifetime_is_read_as_a_number_or_as_the_string_expire_in() {
    for lifetime_as_text in [false, true] {
        let ls = FakeLs::start();
        ls.set_habits(Habits { lifetime: Some(HOUR), lifetime_as_text, ..Habits::default() });
        let home = Home::with_keys(&ls);
        let _daemon = home.serve();
        let earliest = (clock::now().wall + HOUR) / SECOND - 1;
        let token = home.wire().token("ls").unwrap();
        assert!((earliest..=(clock::now().wall + HOUR) / SECOND).contains(&token.expires_at));
    }
}

#[test]
fn a_403_is_judged_by_its_code() {
    let cases = [
        ("IGW00103", ErrorCode::BadCredentials),
        ("IGW00105", ErrorCode::BadCredentials),
        ("IGW00001", ErrorCode::IssuerUnavailable),
        ("IGW00002", ErrorCode::IssuerUnavailable),
    ];
    for (code, expected) in cases {
        let error = error_for(403, &json!({"error_code": code, "error_description": "오류"}));
        assert_eq!((error.code, error.issuer_code.as_deref()), (expected, Some(code)));
    }
}

#[test]
fn too_fast_is_a_rate_limit() {
    let error = error_for(500, &json!({"rsp_cd": "IGW00201", "rsp_msg": "초과"}));
    assert_eq!(error.code, ErrorCode::RateLimited);
}

#[test]
fn a_token_that_is_unusable_on_arrival_is_a_passing_failure() {
    let bodies = [
        json!({"access_token": "a.b.c", "token_type": "Bearer", "expires_in": 0}),
        json!({"access_token": "a.b.c", "token_type": "Bearer", "expires_in": -5}),
        json!({"access_token": "", "token_type": "Bearer", "expires_in": 3600}),
        json!({"access_token": "a.b.c\r\nx: y", "token_type": "Bearer", "expires_in": 3600}),
        json!({"token_type": "Bearer", "expires_in": 3600}),
    ];
    for body in bodies {
        assert_eq!(error_for(200, &body).code, ErrorCode::IssuerUnavailable, "{body}");
    }
}
