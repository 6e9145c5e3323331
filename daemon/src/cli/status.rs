//! `bearerd status`.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use bearerd_proto::{
    AccountState, AccountStatus, Calls, Error, Mode, Paths, Result, Status, is_server_url,
    printable,
};

use super::output;
use crate::clock::{self, Millis, SECOND};
use crate::{lifecycle, os, store};

const NOTHING: &str = "-";
/// A token with no end is given one ten years away.
const ENDLESS_SECONDS: i64 = 5 * 365 * 86_400;

/// Show the daemon, its accounts and logins, and the programs on them. Starts nothing and issues nothing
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
        let paths = paths?;
        let (rivals, mount) = (rivals(&status, &paths, now), folder_to_mount(&paths));
        let lines = describe(&status, mount, &rivals, status.now.unwrap_or(now / SECOND));
        output::line(&lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"))
    }
}

pub fn mode_in_words(mode: Mode) -> &'static str {
    if mode == Mode::OnDemand { "started on demand" } else { "managed" }
}

/// The line about the folder that holds only the socket, if the daemon is here and has made it.
pub fn folder_to_mount(paths: &Paths) -> Option<String> {
    let socket = paths.socket();
    let is_there = paths.given_endpoint().is_none() && os::is_linked_for_containers(&socket);
    let link = os::socket_for_containers(&socket).filter(|_| is_there)?;
    Some(format!("for a container, mount {}", link.parent()?.display()))
}

/// Each one once: an unreadable database is reported by all that needs it.
pub fn problems(status: &Status) -> Vec<Error> {
    let mut problems = status.problems.clone();
    if problems.is_empty() {
        // An older daemon sends only the texts.
        problems.extend(status.warnings.iter().map(Error::setup));
    }
    problems.extend(status.call_log_failure.iter().map(Error::setup));
    let mut seen = BTreeSet::new();
    problems.retain(|problem| seen.insert(problem.message.clone()));
    problems
}

/// A line for each contested key on which a program that we know has left a token of its own.
fn rivals(status: &Status, paths: &Paths, now: Millis) -> Vec<String> {
    if paths.given_endpoint().is_some() {
        // That daemon's rivals are on its own machine.
        return Vec::new();
    }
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

fn describe(status: &Status, mount: Option<String>, rivals: &[String], now: i64) -> Vec<String> {
    let Status { version, pid, endpoint, .. } = status;
    let mode = mode_in_words(status.mode);
    let up = span(now - status.started_at);
    let mut daemon = vec![format!("bearerd {version}, pid {pid}, {mode}, up {up}, at {endpoint}")];
    daemon.extend(mount);
    if !status.holders.is_empty() {
        let pids: Vec<_> = status.holders.iter().map(u32::to_string).collect();
        daemon.push(format!("key holders: pid {}", pids.join(", ")));
    }
    if status.accounts.is_empty() {
        let advice = "No accounts. Set a broker's key and secret in the environment, and run \
                      `bearerd start`.";
        daemon.extend([String::new(), advice.into()]);
    }
    let (logins, accounts): (Vec<_>, Vec<_>) =
        status.accounts.iter().partition(|account| is_server_url(&account.id));
    let warnings = problems(status).into_iter().map(|warning| format!("warning: {warning}"));
    let notes: Vec<_> = status
        .accounts
        .iter()
        .flat_map(|account| [calls(account), last_error(account)])
        .flatten()
        .chain(rivals.iter().cloned())
        .chain(warnings)
        .collect();
    let mut parts = vec![
        daemon,
        account_table(&accounts, now),
        program_table(&accounts),
        login_table(&logins, now),
        notes,
    ];
    parts.retain(|lines| !lines.is_empty());
    parts.join(&String::new())
}

fn account_table(accounts: &[&AccountStatus], now: i64) -> Vec<String> {
    let row = |account: &&AccountStatus| {
        [
            label(account, accounts),
            or_nothing(account.market.clone()),
            or_nothing(account.key.clone()),
            state_in_words(account.state).into(),
            time_left(account, now),
            renewal(account, now),
            format!("{}/{}", account.issuances, account.fetches),
        ]
    };
    let headings = ["ACCOUNT", "MARKET", "KEY", "STATE", "TIME LEFT", "RENEWAL", "ISSUED/FETCHED"];
    table(headings, accounts.iter().map(row))
}

/// A program's name is outside text. It comes last, where it can neither shift nor pose as a column.
fn program_table(accounts: &[&AccountStatus]) -> Vec<String> {
    let rows = accounts.iter().flat_map(|account| {
        account.programs.iter().map(|program| {
            let access = if program.read_only { "read-only" } else { "can order" };
            let pid = or_nothing(program.pid.map(|pid| pid.to_string()));
            [label(account, accounts), access.into(), pid, program.name.clone()]
        })
    });
    table(["ACCOUNT", "ACCESS", "PID", "PROGRAM"], rows)
}

fn login_table(logins: &[&AccountStatus], now: i64) -> Vec<String> {
    let row = |login: &&AccountStatus| {
        let state = state_in_words(login.state).into();
        [state, time_left(login, now), renewal(login, now), login.id.clone()]
    };
    // The URL comes last, so that a long one wraps no other row.
    table(["STATE", "TOKEN LEFT", "REFRESH", "LOGIN"], logins.iter().map(row))
}

/// The account's names. The long id is added only where a name would not tell it from another.
fn label(account: &AccountStatus, all: &[&AccountStatus]) -> String {
    let shares_a_name = |other: &&AccountStatus| {
        other.id != account.id && other.names.iter().any(|name| account.names.contains(name))
    };
    let names = account.names.join(",");
    if all.iter().any(shares_a_name) { format!("{names} ({})", account.id) } else { names }
}

fn or_nothing(value: Option<String>) -> String {
    value.unwrap_or_else(|| NOTHING.into())
}

fn time_left(account: &AccountStatus, now: i64) -> String {
    match has_no_end(account, now) {
        true => "no end".into(),
        false => or_nothing(account.expires_at.map(|time| span(time - now))),
    }
}

fn has_no_end(account: &AccountStatus, now: i64) -> bool {
    account.expires_at.is_some_and(|time| time - now > ENDLESS_SECONDS)
}

fn renewal(account: &AccountStatus, now: i64) -> String {
    match (account.renews_at, account.state) {
        _ if account.pasted => "pasted".into(),
        _ if has_no_end(account, now) => NOTHING.into(),
        (Some(time), _) if time > now => format!("in {}", span(time - now)),
        (Some(_), _) => "now".into(),
        (None, AccountState::Ready) => "if used".into(),
        (None, _) => NOTHING.into(),
    }
}

fn state_in_words(state: AccountState) -> &'static str {
    match state {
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
    }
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

/// Without rows there are no headings either.
fn table<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Vec<String> {
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    if rows.len() == 1 {
        return Vec::new();
    }
    let width =
        |column: usize| rows.iter().map(|row| output::width(&row[column])).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    rows.iter().map(|row| output::table_line(row, &widths)).collect()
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
