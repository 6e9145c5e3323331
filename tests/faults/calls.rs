//! The user who reads `bearerd calls` throughout. A row that was shown must stay, with its outcome.

use std::collections::HashSet;

use bearerd::clock::Millis;
use bearerd_proto::{CallOutcome, Error, Result};
use serde::Deserialize;

use super::world::World;

/// Enough to overlap the last reading.
const LATEST_ROWS: &str = "150";

#[derive(Debug, Deserialize)]
pub struct Row {
    pub id: String,
    pub account: String,
    pub pid: Option<u32>,
    pub outcome: CallOutcome,
    time: String,
    kind: String,
    count: u32,
}

impl Row {
    pub fn time(&self) -> Millis {
        self.time.parse::<jiff::Timestamp>().unwrap().as_millisecond()
    }
}

pub fn read_latest(world: &World) -> Result<()> {
    read(world, &["--limit", LATEST_ROWS])?;
    world.ledger().count("readings of the call log");
    Ok(())
}

pub fn read_all(world: &World) -> Vec<Row> {
    let rows = read(world, &["--all"]).unwrap();
    let ids: HashSet<_> = rows.iter().map(|row| &row.id).collect();
    let mut ledger = world.ledger();
    let shown = std::mem::take(&mut ledger.shown_rows);
    for id in shown.keys().filter(|id| !ids.contains(id)) {
        ledger.violation(format!("row {id} has gone from the call log"));
    }
    rows
}

fn read(world: &World, flags: &[&str]) -> Result<Vec<Row>> {
    let output = world.command_with(&[]).args(["calls", "--json"]).args(flags).output().unwrap();
    let [lines, messages] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    // It tells of lost rows on stderr.
    if !output.status.success() || !messages.is_empty() {
        world.ledger().violation(format!("`calls` ended with {}: {messages}", output.status));
        return Err(Error::setup(messages));
    }
    let rows: Vec<Row> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut ledger = world.ledger();
    for row in &rows {
        let earlier = ledger.shown_rows.insert(row.id.clone(), row.outcome);
        if earlier.is_some_and(|it| it != CallOutcome::Unknown && it != row.outcome) {
            ledger.violation(format!("{row:?} was {earlier:?} before"));
        } else if row.kind != "order" || row.count != 1 {
            ledger.violation(format!("{row:?} is not one order"));
        }
    }
    Ok(rows)
}
