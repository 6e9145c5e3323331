//! A name means one account or none: it never drifts from a paper account to a real one.

use bearerd::sandbox::Keys;
use bearerd_proto::{AccountState, ErrorCode};

use crate::support::{Broker, FakeBroker, FakeLs, Home, assert_says};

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
    home.drop_keys().unset("LS_MARKET");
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

/// Every command that takes an account fails, and names `variable`.
#[track_caller]
fn assert_ruled_out(home: &Home, name: &str, id: &str, variable: &str) {
    let commands = [&["token"][..], &["token", "--watch"], &["headers"], &["revoke"], &["forget"]];
    let named =
        commands.iter().flat_map(|command| [name, id].map(|it| [command, &[it][..]].concat()));
    for command in named.chain([vec!["token"], vec!["headers"]]) {
        assert_says(&home.run(&command).failure(78), &[variable]);
    }
    for account in [name, id] {
        assert_says(&home.client().token(account).unwrap_err().message, &[variable]);
        assert_says(&home.client().pace(account, "").unwrap_err().message, &[variable]);
    }
}

#[test]
fn a_set_market_or_base_url_binds_a_caller_without_keys_at_every_issuer() {
    let elsewhere = FakeLs::start();
    for broker in Broker::ALL {
        let server = FakeLs::start();
        let fake = FakeBroker::on(&server, broker);
        let mut home = fake.home();
        let (token, account) = (home.token(), home.account());
        for end in ["APP_KEY", "APP_SECRET", "CLIENT_ID", "CLIENT_SECRET"] {
            home.unset(&fake.broker.variable(end));
        }
        let [market, url] = ["MARKET", "BASE_URL"].map(|end| fake.broker.variable(end));
        assert_ruled_out(home.set(&market, "Paper"), &account.names[0], &account.id, &market);
        home.set(&market, "live").set(&url, elsewhere.origin());
        assert_ruled_out(&home, &account.names[0], &account.id, &url);
        assert_eq!(home.set(&url, format!("{}/a/path", server.origin())).token(), token);
        assert_eq!((server.arrivals(), elsewhere.arrivals()), (1, 0));
    }
}

#[test]
fn an_issuer_of_config_toml_is_bound_and_its_variables_are_listed() {
    let server = FakeLs::start();
    server.reply_with(200, &[], r#"{"access_token":"a-token","token_type":"Bearer"}"#);
    let mut home = Home::empty();
    let origin = server.origin();
    home.configure(format!("[issuer.acme]\ntoken_url = '{origin}'\nclient_id_variable = 'MY_ID'"));
    home.set("MY_ID", "a-client").set("ACME_CLIENT_SECRET", "its-own-secret").token();
    let reply = home.unset("MY_ID").unset("ACME_CLIENT_SECRET").run(&["token", "--json", "acme"]);
    let variables = reply.json()["variables"].to_string();
    assert_says(&variables, &["MY_ID", "ACME_CLIENT_SECRET", "ACME_MARKET", "ACME_BASE_URL"]);
    let id = home.account().id;
    assert_ruled_out(home.set("ACME_MARKET", "paper"), "acme", &id, "ACME_MARKET");
}

#[test]
fn a_mismatch_is_found_before_anything_is_issued() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.run(&["start"]).success();
    let id = home.account().id;
    home.unset("LS_APPSECRETKEY").set("LS_MARKET", "virtual");
    assert_ruled_out(&home, "ls", &id, "LS_MARKET");
    assert_ruled_out(home.drop_keys(), "ls", &id, "LS_MARKET");
    assert_ruled_out(home.set("LS_MARKET", "moon"), "ls", &id, "LS_MARKET is not a market");
    assert_eq!(ls.arrivals(), 0);
}

#[test]
fn a_suffixed_account_is_bound_by_its_own_market_and_by_the_plain_base_url() {
    let (ls, elsewhere) = (FakeLs::start(), FakeLs::start());
    let mut home = Home::empty();
    home.add_account("_B", &ls, 2);
    let (token, id) = (home.token(), home.account().id);
    home.unset("LS_APPKEY_B").unset("LS_APPSECRETKEY_B").unset("LS_BASEURL_B");
    assert_ruled_out(home.set("LS_MARKET_B", "virtual"), "ls:b", &id, "LS_MARKET_B");
    home.unset("LS_MARKET_B").set("LS_BASEURL", elsewhere.origin());
    assert_ruled_out(&home, "ls:b", &id, "LS_BASEURL");

    home.unset("LS_BASEURL").set("LS_MARKET", "virtual");
    assert_eq!(home.run(&["token", "ls:b"]).success(), token);
    for command in [&["token"][..], &["token", &id]] {
        assert_says(&home.run(command).failure(78), &["LS_MARKET"]);
    }
}

#[test]
fn the_market_picks_between_a_real_and_a_paper_account_of_one_name() {
    let ls = FakeLs::start();
    let mut home = Home::empty();
    let tokens = [("real", 1), ("virtual", 2)].map(|(market, number)| {
        home.set("LS_MARKET", market).add_account("", &ls, number);
        (market, home.token())
    });
    home.drop_keys();
    for (market, token) in tokens {
        assert_eq!(home.set("LS_MARKET", market).token(), token);
        assert_eq!(home.client().token("ls").unwrap().access_token, token);
    }
    home.run(&["forget", "ls"]).success();
    assert_eq!(home.account().market.as_deref(), Some("real"));
}

#[test]
fn ruling_out_one_account_does_not_pick_one_of_another_name() {
    let ls = FakeLs::start();
    let mut home = Home::empty();
    for (suffix, number) in [("_A", 1), ("_B", 2)] {
        home.add_account(suffix, &ls, number);
        home.run(&["start"]).success();
        for name in ["LS_APPKEY", "LS_APPSECRETKEY", "LS_BASEURL"] {
            home.unset(&format!("{name}{suffix}"));
        }
    }
    home.set("LS_BASEURL", ls.origin());
    assert_says(&home.set("LS_MARKET_A", "virtual").run(&["token"]).failure(78), &["LS_MARKET_A"]);
}

#[cfg(unix)]
#[test]
fn under_run_the_gateway_stands_for_the_origin_and_the_market_still_binds() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let token = home.token();
    let wrapped = |changes: &[&str]| {
        home.run(&[&["run", "env"], changes, &[crate::support::BEARERD, "token", "ls"]].concat())
    };
    assert_eq!(wrapped(&[]).success(), token);
    assert_eq!(wrapped(&["LS_APPKEY=", "LS_APPSECRETKEY="]).success(), token);
    assert_says(&wrapped(&["LS_MARKET=virtual"]).failure(78), &["LS_MARKET"]);
    let elsewhere = format!("LS_BASEURL={}", ls.origin().replace("127.0.0.1", "localhost"));
    assert_says(&wrapped(&[&elsewhere]).failure(78), &["LS_BASEURL"]);
}
