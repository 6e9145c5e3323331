//! `bearerd calls`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use bearerd::clock::{self, DAY, HOUR};
use serde_json::json;

use super::{column, home_with, logged, parsed, record, report, start_daemon};
use crate::support::{Home, assert_says, wait_until};

#[test]
fn with_no_log_it_says_so_and_makes_nothing() {
    let home = Home::empty();
    let calls = home.run(&["calls"]);
    assert_says(&calls.stderr, &["no calls yet"]);
    assert_eq!(calls.success(), "");
    assert!(!home.paths().folder().exists());
}

#[test]
fn the_table_is_in_local_time_and_names_stay_text() {
    let midnight = clock::now().wall / DAY * DAY;
    let forged =
        json!({ "time_ms": midnight, "program": "a\x1b[2J\nb\u{202e}", "call": "c\rd".repeat(9) });
    let mut home =
        home_with(&[record(1, forged), record(2, json!({ "kind": "read", "count": 3 }))]);
    let table = home.set("TZ", "KST-9").run(&["calls"]).success();
    let lines: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(
        lines[0],
        ["TIME", "PROGRAM", "PID", "ACCOUNT", "CALL", "KIND", "OUTCOME", "DURATION"]
    );
    assert_eq!(lines[1][1..5], ["09:00:00", "a", "[2J", "b"]);
    assert_eq!(lines[2][2..], ["bot", "7", "ls", "c2", "x3", "read", "sent", "12", "ms"]);
    assert!(lines.len() == 3 && !table.contains(['\x1b', '\r', '\u{202e}']), "{table}");
}

#[test]
fn filters_pick_orders_accounts_and_times() {
    let ago = |hours: i64| clock::now().wall - hours * HOUR;
    let home = home_with(&[
        record(1, json!({ "time_ms": ago(72) })),
        record(2, json!({ "time_ms": ago(3), "kind": "read" })),
        record(3, json!({ "time_ms": ago(1), "account": "kis", "account_id": "kis@2" })),
        record(4, json!({ "outcome": "blocked" })),
    ]);
    let day = &logged(&home, &[])[0]["time"].as_str().unwrap()[..10].to_owned();
    for (flags, calls) in [
        (&["--orders"][..], &["c1", "c3", "c4"][..]),
        (&["--account", "KIS"], &["c3"]),
        (&["--account", "ls@1", "--orders"], &["c1", "c4"]),
        (&["--since", "2h"], &["c3", "c4"]),
        (&["--since", "1d", "--until", "2 hours ago"], &["c2"]),
        (&["--since", day, "--until", day], &["c1"]),
        (&["--limit", "2", "--account", "ls"], &["c2", "c4"]),
    ] {
        assert_eq!(column(&logged(&home, flags), "call"), calls, "{flags:?}");
    }
    assert_says(&home.run(&["calls", "--since", "soon"]).failure(2), &["2h", "2027-01-02"]);
    assert_says(&home.run(&["calls", "--since", "1h", "--until", "2h"]).failure(78), &["swap"]);
}

#[test]
fn a_long_log_gives_its_latest_page_or_all_and_a_reader_may_leave() {
    let same_time = json!({ "time_ms": clock::now().wall });
    let home = home_with(&(1..=2100).map(|it| record(it, same_time.clone())).collect::<Vec<_>>());
    let page = home.run(&["calls"]);
    assert_says(&page.stderr, &["--all"]);
    assert_eq!(page.stdout.lines().count(), 51);
    assert!(page.stdout.lines().last().unwrap().contains("c2100"));
    let all: Vec<_> = (1..=2100).map(|number| format!("c{number}")).collect();
    assert_eq!(column(&logged(&home, &[]), "call"), all);

    let mut command = home.command(&["calls", "--all"]);
    let mut calls = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(calls.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let ended = calls.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
}

#[test]
fn a_follower_gets_each_order_and_each_read_once_across_a_restart() {
    let sum = |count: u32| record(1, json!({ "kind": "read", "count": count }));
    let home = home_with(&[sum(2)]);
    let follower = home.spawn(&["calls", "--follow", "--json"]);
    let wait_for_lines =
        |count| wait_until("a line", || follower.stdout().matches('\n').count() == count);
    wait_for_lines(1);
    assert!(report(&home, &[sum(5)], 0));
    wait_for_lines(2);
    home.stop();
    start_daemon(&home);
    assert!(report(&home, &[record(2, json!({ "outcome": "unknown", "duration_ms": null }))], 0));
    wait_for_lines(3);
    let rows = parsed(&follower.stdout());
    assert_eq!(column(&rows, "call"), ["c1", "c1", "c2"]);
    assert_eq!([&rows[0]["count"], &rows[1]["count"]], [2, 3]);
}
