//! `bearerd sandbox` has LS's habits, and says how to reach it.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use bearerd::clock::{HOUR, MINUTE};
use bearerd::sandbox::Keys;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite;

use crate::support::{FakeLs, Home, PATIENCE, Process};

const FORM: &str = "content-type: application/x-www-form-urlencoded\r\n";

struct Reply {
    status: u16,
    head: String,
    body: Value,
}

fn http(origin: &str, request: &str, headers: &str, body: &str) -> Reply {
    let mut stream = TcpStream::connect(origin.strip_prefix("http://").unwrap()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let framing = format!("connection: close\r\ncontent-length: {}", body.len());
    write!(stream, "{request} HTTP/1.1\r\n{headers}{framing}\r\n\r\n{body}").unwrap();
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    Reply { status, head: head.to_owned(), body: serde_json::from_str(body).unwrap() }
}

fn fields(Keys { app_key, secret }: &Keys) -> String {
    format!("grant_type=client_credentials&scope=oob&appkey={app_key}&appsecretkey={secret}")
}

fn issue(origin: &str, keys: &Keys) -> Reply {
    http(origin, "POST /oauth2/token", FORM, &fields(keys))
}

fn quote(origin: &str, issued: &Reply) -> Reply {
    let token = issued.body["access_token"].as_str().unwrap();
    let headers = format!("authorization: Bearer {token}\r\ntr_cd: t1102\r\n");
    http(origin, "POST /stock/market-data", &headers, r#"{"t1102InBlock":{"shcode":"005930"}}"#)
}

#[track_caller]
fn assert_dead(reply: &Reply, code: &str) {
    assert_eq!((reply.status, &reply.body["rsp_cd"]), (500, &json!(code)));
}

/// The running command, and the variables that it printed.
fn start(home: &Home, options: &[&str]) -> (Process, HashMap<String, String>) {
    let mut sandbox = Process::spawn(home.command(&["sandbox"]).args(options));
    sandbox.wait_for_message("listening");
    let variable = |line: &str| {
        let (name, value) = line.strip_prefix("export ").unwrap().split_once('=').unwrap();
        (name.to_owned(), value.to_owned())
    };
    let variables = sandbox.stdout().lines().map(variable).collect();
    (sandbox, variables)
}

#[test]
fn the_printed_variables_get_a_token_and_a_quote() {
    let home = Home::empty();
    let (_sandbox, variables) = start(&home, &["--lifetime", "600"]);
    let origin = &variables["LS_BASEURL"];
    let keys = Keys::default();
    assert_eq!(variables["LS_APPKEY"], keys.app_key);
    assert_eq!(variables["LS_APPSECRETKEY"], keys.secret);
    assert_eq!((variables["LS_MARKET"].as_str(), variables.len()), ("virtual", 4));

    let issued = issue(origin, &keys);
    assert_eq!(issued.body["expires_in"], 600);
    let reply = quote(origin, &issued);
    assert_eq!(reply.body["t1102OutBlock"]["shcode"], "005930");
    assert!(reply.head.contains("tr_cd: t1102") && reply.head.contains("tr_cont: N"));
    assert_eq!(
        http(origin, "GET /stats", "", "").body,
        json!({
            "attempts": 1, "issuances": 1, "revocations": 0,
            "data_calls": 1, "refusals": 0, "too_fast": 0, "orders": 0,
            "subscriptions": 0, "refused_subscriptions": 0,
        })
    );
}

#[test]
fn its_clock_and_its_dawn_can_be_chosen() {
    let home = Home::empty();
    let (_sandbox, variables) = start(&home, &["--time", "6:55", "--dawn", "ends-at-seven"]);
    let issued = issue(&variables["LS_BASEURL"], &Keys::default());
    assert!(issued.head.contains(" 21:5"), "06:55 in Korea is 21:55 GMT: {}", issued.head);
    assert!(issued.body["expires_in"].as_i64().unwrap() <= 300);
}

#[test]
fn a_taken_port_or_a_wrong_option_is_explained() {
    let home = Home::empty();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert!(home.run(&["sandbox", "--port", &port]).failure(78).contains("another --port"));
    assert!(home.run(&["sandbox", "--time", "25:00"]).failure(2).contains("such as 06:54"));
    assert!(home.run(&["sandbox", "--lifetime", "0"]).failure(2).contains("--lifetime"));
}

#[test]
fn a_new_token_kills_the_old_one_of_that_key_only() {
    let ls = FakeLs::start();
    ls.register(&Keys::numbered(2));
    let other = issue(ls.origin(), &Keys::numbered(2));
    let old = issue(ls.origin(), &Keys::default());
    let in_query = format!("POST /oauth2/token?{}", fields(&Keys::default()));
    let new = http(ls.origin(), &in_query, "", "");
    assert_dead(&quote(ls.origin(), &old), "IGW00121");
    assert_eq!([&new, &other].map(|issued| quote(ls.origin(), issued).status), [200, 200]);
    assert_eq!((ls.counts().data_calls, ls.counts().refusals), (3, 1));
}

#[test]
fn a_token_issued_at_one_claims_thirty_hours_and_lives_six() {
    let ls = FakeLs::start();
    ls.set_time_of_day(HOUR);
    let issued = issue(ls.origin(), &Keys::default());
    assert!(issued.body["expires_in"].as_i64().unwrap() > 29 * 3600);
    ls.set_time_of_day(7 * HOUR - 2 * MINUTE);
    assert_eq!(quote(ls.origin(), &issued).status, 200);
    ls.set_time_of_day(7 * HOUR);
    assert_dead(&quote(ls.origin(), &issued), "IGW00123");
}

#[test]
fn a_wrong_key_and_a_replaced_secret_are_told_apart() {
    let ls = FakeLs::start();
    let rotated = Keys { secret: Keys::numbered(2).secret, ..Keys::default() };
    ls.register(&rotated);
    for (keys, code) in [(Keys::numbered(2), "IGW00103"), (Keys::default(), "IGW00105")] {
        let reply = issue(ls.origin(), &keys);
        assert_eq!((reply.status, &reply.body["error_code"]), (403, &json!(code)));
    }
    assert_eq!(issue(ls.origin(), &rotated).status, 200);
    assert_eq!((ls.counts().attempts, ls.counts().issuances), (3, 1));
}

#[test]
fn a_revoked_token_is_gone() {
    let ls = FakeLs::start();
    let issued = issue(ls.origin(), &Keys::default());
    let token = issued.body["access_token"].as_str().unwrap();
    let form = format!("{}&token={token}&token_type_hint=access_token", fields(&Keys::default()));
    assert_eq!(http(ls.origin(), "POST /oauth2/revoke", FORM, &form).body["code"], 200);
    assert_dead(&quote(ls.origin(), &issued), "IGW00122");
}

#[test]
fn the_account_is_a_paper_one_with_cash_and_a_holding() {
    let ls = FakeLs::start();
    let token = ls.issue_to_rival(&Keys::default());
    let ask = |tr: &str| {
        let headers = format!("authorization: Bearer {token}\r\ntr_cd: {tr}\r\n");
        http(ls.origin(), "POST /stock/accno", &headers, "{}").body
    };
    let (holdings, deposit) = (ask("t0424"), ask("CSPAQ12200"));
    assert_eq!(holdings["t0424OutBlock1"][0]["janqty"], 10);
    assert_eq!(holdings["t0424OutBlock"]["sunamt"], 10_710_000);
    assert_eq!(deposit["CSPAQ12200OutBlock2"]["DpsastTotamt"], 10_710_000);
    assert!(ask("FOCCQ33600")["rsp_msg"].as_str().unwrap().contains("모의투자"));
}

#[test]
fn the_websocket_sends_the_trades_that_a_live_token_subscribed_to() {
    let home = Home::empty();
    let (_sandbox, variables) = start(&home, &["--lifetime", "600"]);
    let origin = &variables["LS_BASEURL"];
    let [dead, live] =
        [(); 2].map(|()| issue(origin, &Keys::default()).body["access_token"].take());
    let stream = TcpStream::connect(origin.strip_prefix("http://").unwrap()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let (mut socket, _) = tungstenite::client("ws://sandbox/websocket", stream).unwrap();
    // Gives the acknowledgement's code, and if that is a success the stock of the next two trades.
    let mut ask = |token: &Value, tr_type: &str, stock: &str| {
        let (header, body) =
            (json!({"token": token, "tr_type": tr_type}), json!({"tr_cd": "S3_", "tr_key": stock}));
        socket.send(json!({"header": header, "body": body}).to_string().into()).unwrap();
        let read = || socket.read().unwrap().to_text().unwrap().parse::<Value>().unwrap();
        let mut frames = std::iter::repeat_with(read).skip_while(|frame| !frame["body"].is_null());
        let code = frames.next().unwrap()["header"]["rsp_cd"].take();
        let trades = frames.take(if code == "00000" { 2 } else { 0 });
        json!([code, trades.map(|mut trade| trade["body"]["shcode"].take()).collect::<Vec<_>>()])
    };
    assert_eq!(ask(&dead, "3", "000020"), json!(["IGW00121", []]));
    assert_eq!(ask(&live, "7", "000020"), json!(["SANDBOX", []]));
    assert_eq!(ask(&live, "3", "005930"), json!(["00000", ["005930", "005930"]]));
    assert_eq!(ask(&live, "3", "000660"), json!(["00000", ["000660", "005930"]]));
    assert_eq!(ask(&live, "4", "005930"), json!(["00000", ["000660", "000660"]]));
    let counts = http(origin, "GET /stats", "", "").body;
    assert_eq!([&counts["subscriptions"], &counts["refused_subscriptions"]], [2, 1]);
}
