//! Calls as the lines of a table, or of JSON.

use bearerd_proto::Result;
use serde::Serialize;

use super::times;
use crate::cli::output;
use crate::store::LoggedCall;

const HEADINGS: [&str; 8] =
    ["TIME", "PROGRAM", "PID", "ACCOUNT", "CALL", "KIND", "OUTCOME", "DURATION"];
/// Wide enough for the usual rows, since `--follow` cannot know those to come.
const LEAST_WIDTHS: [usize; HEADINGS.len()] = [19, 16, 7, 7, 10, 5, 7, 0];
const NOTHING: &str = "-";

pub struct Printer {
    as_json: bool,
    pub has_printed: bool,
    widths: [usize; HEADINGS.len()],
}

#[derive(Serialize)]
struct JsonLine<'a> {
    time: String,
    program: &'a str,
    pid: Option<u32>,
    account: &'a str,
    account_id: &'a str,
    call: &'a str,
    kind: &'a str,
    outcome: &'a str,
    duration_ms: Option<u32>,
    count: u32,
    id: &'a str,
}

impl Printer {
    pub fn new(as_json: bool) -> Self {
        Self { as_json, has_printed: false, widths: LEAST_WIDTHS }
    }

    pub fn print(&mut self, calls: &[LoggedCall]) -> Result<()> {
        if calls.is_empty() {
            return Ok(());
        }
        let lines = if self.as_json { calls.iter().map(json).collect() } else { self.table(calls) };
        self.has_printed = true;
        output::line(&lines.join("\n"))
    }

    fn table(&mut self, calls: &[LoggedCall]) -> Vec<String> {
        let headings = (!self.has_printed).then(|| HEADINGS.map(String::from));
        let rows: Vec<_> = headings.into_iter().chain(calls.iter().map(cells)).collect();
        for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
            self.widths[column] = self.widths[column].max(output::width(cell));
        }
        rows.iter().map(|row| output::table_line(row, &self.widths)).collect()
    }
}

fn cells(call: &LoggedCall) -> [String; HEADINGS.len()] {
    let name = if call.call.is_empty() { NOTHING } else { &call.call };
    [
        times::local(call.time).strftime("%F %T").to_string(),
        call.program.clone(),
        call.pid.map_or(NOTHING.into(), |pid| pid.to_string()),
        call.account.clone(),
        if call.count == 1 { name.into() } else { format!("{name} x{}", call.count) },
        call.kind.clone(),
        call.outcome.clone(),
        call.duration.map_or(NOTHING.into(), |duration| format!("{duration} ms")),
    ]
}

fn json(logged: &LoggedCall) -> String {
    let LoggedCall { id, program, account, account_id, call, kind, outcome, .. } = logged;
    let (pid, duration_ms, count) = (logged.pid, logged.duration, logged.count);
    let time = times::local(logged.time).strftime("%FT%T%.3f%:z").to_string();
    let line = JsonLine {
        time,
        program,
        pid,
        account,
        account_id,
        call,
        kind,
        outcome,
        duration_ms,
        count,
        id,
    };
    serde_json::to_string(&line).expect("it is plain data")
}
