//! Hosts bring their own keys to a daemon that has none.

use bearerd::sandbox::Keys;
use bearerd_proto::{ErrorCode, Token};

use super::{keyless_daemon, only_holder, wait_for_no_holder};
use crate::support::{FakeLs, Home, assert_says};

/// Two hosts fetch a token, each with a key of its own in `LS_APPKEY`.
pub fn real_and_virtual(home: &mut Home, ls: &FakeLs) -> [Token; 2] {
    [("real", 2), ("virtual", 3)].map(|(market, number)| {
        home.set("LS_MARKET", market).add_account("", ls, number);
        let token: Token = serde_json::from_value(home.run(&["token", "--json"]).json()).unwrap();
        assert_eq!(token.market.as_deref(), Some(market));
        token
    })
}

#[test]
fn a_real_and_a_virtual_host_each_get_their_own_token_and_the_name_is_ambiguous() {
    let ls = FakeLs::start();
    let mut home = keyless_daemon(&ls);
    let daemon = home.status().pid;
    let [real, paper] = real_and_virtual(&mut home, &ls);
    assert_ne!(real.access_token, paper.access_token);
    assert!(ls.accepts(&real.access_token) && ls.accepts(&paper.access_token));
    assert_eq!(home.set_account("", &ls, &Keys::numbered(2)).token(), real.access_token);
    assert_eq!((home.status().pid, home.status().holders.len(), ls.arrivals()), (daemon, 2, 2));

    assert_eq!(home.wire().token("ls").unwrap_err().code, ErrorCode::AmbiguousAccount);
    home.drop_keys().unset("LS_MARKET");
    assert_says(&home.run(&["token", "ls"]).failure(78), &[&real.id, &paper.id]);
}

#[test]
fn fifty_clients_with_new_keys_start_one_holder_and_share_one_issuance() {
    let ls = FakeLs::start();
    let home = keyless_daemon(&ls);
    let clients: Vec<_> = (0..50).map(|_| home.spawn(&["token"])).collect();
    for client in clients {
        assert!(ls.accepts(&client.finish().success()));
    }
    let holder = only_holder(&home);
    let locks = std::fs::read_dir(home.paths().folder().join("holders")).unwrap();
    let locks: Vec<_> = locks.map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(locks, [format!("{holder}.lock").as_str()]);
    assert_eq!(ls.arrivals(), 1);
}

#[test]
fn a_holder_revokes() {
    let ls = FakeLs::start();
    let mut home = keyless_daemon(&ls);
    let token = home.token();
    home.drop_keys().run(&["revoke", "ls"]).success();
    assert!(!ls.accepts(&token));
    assert!(ls.accepts(&home.token()));
}

#[test]
fn a_holder_leaves_when_its_last_account_is_forgotten() {
    let ls = FakeLs::start();
    let mut home = keyless_daemon(&ls);
    home.add_account("_FUTURES", &ls, 2);
    let token = home.run(&["token", "ls"]).success();
    let holder = only_holder(&home);
    home.drop_keys().unset("LS_APPKEY_FUTURES").unset("LS_APPSECRETKEY_FUTURES");

    home.run(&["forget", "ls"]).success();
    assert!(ls.accepts(&token) && home.sealed_tokens().is_empty());
    assert!(ls.accepts(&home.run(&["token", "ls:futures"]).success()));
    assert_eq!(only_holder(&home), holder);
    home.run(&["restart"]).success();
    assert_eq!(home.account().names, ["ls:futures"], "the holder has dropped the other secret");

    home.run(&["forget", "ls:futures"]).success();
    wait_for_no_holder(&home);
    assert!(home.status().accounts.is_empty());
}
