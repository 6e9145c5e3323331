//! `bearerd status`.

use bearerd::sandbox::Keys;
use bearerd_proto::{Status, decode_reply};

use crate::support::{FakeLs, Home, assert_says};

#[test]
fn with_no_daemon_it_fails_and_starts_nothing() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    assert_says(&home.run(&["status"]).failure(69), &["no daemon", "bearerd start"]);
    let output = home.run(&["status", "--json"]);
    assert_eq!(output.json()["error"]["code"], "no_daemon");
    output.failure(69);
    assert!(home.entries().is_empty());
}

#[test]
fn it_issues_nothing() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let _daemon = home.serve();
    assert_says(&home.run(&["status"]).success(), &["idle"]);
    assert_eq!(home.run(&["status", "--json"]).json()["accounts"][0]["state"], "idle");
    assert_eq!(ls.arrivals(), 0);
}

#[test]
fn the_table_has_a_row_for_each_account_and_the_remedy_for_an_error() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set_account("_BAD", &ls, &Keys::numbered(2)).set("LS_MARKET_BAD", "virtual");
    let token = home.run(&["token", "ls"]).success();
    home.run(&["token", "ls:bad"]).failure(78);

    let table = home.run(&["status"]).success();
    let row = |key| table.lines().find(|line| line.contains(key)).expect(&table);
    assert_says(row("****0001"), &["ls", "real", "ready"]);
    assert_says(row("****0002"), &["ls:bad", "virtual", "refused"]);
    assert_says(&table, &["IGW00103", "check LS_APPKEY_BAD"]);
    assert!(!table.contains(&token) && !table.contains(&Keys::default().app_key));
}

#[test]
fn json_counts_issuances_against_fetches_and_tells_the_next_renewal() {
    let ls = FakeLs::with_lifetime(bearerd::clock::HOUR);
    let home = Home::with_keys(&ls);
    let daemon = home.serve();
    for _ in 0..3 {
        home.token();
    }
    let status: Status =
        decode_reply(home.run(&["status", "--json"]).success().as_bytes()).unwrap();
    assert_eq!((status.pid, &*status.version), (daemon.pid(), env!("CARGO_PKG_VERSION")));
    let account = &status.accounts[0];
    assert_eq!((account.issuances, account.fetches, &*account.origin), (1, 3, ls.origin()));
    let lead = account.expires_at.unwrap() - account.renews_at.unwrap();
    assert!((299..=301).contains(&lead), "{account:?}");
}
