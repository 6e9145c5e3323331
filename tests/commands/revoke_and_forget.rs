//! `bearerd revoke` and `bearerd forget`.

use bearerd_proto::ErrorCode;

use crate::support::{FakeLs, Home};

#[test]
fn revoke_ends_the_token_at_the_issuer_and_for_the_next_daemon() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let token = home.token();
    home.run(&["revoke", "ls"]).success();
    assert!(!ls.accepts(&token));
    home.run(&["revoke", "ls"]).success();
    assert_eq!((ls.counts().revocations, ls.counts().issuances), (1, 1));
    home.kill_daemon();
    assert!(ls.accepts(&home.token()));
}

#[test]
fn revoke_finds_the_token_that_a_stopped_daemon_left() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let token = home.token();
    home.stop();
    home.run(&["revoke", "ls"]).success();
    assert!(!ls.accepts(&token));
}

#[test]
fn a_failed_revocation_keeps_the_token() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let token = home.token();
    ls.hang_up();
    home.run(&["revoke", "ls"]).failure(75);
    assert_eq!(home.token(), token);
}

#[test]
fn forget_drops_the_keys_the_name_and_the_row_of_one_account() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.add_account("_B", &ls, 2);
    let _daemon = home.serve();
    let [gone, kept] = ["ls", "ls:b"].map(|name| home.wire().token(name).unwrap());
    home.run(&["forget", "ls"]).success();

    for account in ["ls", &gone.id] {
        assert_eq!(home.wire().token(account).unwrap_err().code, ErrorCode::UnknownAccount);
    }
    assert_eq!((home.account().id, home.sealed_tokens().len()), (kept.id.clone(), 1));
    assert!(ls.accepts(&gone.access_token), "forgetting is not revoking");
    home.stop();
    home.drop_keys().run(&["start"]).success();
    assert_eq!(home.account().id, kept.id);
}

#[test]
fn an_unknown_account_is_a_mistake() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let token = home.token();
    for command in ["revoke", "forget"] {
        home.run(&[command, "ls:other"]).failure(78);
    }
    assert_eq!(home.token(), token);
}
