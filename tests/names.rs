//! A name means one account or none: it never drifts from a paper account to a real one.

use bearerd::sandbox::Keys;
use bearerd_proto::{AccountState, ErrorCode};

use crate::support::{FakeLs, Home, assert_says};

#[test]
fn a_caller_without_keys_asks_by_name_by_id_or_for_the_only_account() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let (token, id) = (home.token(), home.account().id);
    home.drop_keys();
    assert_eq!(home.token(), token);
    for account in ["ls", " LS ", &id] {
        assert_eq!(home.run(&["token", account]).success(), token);
    }
    for account in ["ls:other", "ls@0000000000000000"] {
        assert_eq!(home.wire().token(account).unwrap_err().code, ErrorCode::UnknownAccount);
    }
}

#[test]
fn no_account_is_guessed_among_several() {
    let ls = FakeLs::start();
    let mut home = Home::empty();
    home.add_account("_A", &ls, 1);
    home.add_account("_B", &ls, 2);
    let _daemon = home.serve();
    assert_says(&home.run(&["token"]).failure(78), &["ls:a", "ls:b"]);
    assert_eq!(home.wire().ask(r#"{"v":1,"op":"token"}"#)["error"]["code"], "ambiguous_account");
    assert_eq!(ls.arrivals(), 0);
}

#[test]
fn a_name_that_two_accounts_have_had_is_ambiguous_until_one_is_forgotten() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set("LS_MARKET", "virtual").token();
    let paper = home.account().id;
    home.stop();

    home.set("LS_MARKET", "real").add_account("", &ls, 2);
    let real = home.client().token("ls").expect("a caller with the key is never in doubt");
    home.drop_keys();
    assert_says(&home.run(&["token", "ls"]).failure(78), &[&paper, &real.id, "bearerd forget"]);
    assert_eq!(home.wire().token("ls").unwrap_err().code, ErrorCode::AmbiguousAccount);
    let on_record = home.status().accounts.into_iter().find(|account| account.id == paper);
    assert_eq!(on_record.unwrap().state, AccountState::NoKeys);

    home.run(&["forget", &paper]).success();
    assert_eq!(home.run(&["token", "ls"]).success(), real.access_token);
}

#[test]
fn a_key_that_never_worked_does_not_claim_the_name() {
    let ls = FakeLs::start();
    let mut home = Home::empty();
    home.set_account("", &ls, &Keys::numbered(9)).run(&["token"]).failure(78);
    home.stop();
    let token = home.set_account("", &ls, &Keys::default()).token();
    assert_eq!(home.wire().token("ls").unwrap().access_token, token);
}
