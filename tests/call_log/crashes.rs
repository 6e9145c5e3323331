//! The log through kills, and calls through a log that cannot be written.

use std::fs;

use serde_json::json;

use super::{
    QUOTE, column, file, home_with, logged, record, report, scene, start_daemon, wait_for_rows,
};
use crate::run::server::{FINE, ORDER, Sent, Server};
use crate::support::{FakeLs, assert_says, wait_until};

/// An order that the broker has got, and has not answered.
fn order_under_way(ls: &FakeLs, server: &Server, token: &str) -> Sent {
    let before = ls.arrivals();
    ls.stall();
    let order = server.begin(ORDER, token);
    ls.wait_for_arrivals(before + 1);
    order
}

#[test]
fn an_order_is_unknown_after_its_run_is_killed() {
    let (ls, home, server, token) = scene(&[]);
    let _order = order_under_way(&ls, &server, &token);
    server.run.kill();
    ls.release();
    assert_eq!(column(&wait_for_rows(&home, 1), "outcome"), ["unknown"]);
}

#[test]
fn an_order_is_sent_after_the_daemon_is_killed_with_its_file_gone() {
    let (ls, home, server, token) = scene(&[]);
    let order = order_under_way(&ls, &server, &token);
    home.kill_daemon();
    // As if the daemon had had no time to write.
    for suffix in ["db", "db-wal", "db-shm"] {
        let _ = fs::remove_file(file(&home).with_extension(suffix));
    }
    ls.release();
    assert_eq!(order.reply().code(), FINE);
    server.run.finish_input();
    assert_eq!(column(&logged(&home, &[]), "outcome"), ["sent"]);
}

#[test]
fn the_next_daemon_completes_the_row_that_the_killed_one_began() {
    let (ls, home, server, token) = scene(&[]);
    let order = order_under_way(&ls, &server, &token);
    wait_for_rows(&home, 1);
    home.kill_daemon();
    ls.release();
    assert_eq!(order.reply().code(), FINE);
    assert_eq!(column(&logged(&home, &[]), "outcome"), ["unknown"]);
    home.token();
    wait_until("the outcome", || column(&logged(&home, &[]), "outcome") == ["sent"]);
}

#[test]
fn an_order_whose_caller_has_gone_is_sent_once_the_broker_answers() {
    let (ls, home, server, token) = scene(&[]);
    drop(order_under_way(&ls, &server, &token));
    assert_eq!(column(&wait_for_rows(&home, 1), "outcome"), ["unknown"]);
    ls.release();
    wait_until("the outcome", || column(&logged(&home, &[]), "outcome") == ["sent"]);
}

#[test]
fn calls_go_on_while_the_log_is_locked_and_status_says_so_until_it_is_written() {
    let (_ls, home, server, token) = scene(&[]);
    assert_eq!(server.call(QUOTE, &token), FINE);
    wait_for_rows(&home, 1);
    let rival = home.database(file(&home));
    rival.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(server.call(ORDER, &token), FINE);
    wait_until("the failure", || home.status().call_log_failure.is_some());
    assert_eq!(server.call(ORDER, &token), FINE);
    assert_says(&home.status().call_log_failure.unwrap(), &["cannot write", "calls.db"]);
    assert_says(&server.run.finish_input().stderr, &["may be missing from the call log"]);
    drop(rival);
    wait_until("the failure to clear", || home.status().call_log_failure.is_none());
    wait_until("the orders", || column(&logged(&home, &["--orders"]), "outcome") == ["sent"; 2]);
}

#[test]
fn a_damaged_log_is_set_aside_and_a_newer_one_is_left_alone() {
    let home = home_with(&[]);
    fs::write(file(&home), [b'x'; 8192]).unwrap();
    assert_says(&home.run(&["calls"]).failure(78), &["cannot read", "move it away"]);
    assert!(report(&home, &[record(1, json!({}))], 0));
    assert_says(&home.run(&["calls"]).stderr, &["calls.db.damaged"]);
    assert_eq!(logged(&home, &[]).len(), 1);

    home.stop();
    home.database(file(&home)).execute_batch("PRAGMA user_version = 2").unwrap();
    start_daemon(&home);
    assert!(!report(&home, &[record(2, json!({}))], 0));
    assert_says(&home.run(&["calls"]).failure(78), &["newer bearerd", "upgrade"]);
}
