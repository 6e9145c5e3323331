//! The first formats of the call log, a pasted token and the backups of `migrate`.

use std::fs;

use serde_json::{Value, json};

use super::ORIGIN;
use crate::credential_store::scene::file_store;
use crate::support::Home;

#[test]
fn the_call_log_keeps_its_rows() {
    let home = Home::empty();
    home.configure("");
    let file = home.paths().folder().join("calls.db");
    fs::write(file, include_bytes!("calls-and-moves/calls.db")).unwrap();
    let describe = |line: &str| {
        let row: Value = serde_json::from_str(line).unwrap();
        json!([row["program"], row["call"], row["kind"], row["outcome"], row["count"]])
    };
    let rows: Vec<_> = home.run(&["calls", "--json"]).success().lines().map(describe).collect();
    let reads = json!(["sh bot.sh", "t1102", "read", "sent", 2]);
    let order = |outcome| json!(["sh bot.sh", "CSPAT00601", "order", outcome, 1]);
    assert_eq!(rows, [reads.clone(), order("sent"), reads, order("blocked")]);
}

#[test]
fn a_pasted_token_is_served() {
    let (home, url) = (Home::empty(), format!("{ORIGIN}/pasted"));
    let file = home.root().join("pasted.json");
    fs::write(&file, include_bytes!("calls-and-moves/pasted.json")).unwrap();
    home.configure(format!("[server.\"{url}\"]\n{}", file_store(&file)));
    assert_eq!(home.run(&["token", &url]).success().trim(), "a-pasted-token");
}

#[test]
fn a_move_is_undone() {
    let home = Home::empty();
    let (file, backups) = (home.root().join("mcp.json"), home.paths().folder().join("backups"));
    let original = include_bytes!("calls-and-moves/1-0.bak");
    let mut record: Value =
        serde_json::from_slice(include_bytes!("calls-and-moves/1-0.json")).unwrap();
    record["path"] = json!(file);
    home.configure("");
    fs::create_dir(&backups).unwrap();
    fs::write(backups.join("1-0.json"), record.to_string()).unwrap();
    fs::write(backups.join("1-0.bak"), original).unwrap();
    fs::write(&file, include_bytes!("calls-and-moves/mcp.json")).unwrap();
    home.run(&["migrate", "--undo"]).success();
    assert_eq!(fs::read(file).unwrap(), original);
}
