//! What counts as a refused token, and as a call that came too fast.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{FakeLs, Home};

#[test]
fn at_ls_the_code_in_the_body_decides_and_the_status_does_not() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let client = home.client();
    let token = client.token("ls").unwrap();
    let body = |code| json!({"rsp_cd": code, "rsp_msg": "IGW00121"}).to_string();
    for status in [200, 401, 403, 500] {
        let judge = |body: &[u8]| client.is_refusal(&token, status, body).unwrap();
        for code in ["IGW00121", "IGW00122", "IGW00123"] {
            assert!(judge(body(code).as_bytes()), "{status} {code}");
        }
        assert!(judge(br#"{"rsp_cd":"\u0049GW00121"}"#), "{status}");
        for code in ["00000", "IGW00201", "IGW00001", ""] {
            assert!(!judge(body(code).as_bytes()), "{status} {code}");
        }
        let long = vec![b'['; 2 << 20];
        for other in [&b""[..], b"<html>IGW00121</html>", b"\xff\xfe", &long[..4000], &long] {
            assert!(!judge(other), "{status}");
        }
    }
    assert_eq!(ls.counts().attempts, 1, "judging reports nothing");
}

#[test]
fn at_an_mcp_server_only_a_401_is_a_refusal() {
    let home = Home::empty();
    let _daemon = home.serve();
    for (status, refused) in [(200, false), (401, true), (403, false), (500, false)] {
        let account = "http://127.0.0.1:1/mcp";
        let request = json!({"v": 1, "op": "judge", "account": account, "status": status});
        assert_eq!(home.wire().ask(&request.to_string()), json!({"ok": true, "refused": refused}));
    }
}

#[test]
fn a_daemon_that_died_during_the_call_is_started_to_judge_it() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let client = home.client();
    let token = client.token("ls").unwrap();
    home.kill_daemon();
    assert!(client.is_refusal(&token, 500, br#"{"rsp_cd":"IGW00121"}"#).unwrap());
    assert_eq!(ls.counts().issuances, 1);
}

#[test]
fn a_call_that_came_too_fast_gets_a_later_turn_unless_it_is_an_order_or_out_of_time() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    home.token();
    let ask = |request: serde_json::Value| home.wire().ask(&request.to_string());
    let body = r#"{"rsp_cd":"IGW00201"}"#;
    let verdict = ask(json!({"v": 1, "op": "judge", "account": "ls", "status": 500, "body": body}));
    assert_eq!(verdict, json!({"ok": true, "refused": false, "too_fast": true}));

    let again = |call: &str, waited_ms: u64| {
        ask(json!({
            "v": 1, "op": "pace", "account": "ls",
            "call": call, "waited_ms": waited_ms, "after_too_fast": true,
        }))
    };
    let began = Instant::now();
    assert_eq!(again("t1102", 0)["ok"], true);
    assert!(began.elapsed() >= Duration::from_secs(1));
    for refused in [again("CSPAT00601", 0), again("t1102", 9500)] {
        assert_eq!(refused["error"]["code"], "rate_limited");
    }
    let calls = home.account().calls.unwrap();
    assert_eq!((calls.granted, calls.too_fast), (1, 3));
}
