//! The keys or the token that a request brings pick its account, also among those that only the
//! daemon has keys for.

use bearerd::sandbox::{Keys, TOKEN_PATH};
use serde_json::json;

use super::server::{DEAD_TOKEN, FINE, ORDER, Server};
use super::tunnel::LS;
use crate::support::{Broker, FakeBroker, FakeLs, Home, assert_says, wait_until};

fn form(keys: &Keys) -> String {
    format!("grant_type=client_credentials&appkey={}&appsecretkey={}", keys.app_key, keys.secret)
}

/// Gives the daemon the keys in `home`'s environment, and takes them out of it.
fn leave_keys_to_the_daemon(home: &mut Home) {
    home.run(&["start"]).success();
    home.drop_keys().unset("LS_BASEURL").unset("LS_MARKET");
    home.unset("LS_APPKEY_B").unset("LS_APPSECRETKEY_B").unset("LS_BASEURL_B").unset("LS_MARKET_B");
}

#[test]
fn two_accounts_share_a_base_url_and_the_proxy() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.add_account("_B", &ls, 2);
    let server = Server::start(&home, &[]);
    assert_eq!(server.variables["LS_BASEURL"], server.variables["LS_BASEURL_B"]);
    let [key, secret] = ["LS_APPKEY_B", "LS_APPSECRETKEY_B"].map(|name| &server.variables[name]);
    let second = server.tunnel_token(&format!("appkey={key}&appsecretkey={secret}"));
    assert_eq!(second, home.run(&["token", "ls:b"]).success());
    let first = server.token();

    // Only the account whose token has died may get a new one.
    ls.issue_to_rival(&Keys::numbered(2));
    assert_eq!([server.call(ORDER, &second), server.tunnel_call(ORDER, &first)], [FINE; 2]);
    assert_eq!(home.run(&["token", "ls"]).success(), first);
    assert_ne!(home.run(&["token", "ls:b"]).success(), second);
    assert_eq!(server.tunnel_call("t1102", "of-either"), DEAD_TOKEN);
}

#[test]
fn a_program_with_the_real_keys_needs_none_in_the_environment_once_the_daemon_has_them() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    leave_keys_to_the_daemon(&mut home);
    let server = Server::start(&home, &[]);
    assert!(!server.variables.contains_key("LS_APPKEY"), "a .env would not override it");
    let token = server.tunnel_token(&form(&Keys::default()));
    assert_eq!((&*server.tunnel_call(ORDER, &token), home.token()), (FINE, token));
    assert_eq!(ls.counts().attempts, 1);
}

#[test]
fn keys_that_the_daemon_lacks_are_refused_unsent_until_it_is_given_them() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let (server, other) = (Server::start(&home, &[]), Keys::numbered(2));
    ls.register(&other);
    for keys in [&other, &Keys { secret: other.secret.clone(), ..Keys::default() }] {
        assert_eq!(server.tunnel_post(LS, TOKEN_PATH, "", &form(keys)).status, 403);
    }
    wait_until("the advice", || server.run.stderr().contains("`bearerd start`"));
    assert_eq!((ls.arrivals(), home.status().accounts.len()), (0, 1));

    let narrowed = Server::start(&home, &["--account", "ls"]);
    home.set_account("_B", &ls, &other).run(&["start"]).success();
    let token = server.tunnel_token(&form(&other));
    assert_eq!(token, home.run(&["token", "ls:b"]).success());
    assert_eq!(narrowed.tunnel_post(LS, TOKEN_PATH, "", &form(&other)).status, 403);
    assert_eq!(narrowed.tunnel_call("t1102", &token), DEAD_TOKEN);
}

#[test]
fn an_account_that_is_named_gets_stand_ins_with_no_keys_in_the_environment() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set("LS_MARKET", "real");
    leave_keys_to_the_daemon(&mut home);
    let server = Server::start(&home, &["--account", "ls"]);
    assert_eq!(server.call(ORDER, &server.token()), FINE);

    home.set("LS_MARKET", "virtual");
    assert_says(&home.run(&["run", "--account", "ls", "--", "true"]).failure(78), &["LS_MARKET"]);
    assert_says(&home.run(&["run", "--", "true"]).failure(78), &["no keys", "bearerd start"]);
}

#[test]
fn a_token_that_was_cached_before_the_program_was_wrapped_is_replaced() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let (cached, other) = (ls.issue_to_rival(&Keys::default()), Keys::numbered(2));
    let server = Server::start(&home, &[]);
    assert_eq!([server.tunnel_call(ORDER, &cached), server.tunnel_call(ORDER, "old")], [FINE; 2]);
    assert_eq!(server.call("t1102", &cached), DEAD_TOKEN, "the base URL is open to other users");

    // LS's token names its key, which here is that of an account that the daemon does not have.
    ls.register(&other);
    let of_another = ls.issue_to_rival(&other);
    assert_eq!(server.tunnel_call("t1102", &of_another), DEAD_TOKEN);

    leave_keys_to_the_daemon(&mut home);
    let keyless = Server::start(&home, &[]);
    assert_eq!(keyless.tunnel_call("t1102", &cached), FINE);
    assert_eq!(keyless.tunnel_call(ORDER, &cached), DEAD_TOKEN, "its file may have other keys now");
    assert_eq!(keyless.tunnel_call(ORDER, &home.token()), FINE);
    assert_eq!(ls.counts().attempts, 1);
}

