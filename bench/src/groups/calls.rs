//! `bearerd calls` on a usual log, beside one ten times as long.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::daemon::User;
use crate::measure::{Job, MILLIS, Measure, SIZES};
use crate::process::{Core, output, wait_for};
use crate::rounds::{interleave, millis, turn};
use crate::sample;

const ROWS: usize = 10_000;
/// The usual page, and its line of headings.
const PAGE_LINES: usize = 51;
const ROWS_A_REQUEST: usize = 1000;
/// Less than the 90 days that the log keeps.
const SPAN_MILLIS: usize = 80 * 24 * 3_600_000;

const PROGRAMS: [&str; 4] =
    ["python3 자동매매.py", "node index.js", "uvx kis-mcp", "python3 -m bot"];
const ACCOUNTS: [&str; 4] = ["ls", "ls:futures", "kis", "kiwoom"];
const READS: [&str; 5] = ["t1102", "t8410", "CSPAQ12200", "FHKST01010100", "ka10001"];
const ORDERS: [&str; 3] = ["CSPAT00601", "TTTC0012U", "kt10000"];

pub fn run() -> Vec<Measure> {
    let logs = SIZES.map(|(name, factor)| (name, user_with(ROWS * factor), ROWS * factor));
    Core::Servers.enter();
    let compare = |title, rounds, line: &str, lines: fn(usize) -> usize| {
        let turns = logs.each_ref().map(|(name, user, rows)| {
            let mut command = user.keyless(&line.split(' ').collect::<Vec<_>>());
            turn(name, move || {
                let mut printed = String::new();
                let time = millis(|| printed = output(&mut command));
                assert_eq!(printed.lines().count(), lines(*rows), "{line}");
                time
            })
        });
        Measure::new(title, MILLIS, interleave(rounds, turns))
    };
    let filtered = "calls --orders --account kis --since 720h";
    vec![
        compare("`calls`", 41, "calls", |_| PAGE_LINES).grows_as(Job::Constant),
        compare("`calls`, three filters", 41, filtered, |_| PAGE_LINES).grows_as(Job::Constant),
        compare("`calls --json`, all", 5, "calls --json", |rows| rows).grows_as(Job::Linear),
    ]
}

/// The rows are reported to a daemon as `run` reports them.
fn user_with(rows: usize) -> User {
    let user = User::with_variables(Vec::new());
    let _daemon = user.serve();
    let stream = UnixStream::connect(user.paths.socket()).expect("the daemon accepts");
    let (mut replies, mut random) = (BufReader::new(&stream).lines(), sample::random("calls"));
    for first in (0..rows).step_by(ROWS_A_REQUEST) {
        let calls = (first..first + ROWS_A_REQUEST).map(|number| row(&mut random, number, rows));
        // The daemon shifts the rows' times from the sender's clock to its own.
        let request = json!({
            "v": 1, "op": "record", "program": {"name": "bot", "pid": 7, "read_only": false},
            "accounts": [], "source": 1, "calls": calls.collect::<Vec<_>>(), "now_ms": SPAN_MILLIS,
        });
        wait_for("the rows to be saved", || {
            (&stream).write_all(format!("{request}\n").as_bytes()).expect("the daemon reads");
            let reply = replies.next().and_then(Result::ok).expect("the daemon answers");
            assert!(reply.contains(r#""ok":true"#), "{reply}");
            reply.contains(r#""saved":true"#)
        });
    }
    user.stop_daemon();
    user
}

fn row(random: &mut Rng, number: usize, rows: usize) -> Value {
    let is_order = random.u8(..4) == 0;
    let (kind, calls): (_, &[_]) = if is_order { ("order", &ORDERS) } else { ("read", &READS) };
    let account = random.usize(..ACCOUNTS.len());
    json!({
        "source": 1,
        "number": number,
        "time_ms": SPAN_MILLIS / rows * number,
        "program": random.choice(PROGRAMS),
        "pid": 1000 + number / 200,
        "account": ACCOUNTS[account],
        "account_id": format!("ls@3f9a01c2d4e5b67{account}"),
        "call": random.choice(calls),
        "kind": kind,
        "outcome": if is_order && random.u8(..10) == 0 { "blocked" } else { "sent" },
        "duration_ms": random.u32(20..400),
        "count": if is_order { 1 } else { random.u32(1..60) },
    })
}
