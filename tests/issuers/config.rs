//! `[issuer.NAME]` and `[limits.NAME]` entries, and the mistakes in them.

use super::scene;
use crate::support::{Broker, FakeBroker, FakeLs, Home, assert_says};

const ENTRY: &str = "[issuer.acme]\ntoken_url = 'http://127.0.0.1:9/token'\n";

#[test]
fn a_mistake_is_reported_with_its_line_and_without_its_value() {
    for (lines, line, cause) in [
        ("client_secret_variable = 'hush'", 3, "not its value"),
        ("client_id_variable = '$HUSH'", 3, "no `$`"),
        ("client_id_variable = 'ACME_CLIENT_SECRET'", 1, "share a variable"),
        ("client_secret = 'hush'", 3, "client_secret_variable"),
        ("client_authentication = 'hush'", 3, "client_secret_post"),
        ("revocation_url = 'http://hush.invalid'", 3, "https"),
        ("[issuer.other]", 3, "token_url"),
        ("[issuer.KIS]\ntoken_url = 'http://127.0.0.1:9'", 3, "built in"),
        ("[issuer.Acme]\ntoken_url = 'http://127.0.0.1:9'", 3, "another case"),
        ("[limits.hush]\ndefault = 1", 3, "ls, kis, kiwoom, dbsec, toss, nh, acme"),
        ("[limits.kis]\ndefault = 5\nHUSH01010100 = 1", 5, "set `default`"),
        ("[limits.toss]\nORDER = 1\nhush = 1", 5, "order, conditional_order, market_data"),
        ("[limits.dbsec]\n'/api/v1/hush' = 1", 4, "\"/api/v1/trading/kr-stock/order\""),
        ("[limits.dbsec]\nHUSH00600 = 1", 4, "`default`, for all calls together"),
        ("[limits.ls]\n'/stock/hush' = 1", 4, "by its code"),
        ("[limits.ls]\nt1102 = 'hush'", 4, "a number"),
        ("[limits.ls]\nt1102 = 0", 4, "0.001"),
        ("[limits.ls]\nt1102 = 1\nT1102 = 2", 5, "another case"),
    ] {
        let home = Home::empty();
        home.configure(format!("{ENTRY}{lines}\n"));
        let message = home.run(&["token", "acme"]).failure(78);
        assert_says(&message, &[&format!("config.toml, line {line}: "), cause]);
        assert!(!message.to_lowercase().contains("hush"), "{message}");
    }
}

#[test]
fn a_mistake_is_mentioned_and_stops_no_built_in_issuer() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    home.configure("\n[limits.lss]\nt1102 = 1");
    let mistake = ["config.toml, line 2: no issuer has this name"];
    let daemon = home.serve();
    assert_says(&daemon.stderr(), &mistake);
    let started = home.run(&["start"]);
    assert_says(&started.stderr, &mistake);
    started.success();
    let doctor = home.run(&["doctor"]);
    assert_says(&doctor.stdout, &mistake);
    doctor.failure(78);
    assert!(ls.accepts(&home.client().pace("ls", "t1102").unwrap().access_token));
    assert_says(&home.status().warnings.concat(), &mistake);
}

#[test]
fn one_variable_may_begin_another_and_a_corrected_method_works_at_once() {
    let (server, toss, _) = scene(Broker::TOSS);
    let mut home = Home::empty();
    home.set("ACME_ID", FakeBroker::KEY).set("ACME", FakeBroker::secret());
    home.set("ACME_MARKET", "paper");
    let entry = format!(
        "[issuer.acme]\ntoken_url = '{}/oauth2/token'\n\
         client_id_variable = 'ACME_ID'\nclient_secret_variable = 'ACME'\n",
        server.origin()
    );
    home.configure(&entry);
    assert_says(&home.run(&["token"]).failure(78), &["invalid_client", "ACME_ID and ACME"]);
    home.configure(entry + "client_authentication = 'client_secret_post'");
    assert!(toss.accepts(&home.token()));
}