#[test]
fn no_order_goes_to_an_account_that_is_only_a_guess() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    leave_keys_to_the_daemon(&mut home);
    let server = Server::start(&home, &[]);
    assert_eq!(server.tunnel_call("t1102", "old"), FINE);
    assert_eq!(server.tunnel_call(ORDER, "old"), DEAD_TOKEN);
    wait_until("the cause", || server.run.stderr().contains("another account's"));
    let token = server.tunnel_token(&form(&Keys::default()));
    assert_eq!(server.tunnel_call(ORDER, "of-a-second-account"), DEAD_TOKEN);
    assert_eq!((&*server.tunnel_call(ORDER, &token), ls.counts().orders), (FINE, 1));
}

#[test]
fn a_program_whose_login_was_refused_does_not_trade_on_the_environments_account() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let server = Server::start(&home, &[]);
    assert_eq!(["None", "", "undefined"].map(|it| server.tunnel_call(ORDER, it)), [DEAD_TOKEN; 3]);
    assert_eq!(server.tunnel_post(LS, TOKEN_PATH, "", &form(&Keys::numbered(2))).status, 403);
    assert_eq!([ORDER, "t1102"].map(|tr| server.tunnel_call(tr, "cached")), [DEAD_TOKEN; 2]);
    assert_eq!(ls.arrivals(), 0);
}

#[test]
fn a_run_for_paper_or_a_sandbox_never_reaches_the_daemons_real_account() {
    for is_sandbox in [true, false] {
        let (real, sandbox) = (FakeLs::start(), FakeLs::start());
        let mut home = Home::with_keys(&real);
        let cached = home.set("LS_MARKET", "real").token();
        home.add_account("", if is_sandbox { &sandbox } else { &real }, 2);
        let server =
            Server::start(home.set("LS_MARKET", if is_sandbox { "real" } else { "paper" }), &[]);
        assert_eq!(server.tunnel_call(ORDER, &cached), DEAD_TOKEN);
        assert_eq!(server.tunnel_post(LS, TOKEN_PATH, "", &form(&Keys::default())).status, 403);
        assert_eq!(real.arrivals(), 1);
    }
}

#[test]
fn one_key_at_two_origins_is_refused_until_a_base_url_picks_one() {
    let (first, second) = (FakeLs::start(), FakeLs::start());
    let mut home = Home::with_keys(&first);
    leave_keys_to_the_daemon(home.set_account("_B", &second, &Keys::default()));
    let server = Server::start(&home, &[]);
    for _ in 0..2 {
        server.tunnel_post(LS, TOKEN_PATH, "", &form(&Keys::default())).assert_unsent("both");
    }
    let server = Server::start(home.set("LS_BASEURL", second.origin()), &[]);
    assert!(second.accepts(&server.tunnel_token(&form(&Keys::default()))));
    assert_eq!(first.arrivals(), 0);
}

#[test]
fn at_kis_a_program_with_the_real_keys_sends_them_itself_and_only_to_their_market() {
    let server = FakeLs::start();
    let kis = FakeBroker::on(&server, Broker::KIS);
    let mut home = kis.home();
    home.run(&["start"]).success();
    for name in ["KIS_APP_KEY", "KIS_APP_SECRET", "KIS_BASE_URL", "KIS_MARKET"] {
        home.unset(name);
    }
    let (program, secret) = (Server::start(&home, &[]), FakeBroker::secret());
    let call = |origin, secret: &str| {
        let keys = format!("appkey: {}\r\nappsecret: {secret}\r\n", FakeBroker::KEY);
        let headers = format!("authorization: Bearer old\r\ntr_id: FHKST01010100\r\n{keys}");
        program.tunnel_post(origin, "/uapi/quote", &headers, "").json()["rt_cd"].clone()
    };
    let real = "openapi.koreainvestment.com:9443";
    assert_eq!(call(real, &secret), "0");
    assert_eq!(call(real, "wrong"), "1");
    assert_eq!(call("openapivts.koreainvestment.com:29443", &secret), "1");
    assert_eq!(kis.ledger().attempts, 1);
    assert_eq!(kis.ledger().quotes, 1);

    let body = json!({ "grant_type": "client_credentials", "appkey": FakeBroker::KEY, "secretkey": secret });
    let reply = program.tunnel_post(real, "/oauth2/Approval", "", &body.to_string());
    assert_eq!(reply.json()["approval_key"], "approval-of-the-fake");
}

#[test]
fn a_suffixed_account_reaches_a_program_that_reads_the_plain_accounts_variables() {
    let (real, paper) = (FakeLs::start(), FakeLs::start());
    let mut home = Home::empty();
    let of_real = Keys { app_key: "the-real-key".into(), secret: "the-real-secret".into() };
    home.set_account("", &real, &of_real).set_account("_PAPER", &paper, &Keys::default());
    let flags = [
        "--account=ls:paper",
        "--key-var=LS_APPKEY",
        "--secret-var=LS_APPSECRETKEY",
        "--url-var=LS_BASEURL",
    ];
    let server = Server::start(&home, &flags);
    assert!(server.variables.values().all(|value| !value.contains("the-real-")));
    server.token();
    assert_eq!((real.arrivals(), paper.arrivals()), (0, 1));
}
