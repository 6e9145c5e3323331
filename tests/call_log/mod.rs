//! The call log, `bearerd calls`, and the programs that `status` lists.

mod bounds;
mod command;
mod crashes;
mod programs;
mod records;
#[cfg(unix)]
mod upgrade;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::run::server::Server;
use crate::support::{FakeLs, Home, wait_for};

const QUOTE: &str = "t1102";
/// The child of [`Server`].
const SHELL: &str = if cfg!(windows) { "cmd" } else { "sh" };

/// A wrapped server that has its token.
fn scene(flags: &[&str]) -> (FakeLs, Home, Server, String) {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let server = Server::start(&home, flags);
    let token = server.token();
    (ls, home, server, token)
}

fn file(home: &Home) -> PathBuf {
    home.paths().folder().join("calls.db")
}

fn parsed(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn logged(home: &Home, flags: &[&str]) -> Vec<Value> {
    parsed(&home.run(&[&["calls", "--json"], flags].concat()).success())
}

#[track_caller]
fn wait_for_rows(home: &Home, count: usize) -> Vec<Value> {
    wait_for("the calls to be logged", || Some(logged(home, &[])).filter(|it| it.len() >= count))
}

/// The text in `field` of each row.
fn column<'a>(rows: &'a [Value], field: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[field].as_str().unwrap()).collect()
}

/// A record as a gateway would report it: an order that was sent just now, but for `changes`.
fn record(number: u64, changes: Value) -> Value {
    let mut record = json!({
        "source": 1, "number": number, "time_ms": bearerd::clock::now().wall, "program": "bot",
        "pid": 7, "account": "ls", "account_id": "ls@1", "call": format!("c{number}"),
        "kind": "order", "outcome": "sent", "duration_ms": 12, "count": 1,
    });
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    record
}

/// Gives whether the daemon has saved them.
#[track_caller]
fn report(home: &Home, calls: &[Value], lost: u32) -> bool {
    let program = json!({ "name": "bot", "pid": 7, "read_only": false });
    let request = json!({
        "v": 1, "op": "record", "program": program, "accounts": [], "source": 1, "calls": calls,
        "lost": lost,
    });
    home.wire().ask(&request.to_string())["saved"].as_bool().unwrap()
}

/// Unlike `start`, this needs no keys.
fn start_daemon(home: &Home) {
    home.run(&["store", "load", "--json", "any"]).success();
}

/// A home whose daemon runs, and has these records.
fn home_with(calls: &[Value]) -> Home {
    let home = Home::empty().capped();
    start_daemon(&home);
    calls.chunks(500).for_each(|batch| assert!(report(&home, batch, 0)));
    home
}
