//! A bad request or a bad reply gets a clear error, and the daemon carries on.

use std::io::Write;

use bearerd::sandbox::Keys;
use bearerd_proto::{Done, ErrorCode, MAX_LINE_BYTES};
use serde_json::json;

use crate::support::{FakeLs, Home, assert_says};

#[test]
fn each_bad_request_is_explained_and_the_connection_goes_on() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls).capped();
    let _daemon = home.serve();
    let mut wire = home.wire();
    let deep = "[".repeat(100_000);
    let requests: [(&[u8], _, _); 9] = [
        (b"GET / HTTP/1.1", ErrorCode::BadRequest, "not JSON"),
        (b"\xff\xfe\0", ErrorCode::BadRequest, "not JSON"),
        (deep.as_bytes(), ErrorCode::BadRequest, "not JSON"),
        (br#"{"op":"status"}"#, ErrorCode::BadRequest, "version"),
        (br#"{"v":1}"#, ErrorCode::BadRequest, "`op`"),
        (br#"{"v":1,"op":"tokens"}"#, ErrorCode::BadRequest, "unknown `op`"),
        (br#"{"v":1,"op":"token","account":7}"#, ErrorCode::BadRequest, "wrong type"),
        (br#"{"v":2,"op":"status"}"#, ErrorCode::UnsupportedVersion, r#""v":1"#),
        (br#"{"v":1,"op":"token","account":"no"}"#, ErrorCode::UnknownAccount, "bearerd start"),
    ];
    for (request, code, words) in requests {
        wire.send([request, b"\n"].concat());
        let error = wire.reply::<Done>().unwrap_err();
        assert_eq!(error.code, code, "{error}");
        assert_says(&error.message, &[words]);
    }
    assert!(ls.accepts(&wire.token("ls").unwrap().access_token));
}

#[test]
fn requests_sent_together_are_answered_in_order() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls).capped();
    let _daemon = home.serve();
    let mut wire = home.wire();
    wire.send("{\"v\":1,\"op\":\"token\",\"new\":[]}\r\nnonsense\n{\"v\":1,\"op\":\"status\"}\n");
    for field in ["access_token", "bad_request", "accounts"] {
        assert_says(&wire.line().unwrap(), &[field]);
    }
}

#[test]
fn a_line_may_fill_the_limit_and_not_pass_it() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls).capped();
    let _daemon = home.serve();
    let mut wire = home.wire();
    let status = r#"{"v":1,"op":"status"}"#;
    let padded = " ".repeat(MAX_LINE_BYTES - 1 - status.len()) + status;
    assert_eq!(wire.ask(&padded)["ok"], true);

    // The daemon may close the connection before it has all been written.
    let _ = wire.stream().write_all(&vec![b'x'; 2 * MAX_LINE_BYTES]);
    let error = wire.reply::<Done>().unwrap_err();
    assert_eq!(error.code, ErrorCode::BadRequest);
    assert_says(&error.message, &["1 MiB"]);
    assert!(ls.accepts(&home.token()));
}

#[test]
fn an_oversized_reply_is_refused() {
    let (ls, other) = (FakeLs::start(), FakeLs::start());
    let mut home = Home::with_keys(&ls).capped();
    home.add_account("_OTHER", &other, 2);
    let body = json!({"access_token": "t".repeat(64 << 10), "expires_in": 3600});
    ls.reply_with(200, &[], body.to_string());
    assert_says(&home.run(&["token", "ls"]).failure(75), &["64 KiB"]);
    assert!(other.accepts(&home.wire().token("ls:other").unwrap().access_token));
}

#[test]
fn a_wrong_key_or_secret_names_its_variable_and_spares_other_accounts() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls).capped();
    home.set_account("_A", &ls, &Keys::numbered(2));
    home.add_account("_B", &ls, 3);
    home.set("LS_APPSECRETKEY_B", "aSecretWithATypoInIt");
    assert_says(&home.run(&["token", "ls:a"]).failure(78), &["IGW00103", "LS_APPKEY_A"]);
    assert_says(&home.run(&["token", "ls:b"]).failure(78), &["IGW00105", "LS_APPSECRETKEY_B"]);
    assert!(ls.accepts(&home.wire().token("ls").unwrap().access_token));
}
