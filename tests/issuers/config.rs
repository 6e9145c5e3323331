//! `[issuer.NAME]`, `[limits.NAME]` and `[reads]` entries, and the mistakes in them.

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

/// What `doctor` says of the file.
fn report(settings: &str) -> String {
    let home = Home::empty();
    home.configure(format!("{ENTRY}{settings}\n"));
    home.run(&["doctor"]).stdout
}

#[test]
fn a_read_that_cannot_be_added_is_reported_with_its_own_line() {
    let (order, form) = ("is an order", "\"METHOD /path CODE\", where CODE is the call's `tr_cd`");
    for (issuer, read, cause) in [
        ("ls", "POST /stock/order CSPAT00601", order),
        ("ls", "POST /stock/market-data cspat00601", order),
        ("ls", "POST /stock/hush CZZZT99999", order),
        ("ls", "POST /Stock/Order/ t9999", order),
        ("ls", "CSPAT00601", order),
        ("kis", "GET /hush HUSH0000U", order),
        ("dbsec", "GET /api/v1/trading/hush/order-new", order),
        ("nh", "POST /krstock/order/v1/cashbuy/", order),
        ("toss", "POST /api/v1/orders", order),
        ("dbsec", "POST /api/v1/websocket/disconnectSession", "changes something"),
        ("nh", "GET /websocket/close/session", "changes something"),
        ("ls", "t9999", form),
        ("ls", "POST /stock/hush", form),
        ("ls", "POST /stock/hush t9998,t9999", form),
        ("ls", "", form),
        ("nh", "POST /hush hush", "nothing after it"),
        ("acme", "post /hush", "in capitals"),
        ("acme", "DELETE /hush", "GET, HEAD or POST"),
        ("acme", "POST https://hush.invalid/a", "no host"),
        ("acme", "POST /a?key=hush", "not a plain path"),
        ("acme", "POST /a/../hush", "not a plain path"),
        ("acme", "POST /hush*", "one whole segment"),
        ("dbsec", "POST /api/v1/trading/kr-stock/*", "write each path out"),
    ] {
        let report = report(&format!("[reads]\n{issuer} = [\n  '{read}',\n]"));
        assert_says(&report, &["config.toml, line 5: ", cause]);
        assert!(!report.to_lowercase().contains("hush"), "{report}");
    }
    for (lines, cause) in [
        ("ls = 'POST /a t9999'", "a list"),
        ("'ls:futures' = []", "no issuer has this name"),
        ("ls = [POST /a t9999]", ""),
    ] {
        assert_says(&report(&format!("[reads]\n{lines}")), &["config.toml, line 4: ", cause]);
    }
}

#[test]
fn reads_are_taken_as_people_write_them() {
    let report = report(
        "[reads]\nLS = [' POST  /stock/etc\tt9999 ', 'POST /futureoption/order CFOBQ10800']\n\
         acme = ['POST /v1/indexes/*/search/']\ntoss = ['GET /api/v1/stocks/*/news']\nnh = []",
    );
    assert!(!report.contains("config.toml, line"), "{report}");
}

#[test]
fn a_mistake_in_reads_stops_neither_a_token_nor_a_run() {
    for lines in ["ls = ['CSPAT00601']", "ls = ['unclosed", "lss = []"] {
        let ls = FakeLs::start();
        let home = Home::with_keys(&ls);
        home.configure(format!("[reads]\n{lines}\n"));
        assert!(ls.accepts(&home.token()));
        home.run(&["run", "--", crate::support::BEARERD, "--version"]).success();
        assert_says(&home.status().warnings.concat(), &["config.toml, line 2: "]);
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
