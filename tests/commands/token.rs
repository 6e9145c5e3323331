//! `bearerd token` and `bearerd headers`.

use serde_json::json;

use crate::support::{FakeLs, Home, assert_says};

#[test]
fn token_prints_the_token_a_newline_and_nothing_else() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    // Pipes, as in `$(bearerd token)`: a daemon that kept one open would hang this.
    let output = home.command(&["token"]).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    assert!(ls.accepts(str::from_utf8(&output.stdout).unwrap().strip_suffix('\n').unwrap()));
}

#[test]
fn json_is_one_wire_reply() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let output = home.run(&["token", "--json"]);
    let (reply, account) = (output.json(), home.account());
    assert_eq!(output.success().lines().count(), 1);
    assert_eq!((&reply["ok"], &reply["token_type"]), (&json!(true), &json!("Bearer")));
    assert_eq!((&reply["id"], &reply["market"]), (&json!(account.id), &json!("real")));
    assert_eq!(reply["access_token"], home.token());
    assert!(reply["expires_at"].as_i64().unwrap() > home.status().started_at);
}

#[test]
fn a_failure_has_its_exit_code_and_is_on_stdout_only_as_json() {
    let ls = FakeLs::start();
    ls.reply_with(503, &[], "");
    let homes =
        [(Home::with_keys(&ls), 75, "issuer_unavailable"), (Home::empty(), 78, "unknown_account")];
    for (home, exit, code) in homes {
        for command in ["token", "headers"] {
            let output = home.run(&[command]);
            assert_eq!(output.stdout, "");
            assert_says(&output.failure(exit), &["bearerd: "]);
        }
        let output = home.run(&["token", "--json"]);
        assert_eq!((output.code, &output.json()["error"]["code"]), (Some(exit), &json!(code)));
    }
}

#[test]
fn refused_reads_the_token_as_a_shell_would_pass_it() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let mut token = home.token();
    for ending in ["", "\n", "\r\n"] {
        ls.forget_tokens();
        token = home.run_with_input(&["token", "--refused"], &(token + ending)).success();
        assert!(ls.accepts(&token));
    }
}

#[test]
fn refused_with_nothing_to_read_says_so() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    assert_says(&home.run(&["token", "--refused"]).failure(78), &["stdin"]);
    assert_eq!(ls.arrivals(), 0);
}

#[test]
fn headers_prints_one_json_object() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let headers = home.run(&["headers", "ls"]).success();
    assert_eq!(headers, format!(r#"{{"Authorization":"Bearer {}"}}"#, home.token()));
}
