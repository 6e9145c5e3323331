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
fn records_that_a_gateway_had_no_room_for_are_told_once() {
    let home = home_with(&[]);
    assert!(report(&home, &[], 4) && report(&home, &[], 4));
    assert_says(&home.run(&["calls", "--json"]).stderr, &[" 4 records were lost"]);
}
