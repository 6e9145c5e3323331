//! Each record serves, with the clock set to when it was written.

use std::fs;

use bearerd::clock::SECOND;
use bearerd::sandbox::Keys;
use bearerd_proto::{AccountState, ErrorCode};
use serde_json::{Value, json};

use super::{DATABASES, ORIGIN};
use crate::support::{Home, Process, WallClock};

/// A minute after the files were written, in Unix seconds.
const NOW: i64 = 1_798_872_130;
const DOCUMENT: &str = include_str!("0.1.0/login.json");

/// A daemon on copies of the files, with its clock set to when nothing was due.
fn opened(database: &[u8], with_keys: bool) -> (Home, Process) {
    let mut home = Home::empty();
    WallClock::install(&mut home).set(NOW * SECOND);
    let file = home.root().join("login.json");
    home.configure(format!("[server.\"{ORIGIN}/filed\"]\nstore = {{ file = {} }}", json!(file)));
    fs::write(file, DOCUMENT).unwrap();
    fs::write(home.paths().token_cache(), include_bytes!("0.1.0/token.db")).unwrap();
    fs::write(home.paths().credentials(), database).unwrap();
    if with_keys {
        let Keys { app_key, secret } = Keys::default();
        home.set("LS_APPKEY", app_key).set("LS_APPSECRETKEY", secret).set("LS_BASEURL", ORIGIN);
    }
    let daemon = home.serve();
    (home, daemon)
}

#[test]
fn the_cache_gives_its_token_its_digests_and_its_limits() {
    let (home, _daemon) = opened(DATABASES[0], true);
    let mut wire = home.wire();
    let token = wire.token("ls").unwrap();
    assert_eq!((&*token.access_token, token.expires_at), ("made-up-ls-token-4", 1_798_927_197));
    let earlier =
        json!({"v": 1, "op": "recognize", "account": "ls", "token": "made-up-ls-token-1"});
    assert!(wire.ask(&earlier.to_string())["until"].as_i64() > Some(NOW));
    // With the three refusals that are stored, one more makes the key contested.
    assert_eq!(wire.refused(&token).unwrap_err().code, ErrorCode::IssuerUnavailable);
    assert_eq!(wire.status().warnings, [""; 0]);
    home.stop();
    let query = r#"SELECT count(*) FROM bearerd_tokens WHERE instr(limits, '"contest":{')"#;
    let cache = home.database(home.paths().token_cache());
    assert_eq!(cache.query_one(query, [], |row| row.get(0)), Ok(1));
}

#[test]
fn the_database_gives_its_names_and_its_slot() {
    DATABASES.into_iter().for_each(assert_names_and_slot);
}

fn assert_names_and_slot(database: &[u8]) {
    let (home, _daemon) = opened(database, false);
    assert_eq!(home.status().warnings, [""; 0]);
    let accounts = home.status().accounts;
    let names: Vec<_> = accounts.iter().map(|account| account.names.join(" ")).collect();
    assert_eq!(names, ["ls".into(), format!("{ORIGIN}/filed"), format!("{ORIGIN}/mcp")]);
    let ls = &accounts[0];
    assert_eq!((&*ls.id, ls.market.as_deref()), ("ls@51800871a77efd31", Some("virtual")));
    assert_eq!(ls.state, AccountState::NoKeys);
    let slot = home.wire().ask(r#"{"v":1,"op":"store_load","name":"notes"}"#);
    assert_eq!(slot["text"], "첫 줄\nsecond line\n");
}

#[test]
fn both_logins_serve_and_could_be_refreshed() {
    DATABASES.into_iter().for_each(assert_both_logins);
}

fn assert_both_logins(database: &[u8]) {
    let (home, _daemon) = opened(database, false);
    for (path, access_token) in [("mcp", "made-up-access-1"), ("filed", "made-up-access-2")] {
        let token = home.wire().token(&format!("{ORIGIN}/{path}")).unwrap();
        assert_eq!(token.access_token, access_token);
        assert!((NOW + 3400..NOW + 3600).contains(&token.expires_at), "{token:?}");
        let login = home.status().accounts.into_iter().find(|login| login.id == token.id).unwrap();
        assert!(login.renews_at.is_some(), "it has no usable refresh token: {login:?}");
    }
    home.stop();
    let kept = fs::read_to_string(home.root().join("login.json")).unwrap();
    let [kept, original] = [&*kept, DOCUMENT].map(serde_json::from_str::<Value>);
    assert_eq!(kept.unwrap(), original.unwrap());
}
