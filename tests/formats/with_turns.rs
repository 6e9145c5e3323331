//! The files of one daemon that paced calls, with the clock set to when they were written.

use std::fs;

use bearerd::clock::SECOND;
use bearerd::sandbox::Keys;
use serde_json::{Value, json};

use super::ORIGIN;
use crate::support::{Home, Process, WallClock, assert_says};

/// Five seconds after the turn, in Unix seconds.
const NOW: i64 = 1_798_912_590;
const SERVER: &str = "http://127.0.0.1:2";

fn opened() -> (Home, Process) {
    let mut home = Home::empty();
    WallClock::install(&mut home).set(NOW * SECOND);
    let folder = home.paths().folder().to_owned();
    let config = include_str!("with-turns/config.toml");
    home.configure(config.replace("/tmp/example", folder.to_str().unwrap()));
    for (name, bytes) in [
        ("credentials.db", &include_bytes!("with-turns/credentials.db")[..]),
        ("login.json", include_bytes!("with-turns/login.json")),
        ("token.db", include_bytes!("with-turns/token.db")),
        ("turns", include_bytes!("with-turns/turns")),
    ] {
        fs::write(folder.join(name), bytes).unwrap();
    }
    let Keys { app_key, secret } = Keys::default();
    home.set("LS_APPKEY", app_key).set("LS_APPSECRETKEY", secret).set("LS_BASEURL", ORIGIN);
    let daemon = home.serve();
    (home, daemon)
}

#[test]
fn each_token_and_the_slot_are_served() {
    let (home, _daemon) = opened();
    let mut wire = home.wire();
    let token = wire.token("ls").unwrap();
    assert!(token.access_token.ends_with("EPNl_3A") && token.expires_at == 1_798_927_197);
    for (path, token) in
        [("mcp", "made-up-access-1"), ("filed", "made-up-access-2"), ("pasted", "a-pasted-token")]
    {
        assert_eq!(wire.token(&format!("{SERVER}/{path}")).unwrap().access_token, token);
    }
    assert_eq!(home.run(&["store", "load", "notes"]).success(), "첫 줄\nsecond line");
}

#[test]
fn the_turn_still_counts() {
    let (home, _daemon) = opened();
    let pace = |call: &str| -> Value {
        home.wire().ask(&json!({ "v": 1, "op": "pace", "account": "ls", "call": call }).to_string())
    };
    assert_eq!(pace("CSPAT00601")["error"]["over_budget"], true);
    assert_eq!(pace("CSPAT00801")["ok"], true);
}

#[test]
fn no_setting_is_a_mistake() {
    let (home, _daemon) = opened();
    assert_eq!(home.status().warnings, [""; 0]);
    let entries = home.run(&["setup", "cursor"]).success();
    assert_says(
        &entries,
        &["client.invalid", "machine.invalid", "document.invalid", "plain.invalid"],
    );
}
