//! Commands given what people really paste, and keys that change between runs.

use crate::support::{FakeLs, Home};

#[test]
fn a_refused_token_is_recognised_in_whatever_printed_it() {
    for printer in [&["headers"][..], &["token", "--json"]] {
        let ls = FakeLs::start();
        let home = Home::with_keys(&ls);
        let printed = format!("\u{feff}{}\r\n", home.run(printer).success());
        assert!(ls.accepts(&home.run_with_input(&["token", "--refused"], &printed).success()));
        assert_eq!(ls.arrivals(), 2);
        let message = home.run_with_input(&["token", "--refused"], r#"{"token":"x"}"#).failure(78);
        assert!(message.contains("the token alone"), "{message}");
    }
}

#[test]
fn revoking_with_another_secret_does_not_claim_that_there_is_no_token() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let token = home.token();
    home.run(&["stop"]).success();
    let message = home.set("LS_APPSECRETKEY", "mistyped").run(&["revoke", "ls"]).failure(78);
    assert!(message.contains("another secret"), "{message}");
    assert!(ls.accepts(&token));
}

#[test]
fn a_corrected_market_label_is_recorded() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    for market in ["real", "virtual"] {
        home.set("LS_MARKET", market).token();
        home.run(&["stop"]).success();
    }
    home.unset("LS_APPKEY").unset("LS_APPSECRETKEY").run(&["start"]).success();
    assert_eq!(home.account().market.as_deref(), Some("virtual"));
    let message = home.run(&["token", "futures"]).failure(78);
    assert!(message.ends_with("a name that it knows: ls\n"), "{message}");
}

#[test]
fn a_comment_after_the_key_is_named_and_not_sent() {
    let ls = FakeLs::start();
    let message =
        Home::with_keys(&ls).set("LS_APPKEY", "PSkey # paper").run(&["token"]).failure(78);
    assert!(message.contains("LS_APPKEY is not a key"), "{message}");
    assert_eq!(ls.arrivals(), 0);
}
