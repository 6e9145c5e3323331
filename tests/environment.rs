//! Accounts come from variables, and a mistake in one names it.

use bearerd::sandbox::Keys;

use crate::support::{FakeLs, Home, assert_says};

#[test]
fn each_suffix_makes_an_account_with_its_own_origin_market_and_token() {
    let (ls, other) = (FakeLs::start(), FakeLs::start());
    let mut home = Home::with_keys(&ls);
    home.add_account("_FUTURES", &other, 2);
    home.add_account("_MY_PAPER", &ls, 3);
    home.set("LS_MARKET_MY_PAPER", " Virtual ");

    let plain = home.run(&["token", "ls"]).success();
    let paper = home.run(&["token", "ls:my_paper"]).success();
    assert!(plain != paper && ls.accepts(&plain) && ls.accepts(&paper));
    assert!(other.accepts(&home.run(&["token", "LS:Futures"]).success()));
    let accounts = home.status().accounts.into_iter();
    let labels = accounts.map(|it| format!("{} {}", it.names.join(","), it.market.unwrap()));
    assert_eq!(labels.collect::<Vec<_>>(), ["ls real", "ls:futures real", "ls:my_paper virtual"]);
}

#[test]
fn each_mistake_names_its_variable_and_not_its_value() {
    let ls = FakeLs::start();
    // Not loopback by name, yet it could reach nothing but this test's own issuer.
    let plain_http = ls.origin().replace("127.0.0.1", "0.0.0.0");
    let with_password = ls.origin().replace("//", "//user:password@");
    let mistakes = [
        ("LS_MARKET", "moon"),
        ("LS_BASEURL", "no address"),
        ("LS_BASEURL", &plain_http),
        ("LS_BASEURL", &with_password),
        ("LS_APPKEY", "${MY_APP_KEY}"),
        ("LS_APPSECRETKEY", "${env:MY_SECRET}"),
        ("LS_APPSECRETKEY", "first line\nsecond line"),
        ("LS_APPSECRETKEY", &"long".repeat(2000)),
        ("LS_APPSECRETKEY_LONELY", "aSecretWithoutItsKey"),
    ];
    for (variable, value) in mistakes {
        let mut home = Home::with_keys(&ls);
        home.set(variable, value);
        for command in ["serve", "start", "token"] {
            let said = home.run(&[command]).failure(78);
            assert_says(&said, &[&format!("{variable} is")]);
            assert!(!said.contains(value), "{said}");
        }
        assert!(!home.has_daemon());
    }
    assert_eq!(ls.arrivals(), 0);
}

#[test]
fn a_relative_home_is_refused() {
    let mut home = Home::empty();
    let said = home.set("BEARERD_HOME", "~/bearerd").run(&["serve"]).failure(78);
    assert_says(&said, &["BEARERD_HOME", "absolute"]);
    assert!(home.entries().is_empty());
}

#[test]
fn a_key_without_its_secret_picks_the_account() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let second = home.add_account("_B", &ls, 2);
    let token = home.run(&["token", "ls:b"]).success();
    home.drop_keys().unset("LS_APPKEY_B").unset("LS_APPSECRETKEY_B");

    assert_eq!(home.set("LS_APPKEY", second.app_key).token(), token);
    home.set("LS_APPKEY", Keys::numbered(3).app_key);
    assert_says(&home.run(&["token", "ls"]).failure(78), &["LS_APPSECRETKEY"]);
    assert_eq!(ls.counts().attempts, 1);
}

#[test]
fn a_key_without_its_secret_cannot_issue() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.unset("LS_APPSECRETKEY");
    assert_says(&home.run(&["token"]).failure(78), &["LS_APPSECRETKEY"]);
    assert_eq!(ls.arrivals(), 0);
}
