//! `bearerd calls`.

mod follower;
mod printer;
pub(super) mod times;

use std::time::Duration;

use bearerd_proto::{Error, Paths, Result, SOCKET_VARIABLE, is_server_url, tidy};

use super::output;
use crate::clock::Millis;
use crate::store::{CallFilter, CallReader, Loss};
use follower::Follower;
use printer::Printer;

const ROWS_OF_A_TABLE: u32 = 50;
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Show which program called what. Needs no daemon, and starts none
#[derive(clap::Args)]
pub struct Calls {
    /// Only orders, and other calls that are not known reads; blocked ones too
    #[arg(long)]
    orders: bool,
    /// Only the calls of this account: a name or an id
    #[arg(long)]
    account: Option<String>,
    /// From this time on: 2h, today, 2027-01-02 or "2027-01-02 09:00"
    #[arg(long, value_name = "TIME", value_parser = times::since)]
    since: Option<Millis>,
    /// Up to this time, or to the end of this day
    #[arg(long, value_name = "TIME", value_parser = times::until)]
    until: Option<Millis>,
    /// Only the latest N rows [default: 50, or all with --json alone]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u32>,
    /// Every row
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Keep printing calls as they are made
    #[arg(long, short, conflicts_with = "until")]
    follow: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Calls {
    pub fn run(self) -> Result<()> {
        let paths = Paths::from_env()?;
        if paths.given_endpoint().is_some() {
            output::say(&format!(
                "{SOCKET_VARIABLE} is not used here: this is this machine's log, in {}",
                paths.folder().display()
            ));
        }
        let log = CallReader::new(&paths, self.filter()?);
        let (mut printer, mut follower) = (Printer::new(self.json), Follower::default());
        let (mut losses, mut revision) = (Vec::new(), log.revision()?);
        let shows_all = self.all || (self.json && !self.follow);
        let limit = self.limit.or((!shows_all).then_some(ROWS_OF_A_TABLE));
        let cut = limit.map(|limit| log.before_latest(limit)).transpose()?.flatten();
        let mut position = cut.unwrap_or(log.beginning());
        let mut left = limit.filter(|_| !self.follow).map_or(usize::MAX, |limit| limit as usize);
        while !output::reader_has_left() {
            let mut page = log.page_after(position)?;
            page.truncate(left);
            let Some(last) = page.last() else { break };
            (position, left) = ((last.time, last.revision), left - page.len());
            if self.follow {
                // What has changed since we began is printed with the other changes.
                page.retain(|call| call.revision <= revision);
                page.iter().for_each(|call| _ = follower.note_printed(call));
            }
            printer.print(&page)?;
        }
        tell_of_losses(&log, &mut losses)?;
        if !self.follow && !self.json && !output::reader_has_left() {
            match cut {
                Some(_) if self.limit.is_none() => {
                    output::say("there are earlier calls: add --all")
                }
                None if !printer.has_printed => output::say(self.why_empty()),
                _ => {}
            }
        }
        while self.follow && !output::reader_has_left() {
            let latest = log.revision()?;
            // A log that was begun anew counts from the start.
            revision = if latest < revision { 0 } else { revision };
            let changes = if latest > revision { log.changes_after(revision)? } else { Vec::new() };
            let is_quiet = changes.is_empty();
            if latest > revision {
                tell_of_losses(&log, &mut losses)?;
            }
            revision = changes.last().map_or(latest, |last| last.revision);
            printer.print(&follower.due(changes))?;
            if is_quiet {
                std::thread::sleep(POLL_INTERVAL);
            }
        }
        Ok(())
    }

    fn filter(&self) -> Result<CallFilter> {
        let (since, until) = (self.since.unwrap_or(Millis::MIN), self.until.unwrap_or(Millis::MAX));
        if since >= until {
            return Err(Error::setup("--since is not before --until").remedy("swap them"));
        }
        let account = self.account.as_deref().map(tidy);
        let account =
            account.map(|it| if is_server_url(it) { it.into() } else { it.to_lowercase() });
        Ok(CallFilter { only_orders: self.orders, account, since, until })
    }

    fn why_empty(&self) -> &'static str {
        match self.orders || self.account.is_some() || self.since.or(self.until).is_some() {
            true => "no logged call matches",
            false => "no calls yet: those of `bearerd run` and of programs that pace are logged",
        }
    }
}

/// Tells of each kind of loss that is not among those `told`.
fn tell_of_losses(log: &CallReader, told: &mut Vec<String>) -> Result<()> {
    for Loss { what, count, until } in log.losses()? {
        if !told.contains(&what) {
            output::say(&format!(
                "up to {}, {count} {what}",
                times::local(until).strftime("%F %T")
            ));
            told.push(what);
        }
    }
    Ok(())
}
