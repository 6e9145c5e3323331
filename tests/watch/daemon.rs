//! The `watch` operation, on a bare connection.

use bearerd_proto::{ErrorCode, Request, Token};
use serde_json::json;

use crate::support::{FakeLs, Home, ProtectedServer, Wire};

fn watch(home: &Home, account: &str) -> Wire {
    let mut wire = home.wire();
    wire.send(Request::Watch { account: Some(account.into()) }.encode());
    wire
}

#[track_caller]
fn next(watcher: &mut Wire) -> Token {
    watcher.reply().unwrap()
}

#[track_caller]
fn failure(watcher: &mut Wire) -> ErrorCode {
    watcher.reply::<Token>().unwrap_err().code
}

#[test]
fn every_watcher_learns_of_a_reissue_for_one_fetch_each() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    let mut watchers: Vec<_> = (0..20).map(|_| watch(&home, "ls")).collect();
    let first = watchers.iter_mut().map(next).reduce(|_, token| token).unwrap();
    let second = home.wire().refused(&first).unwrap();
    watchers.iter_mut().for_each(|watcher| assert_eq!(next(watcher), second));
    assert_eq!((ls.counts().attempts, home.account().fetches), (2, 41));
}

#[cfg(target_os = "linux")]
#[test]
fn a_watcher_counts_as_use_until_it_leaves() {
    use bearerd::clock::{HOUR, MINUTE};

    use crate::support::{Timeline, wait_until};

    let time = Timeline::start(FakeLs::with_lifetime(HOUR));
    let mut watcher = watch(&time.home, "ls");
    next(&mut watcher);
    for issuances in 2..=4 {
        time.pass(56 * MINUTE);
        assert!(time.ls.accepts(&next(&mut watcher).access_token));
        assert_eq!(time.ls.counts().issuances, issuances);
    }
    // Only root may list the daemon's descriptors, but each that it has accepted shows its path here.
    let endpoint = time.home.endpoint().display().to_string();
    let connections =
        || std::fs::read_to_string("/proc/net/unix").unwrap().matches(&endpoint).count();
    let before = connections();
    let mut others: Vec<_> = (0..20).map(|_| watch(&time.home, "ls")).collect();
    others.iter_mut().for_each(|other| drop(next(other)));
    drop((watcher, others));
    wait_until("the connections to close", || connections() < before);
    // The token that it had is renewed, and nobody takes the next.
    assert_eq!(time.pass(56 * MINUTE).renews_at, None);
    time.pass(2 * HOUR);
    assert_eq!(time.ls.counts().issuances, 5);
}

#[test]
fn a_passing_failure_is_a_line_and_watchers_share_the_retry() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    ls.reply_with(503, &[("retry-after", "2")], "");
    let mut watchers: Vec<_> = (0..5).map(|_| watch(&home, "ls")).collect();
    assert_eq!(failure(&mut watchers[0]), ErrorCode::IssuerUnavailable);
    ls.heal();
    for watcher in &mut watchers {
        let token = (0..4).find_map(|_| watcher.reply::<Token>().ok()).unwrap();
        assert!(ls.accepts(&token.access_token));
    }
    assert!(ls.arrivals() <= 3 && ls.counts().issuances == 1);
}

#[test]
fn a_watcher_that_waits_out_a_failure_still_hears_that_the_account_is_gone() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let first = home.client().token("ls").unwrap();
    let mut watcher = watch(&home, "ls");
    next(&mut watcher);
    ls.reply_with(503, &[("retry-after", "300")], "");
    home.wire().refused(&first).unwrap_err();
    assert_eq!(failure(&mut watcher), ErrorCode::IssuerUnavailable);
    home.run(&["forget", "ls"]).success();
    assert_eq!(failure(&mut watcher), ErrorCode::Busy);
    assert_eq!(watcher.line(), None);
}

#[test]
fn a_lasting_failure_or_another_request_ends_it() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    let mut unknown = watch(&home, "ls:other");
    assert_eq!((failure(&mut unknown), unknown.line()), (ErrorCode::UnknownAccount, None));

    let (mut talker, mut watcher) = (watch(&home, "ls"), watch(&home, "ls"));
    assert_eq!(next(&mut talker), next(&mut watcher));
    talker.send(Request::Status.encode());
    assert_eq!(talker.line(), None);

    ls.reply_with(403, &[], r#"{"error_code":"IGW00105"}"#);
    let token = home.wire().token("ls").unwrap();
    home.wire().refused(&token).unwrap_err();
    assert_eq!((failure(&mut watcher), watcher.line()), (ErrorCode::BadCredentials, None));
    assert_eq!(ls.arrivals(), 2);
}

#[test]
fn a_watcher_learns_of_a_logins_refresh() {
    let (server, home) = (ProtectedServer::start(), Home::empty());
    let (url, _daemon) = (server.url(), home.serve());
    assert_eq!(failure(&mut watch(&home, &url)), ErrorCode::LoginRequired);

    let ask = |request: serde_json::Value| home.wire().ask(&request.to_string());
    let step =
        ask(json!({"v": 1, "op": "login", "account": url, "by_user": true, "no_browser": true}));
    let page = url::Url::parse(step["url"].as_str().unwrap_or_else(|| panic!("{step}"))).unwrap();
    let query: std::collections::HashMap<_, _> = page.query_pairs().collect();
    let back = format!("{}?code=code&state={}", query["redirect_uri"], query["state"]);
    ask(json!({"v": 1, "op": "redirect", "account": url, "url": back}));
    assert_eq!(ask(json!({"v": 1, "op": "await_login", "account": url})), json!({"ok": true}));

    let mut watcher = watch(&home, &url);
    let first = next(&mut watcher);
    home.wire().refused(&first).unwrap();
    assert_eq!([first.access_token, next(&mut watcher).access_token], ["access-1", "access-2"]);
}
