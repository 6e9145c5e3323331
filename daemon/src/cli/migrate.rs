//! `bearerd migrate`.

use bearerd_proto::{Error, Paths, Result, printable};
use clap::ValueEnum;

use super::output;
use crate::hosts::Host;
use crate::hosts::backup::{Backups, Undone};
use crate::hosts::migration::{Logins, Outcome, Plan};
use crate::lifecycle;

/// Move the servers in your MCP hosts' files to bearerd. Without --write, only print the plan
#[derive(clap::Args)]
pub struct Migrate {
    /// The hosts whose files to move [default: all]
    #[arg(ignore_case = true, value_name = "HOST")]
    hosts: Vec<Host>,
    /// Carry the plan out, with a backup of each file
    #[arg(long)]
    write: bool,
    /// Take back the last `migrate --write` or `setup --write`
    #[arg(long, conflicts_with = "write")]
    undo: bool,
}

impl Migrate {
    pub fn run(self) -> Result<()> {
        lifecycle::refuse_in_sandbox()?;
        let paths = Paths::from_env()?;
        let hosts = if self.hosts.is_empty() { Host::value_variants() } else { &self.hosts };
        if self.undo {
            return undo(&paths, hosts);
        }
        let mut plan = Plan::new(&paths, hosts, Logins::if_running(&paths))?;
        let mut next = Vec::new();
        if self.write && !plan.changed_hosts().is_empty() {
            let backups = Backups::open(&paths)?;
            // Only a daemon knows the logins, and the first plan may have had none to ask.
            plan = Plan::new(&paths, hosts, Logins::all(&paths)?)?;
            plan.write(&paths, &backups)?;
            let folder = backups.folder.display();
            next.push(format!(
                "Written. `bearerd migrate --undo` restores the backups in {folder}"
            ));
        } else if !plan.changed_hosts().is_empty() {
            let named: String = self.hosts.iter().map(|host| host.name() + " ").collect();
            next.push("Nothing has changed yet.".into());
            next.push(format!("Next: run `bearerd migrate {named}--write`"));
        }
        next.extend(plan.needs_login().then(|| "Next: run `bearerd login`".into()));
        next.push(match Vec::from_iter(plan.changed_hosts()) {
            _ if plan.files.is_empty() => "No host's file was found, here or in your home.".into(),
            hosts if hosts.is_empty() => "There is nothing to move.".into(),
            hosts => format!("Next: restart {}", hosts.join(", ")),
        });
        print(describe(&plan).into_iter().chain(next))?;
        fail_with(plan.files.into_iter().filter_map(|file| file.entries.err()).collect())
    }
}

fn describe(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for file in &plan.files {
        lines.push(format!("{}: {}", file.host.name(), file.path.display()));
        lines.extend(file.entries.is_err().then(|| "  the file stays as it is".into()));
        let mut moves = false;
        for (name, outcome) in file.entries.iter().flatten() {
            match outcome {
                Ok(Outcome::Moves { notes, .. }) => {
                    moves = true;
                    lines.push(format!("  moves  {name}"));
                    lines.extend(notes.iter().map(|note| format!("           {note}")));
                }
                Ok(Outcome::Fine(why)) => lines.push(format!("  fine   {name}: {why}")),
                Err(reason) => lines.push(format!("  stays  {name}: {reason}")),
            }
        }
        if moves && file.is_of_project {
            lines.push(
                "  If others share this file, note that it gets your path to bearerd.".into(),
            );
        }
        lines.push(String::new());
    }
    lines
}

fn undo(paths: &Paths, hosts: &[Host]) -> Result<()> {
    let files = Backups::open(paths)?.undo(hosts)?;
    let mut lines = Vec::new();
    for Undone { path, restored, edited, copy } in files.iter().flatten() {
        lines.push(path.display().to_string());
        lines.extend(restored.iter().map(|name| format!("  restored  {name}")));
        lines.extend(edited.iter().map(|name| format!("  stays     {name}: it was edited since")));
        if !edited.is_empty() && copy.exists() {
            lines.push(format!("  The file as it was is {}", copy.display()));
        }
    }
    if files.is_empty() {
        lines.push("There is nothing to undo.".into());
    } else if !lines.is_empty() {
        lines.push(
            "config.toml and the logins are kept: `bearerd logout URL` removes a login.".into(),
        );
        lines.push("Next: restart those hosts".into());
    }
    print(lines)?;
    fail_with(files.into_iter().filter_map(Result::err).collect())
}

fn print(lines: impl IntoIterator<Item = String>) -> Result<()> {
    output::write(
        lines.into_iter().map(|line| printable(&line) + "\n").collect::<String>().as_bytes(),
    )
}

/// Tells of each failure, and ends with the last.
fn fail_with(mut failures: Vec<Error>) -> Result<()> {
    let last = failures.pop();
    failures.iter().for_each(|failure| output::say(&failure.message));
    last.map_or(Ok(()), Err)
}
