//! `bearerd status`.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use bearerd_proto::{
    AccountState, AccountStatus, Calls, Error, Mode, Paths, Result, Status, printable,
};

use super::output;
use crate::clock::{self, Millis, SECOND};
use crate::{lifecycle, store};

const HEADINGS: [&str; 8] =
    ["ACCOUNT", "MARKET", "KEY", "STATE", "TIME LEFT", "RENEWAL", "ISSUED/FETCHED", "ID"];
const NOTHING: &str = "-";

/// Show the daemon and its accounts. Starts nothing and issues nothing
#[derive(clap::Args)]
pub struct ShowStatus {
    /// Print the reply as JSON, also for a failure
    #[arg(long)]
    json: bool,
}

impl ShowStatus {
    pub fn run(self) -> Result<()> {
        let paths = Paths::from_env();
        let status = paths.clone().and_then(|paths| lifecycle::status(&paths));
        if self.json {
            return output::json(status);
        }
        let (status, now) = (status?, clock::now().wall);
        let lines = describe(&status, &rivals(&status, &paths?, now), now / SECOND);
        output::line(&lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"))
    }
}

pub fn mode_in_words(mode: Mode) -> &'static str {
    if mode == Mode::OnDemand { "started on demand" } else { "managed" }
}

/// Each one once: an unreadable database is reported by all that needs it.
pub fn problems(status: &Status) -> Vec<Error> {
    let mut problems = status.problems.clone();
    if problems.is_empty() {
        // An older daemon sends only the texts.
        problems.extend(status.warnings.iter().map(Error::setup));
    }
    let mut seen = BTreeSet::new();
    problems.retain(|problem| seen.insert(problem.message.clone()));
    problems
}

/// A line for each contested key on which a program that we know has left a token of its own.
fn rivals(status: &Status, paths: &Paths, now: Millis) -> Vec<String> {
    let known = LazyCell::new(|| store::accounts_of_rival(paths, now));
    let is_known = |account: &&AccountStatus| {
        account.state == AccountState::Contested && known.contains(&account.id)
    };
    let describe = |account: &AccountStatus| {
        format!(
            "{}: the likely rival is the mcp-lsopenapi server, which has a live token of its own \
             for this key; stop it, or start it with `bearerd run --`",
            account.names.join(",")
        )
    };
    status.accounts.iter().filter(is_known).map(describe).collect()
}

fn describe(status: &Status, rivals: &[String], now: i64) -> Vec<String> {
    let Status { version, pid, endpoint, .. } = status;
    let mode = mode_in_words(status.mode);
    let up = span(now - status.started_at);
    let mut lines = vec![
        format!("bearerd {version}, pid {pid}, {mode}, up {up}, at {endpoint}"),
        String::new(),
    ];
    if !status.holders.is_empty() {
        let pids: Vec<_> = status.holders.iter().map(u32::to_string).collect();
        lines.insert(1, format!("key holders: pid {}", pids.join(", ")));
    }
    if status.accounts.is_empty() {
        lines.push(
            "No accounts. Set a broker's key and secret in the environment, and run \
             `bearerd start`."
                .into(),
        );
    } else {
        let rows = status.accounts.iter().map(|account| row(account, now));
        lines.extend(table(
            &[HEADINGS.map(String::from)].into_iter().chain(rows).collect::<Vec<_>>(),
        ));
    }
    let warnings = problems(status).into_iter().map(|warning| format!("warning: {warning}"));
    let notes: Vec<_> = status
        .accounts
        .iter()
        .flat_map(|account| [calls(account), last_error(account)])
        .flatten()
        .chain(rivals.iter().cloned())
        .chain(warnings)
        .collect();
    lines.extend((!notes.is_empty()).then(String::new).into_iter().chain(notes));
    lines
}

fn row(account: &AccountStatus, now: i64) -> [String; HEADINGS.len()] {
    let or_nothing = |value: Option<String>| value.unwrap_or_else(|| NOTHING.into());
    let renewal = match (account.renews_at, account.state) {
        (Some(time), _) if time > now => format!("in {}", span(time - now)),
        (Some(_), _) => "now".into(),
        (None, AccountState::Ready) => "if used".into(),
        (None, _) => NOTHING.into(),
    };
    let state = match account.state {
        AccountState::Ready => "ready",
        AccountState::Idle => "idle",
        AccountState::Issuing => "issuing",
        AccountState::CoolingDown => "cooling down",
        AccountState::Contested => "contested",
        AccountState::Refused => "refused",
        AccountState::NoKeys => "no keys",
        AccountState::LoggedOut => "logged out",
        AccountState::LoggingIn => "logging in",
        AccountState::Unreadable => "unreadable",
        _ => "unknown",
    };
    [
        account.names.join(","),
        or_nothing(account.market.clone()),
        or_nothing(account.key.clone()),
        state.into(),
        or_nothing(account.expires_at.map(|time| span(time - now))),
        renewal,
        format!("{}/{}", account.issuances, account.fetches),
        or_nothing(Some(account.id.clone()).filter(|id| !account.names.contains(id))),
    ]
}

fn calls(account: &AccountStatus) -> Option<String> {
    let Calls { granted, waited, refused, too_fast } = account.calls?;
    let noun = if granted == 1 { "call" } else { "calls" };
    let by_broker = match too_fast {
        0 => String::new(),
        count => format!("; {count} too fast for the broker"),
    };
    Some(format!(
        "{}: {granted} {noun}, {waited} after a wait; {refused} refused{by_broker}",
        account.names.join(",")
    ))
}

fn last_error(account: &AccountStatus) -> Option<String> {
    Some(format!("{}: {}", account.names.join(","), output::explain(account.last_error.as_ref()?)))
}

fn table(rows: &[[String; HEADINGS.len()]]) -> Vec<String> {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; HEADINGS.len()] = std::array::from_fn(width);
    let line = |row: &[String; _]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// The two largest units, as `18h 55m`.
fn span(seconds: i64) -> String {
    let seconds = seconds.max(0);
    let (days, hours, minutes) = (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60);
    match seconds {
        86_400.. => format!("{days}d {hours}h"),
        3600.. => format!("{hours}h {minutes}m"),
        60.. => format!("{minutes}m {}s", seconds % 60),
        _ => format!("{seconds}s"),
    }
}
