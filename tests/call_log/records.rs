//! What is logged of a call, and what never is.

use std::fs;

use bearerd::sandbox::{Keys, ORDER_PATH, QUOTE_PATH};
use serde_json::json;

use super::{QUOTE, SHELL, column, file, home_with, logged, record, report, scene, wait_for_rows};
use crate::run::server::{FINE, ORDER, Server};
use crate::support::{FakeLs, Home, wait_until};

#[test]
fn a_run_leaves_a_row_for_each_order_and_sums_of_its_reads() {
    let (ls, home, server, token) = scene(&[]);
    (0..5).for_each(|_| assert_eq!(server.call(QUOTE, &token), FINE));
    wait_until("an order to be sent", || server.begin(ORDER, &token).reply().status == 200);
    ls.hang_up();
    wait_until("an order to be cut off", || server.begin(ORDER, &token).reply().status == 502);
    let id = home.account().id;
    assert!(!server.run.finish_input().stderr.contains("call log"));
    home.stop();

    let rows = logged(&home, &[]);
    assert!(!home.has_daemon());
    let (reads, mut orders): (Vec<_>, Vec<_>) =
        rows.into_iter().partition(|it| it["kind"] == "read");
    assert!(reads.len() <= 2, "one sum, or two around the turn of a minute: {reads:?}");
    assert_eq!(reads.iter().map(|sum| sum["count"].as_u64().unwrap()).sum::<u64>(), 5);
    // On a loaded machine an order may be late, and is then placed again.
    orders.retain(|order| order["outcome"] != "unsent");
    assert_eq!(column(&orders, "outcome"), ["sent", "unknown"]);
    let order = &orders[0];
    let fields = ["program", "account", "account_id", "call", "kind"].map(|name| &order[name]);
    assert_eq!(fields, [SHELL, "ls", &id, ORDER, "order"]);
    assert!(order["pid"].is_u64() && order["duration_ms"].is_u64(), "{order}");
    order["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
}

#[test]
fn a_blocked_call_and_one_that_never_left_are_told_apart() {
    let (ls, home, server, token) = scene(&["--read-only"]);
    server.begin(ORDER, &token).reply();
    server.begin("t0000", &token).reply();
    server.run.finish_input();
    let server = Server::start(&home, &[]);
    let token = server.token();
    let (before, headers) =
        (ls.arrivals(), format!("authorization: Bearer {token}\r\ntr_cd: {ORDER}\r\n"));
    server.post(ORDER_PATH, &headers, &server.stand_ins()).reply();
    assert_eq!(ls.arrivals(), before);
    server.run.finish_input();
    let rows = logged(&home, &[]);
    assert_eq!(column(&rows, "outcome"), ["blocked", "blocked", "unsent"]);
    assert_eq!(column(&rows, "kind"), ["order", "other", "order"]);
}

#[test]
fn a_caller_that_only_paces_is_logged_with_no_claim_that_it_sent() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    home.token();
    home.client().pace("ls", QUOTE).unwrap();
    let mut wire = home.wire();
    for waited_ms in [0, 60_000] {
        let ask =
            json!({ "v": 1, "op": "pace", "account": "ls", "call": ORDER, "waited_ms": waited_ms });
        assert_eq!(wire.ask(&ask.to_string())["ok"], waited_ms == 0);
    }
    home.stop();
    assert_eq!(column(&logged(&home, &["--orders"]), "outcome"), ["unknown", "unsent"]);
    let rows = logged(&home, &[]);
    let read = rows.iter().find(|row| row["kind"] == "read").unwrap();
    assert_eq!([&read["call"], &read["outcome"]], [QUOTE, "unknown"]);
    assert_eq!(read["pid"], std::process::id());
    assert!(read["program"].as_str().unwrap().starts_with("bearerd-"), "{read}");
}

#[test]
fn a_record_that_comes_again_or_out_of_order_changes_nothing() {
    let at_turn = record(1, json!({ "outcome": "unknown", "duration_ms": null }));
    let sum = |count: u32| record(2, json!({ "kind": "read", "count": count }));
    let home = home_with(&[at_turn.clone(), record(1, json!({})), sum(3), sum(9)]);
    assert!(report(&home, &[at_turn, sum(9), sum(3)], 0));
    let rows = logged(&home, &[]);
    assert_eq!(column(&rows, "outcome"), ["sent", "sent"]);
    assert_eq!([&rows[0]["count"], &rows[1]["count"]], [1, 9]);
}

#[test]
fn no_body_query_header_token_or_secret_is_stored_even_as_a_calls_name() {
    let (_ls, home, server, token) = scene(&[]);
    let Keys { app_key, secret } = Keys::default();
    let headers =
        format!("authorization: Bearer {token}\r\ntr_cd: {ORDER}\r\nx-note: a-header\r\n");
    server.post(&format!("{QUOTE_PATH}?q=a-query"), &headers, r#"{"a":"a-body"}"#).reply();
    let stand_in = server.variables["LS_APPSECRETKEY"].clone();
    let foreign = "Zk3Jd8Qm1Xc7Vb5Nn2Lp9Rt4Yw6Hs0Ga";
    let names = [&*token, &app_key, &secret, &stand_in, foreign];
    names.iter().for_each(|name| _ = server.begin(name, &token).reply());
    for name in [&*token, foreign, "GET /a?q=a-query"] {
        assert_eq!(home.client().pace("ls", name).is_ok(), name.len() <= 256);
    }
    server.run.finish_input();
    wait_for_rows(&home, 9);
    home.stop();
    let files = home.entries().into_iter().filter(|it| it.to_string_lossy().contains("calls.db"));
    let bytes: Vec<_> = files.flat_map(|path| fs::read(path).unwrap()).collect();
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains(ORDER) && file(&home).exists());
    for hidden in names.into_iter().chain(["a-header", "a-query", "a-body"]) {
        assert!(!text.contains(hidden), "{hidden} is stored");
    }
}

#[cfg(unix)]
#[test]
fn the_file_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let home = home_with(&[record(1, json!({}))]);
    assert_eq!(file(&home).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
