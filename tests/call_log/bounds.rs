//! What goes when the log is old or full, and how the user learns of it.

use bearerd::clock::{self, DAY};
use serde_json::json;

use super::{column, file, home_with, logged, record, report};
use crate::support::assert_says;

#[test]
fn a_row_is_kept_for_90_days() {
    let aged =
        |number, days: i64| record(number, json!({ "time_ms": clock::now().wall - days * DAY }));
    let home = home_with(&[aged(1, 91), aged(2, 89)]);
    assert_eq!(column(&logged(&home, &[]), "call"), ["c2"]);
}

#[test]
fn a_full_share_drops_its_own_oldest_rows_and_says_so() {
    let home = home_with(&[record(1, json!({}))]);
    // Leaves room for two more in each share but the orders', without writing 750,000 rows.
    home.database(file(&home))
        .execute_batch("UPDATE shares SET size = 249998 WHERE share > 0")
        .unwrap();
    let kinds =
        [json!({ "outcome": "blocked" }), json!({ "kind": "other" }), json!({ "kind": "read" })];
    let flood: Vec<_> = (0..15).map(|it| record(it + 10, kinds[it as usize / 5].clone())).collect();
    assert!(report(&home, &flood, 0));
    let kept = ["c1", "c13", "c14", "c18", "c19", "c23", "c24"];
    assert_eq!(column(&logged(&home, &[]), "call"), kept);
    let notes = ["3 blocked calls were dropped", "3 other calls", "3 sums of reads"];
    assert_says(&home.run(&["calls"]).stderr, &notes);
}

#[test]
#[ignore = "takes half a minute; .ci/privileged runs it"]
fn a_million_orders_make_room_for_new_ones() {
    let home = home_with(&[record(1, json!({ "outcome": "blocked" }))]);
    let fill = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 1000000)
        INSERT INTO calls SELECT NULL, 2, n, ?1 + n, 'bot', 7, 'ls', 'ls@1', 'old' || n, 'order', 'sent',
        12, 1, 0 FROM numbers";
    let database = home.database(file(&home));
    database.execute(fill, [clock::now().wall - DAY]).unwrap();
    let new: Vec<_> = (2..502).map(|number| record(number, json!({}))).collect();
    assert!(report(&home, &new, 0));

    let oldest = "SELECT count(*), min(number) FILTER (WHERE source = 2) FROM calls";
    let kept = database.query_row(oldest, [], |row| Ok((row.get(0)?, row.get(1)?)));
    assert_eq!(kept, Ok((1_000_001, 501)));
    assert_eq!(column(&logged(&home, &["-n", "1"]), "call"), ["c501"]);
    assert_says(&home.run(&["calls", "--until", "12h"]).stderr, &["500 orders were dropped"]);
}

#[test]
fn records_that_a_gateway_had_no_room_for_are_told_once() {
    let home = home_with(&[]);
    assert!(report(&home, &[], 4) && report(&home, &[], 4));
    assert_says(&home.run(&["calls", "--json"]).stderr, &[" 4 records were lost"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_daemons_memory_does_not_grow_with_the_log() {
    let home = crate::support::Home::empty().capped();
    let daemon = home.serve();
    let heap_after = |batches: std::ops::Range<u64>| {
        for batch in batches {
            let calls: Vec<_> = (0..100).map(|it| record(batch * 100 + it, json!({}))).collect();
            assert!(report(&home, &calls, 0));
        }
        crate::support::memory_kib(daemon.pid(), "RssAnon:")
    };
    let (before, after) = (heap_after(0..10), heap_after(10..150));
    assert!(after < before + 512, "from {before} to {after} KiB");
}
