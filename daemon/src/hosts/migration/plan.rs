//! All that a move would do, and doing all of it or none.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bearerd_proto::{Error, ErrorCode, LoggedOut, Paths, Request, Result};
use serde_json::Value;

use super::found::Found;
use super::logins::Logins;
use super::rewrite::{Outcome, Rewriter};
use super::secrets::masked;
use super::servers::{Servers, Table};
use crate::config::ServerAddress;
use crate::hosts::backup::{Backups, Change};
use crate::hosts::document::{Edit, Fields};
use crate::hosts::file::{SettingsFile, about};
use crate::hosts::host::Host;
use crate::hosts::places;
use crate::issuer;
use crate::lifecycle::{self, Target};

const MAX_ENTRIES: usize = 1000;
/// An edit takes time in the square of an entry's values.
const MAX_VALUES_OF_AN_ENTRY: usize = 1000;

pub struct Plan {
    pub files: Vec<FilePlan>,
    changes: Vec<Change>,
    servers: Servers,
    config_text: Option<String>,
}

pub struct FilePlan {
    pub host: Host,
    pub path: PathBuf,
    pub is_of_project: bool,
    /// What becomes of each entry, by name. An error is why the file, or the entry, stays.
    pub entries: Result<Vec<(String, Result<Outcome>)>>,
}

impl Plan {
    pub fn new(paths: &Paths, hosts: &[Host], logins: Logins) -> Result<Self> {
        // Otherwise each entry would stay for this reason, and the command would succeed.
        lifecycle::lasting_program()?;
        let config = issuer::config_file(paths).current();
        let mut rewriter =
            Rewriter { paths, servers: Servers::read(paths, &config, logins)?, config };
        let mut candidates = Vec::new();
        for &host in hosts {
            candidates.extend(places::of_user(host)?.into_iter().map(|path| (false, host, path)));
            candidates.extend(places::of_project(host).into_iter().map(|path| (true, host, path)));
        }
        // The user's own entries have the first claim to a server's settings.
        candidates.sort_by_key(|(is_of_project, ..)| *is_of_project);
        let (mut files, mut changes, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (is_of_project, host, path) in candidates {
            if path.canonicalize().is_ok_and(|real| seen.insert(real)) {
                let entries = SettingsFile::read(&path, host.format())
                    .and_then(|file| plan_file(&mut rewriter, host, file, &mut changes));
                files.push(FilePlan { host, path, is_of_project, entries });
            }
        }
        let servers = rewriter.servers;
        Ok(Self { files, changes, config_text: servers.text()?, servers })
    }

    pub fn changed_hosts(&self) -> BTreeSet<String> {
        self.changes.iter().map(|change| change.host.name()).collect()
    }

    /// Whether a moved server has neither a token nor a login.
    pub fn needs_login(&self) -> bool {
        let Servers { tokens, logins, .. } = &self.servers;
        tokens.iter().any(|(address, token)| token.is_none() && !logins.works(address))
    }

    /// The hosts' files come last, so that a crash leaves no entry without its token.
    pub fn write(&self, paths: &Paths, backups: &Backups) -> Result<()> {
        let (config, text) = (&self.servers.file, self.config_text.as_deref());
        text.into_iter().try_for_each(|text| config.write(Some(text)))?;
        let mut pasted = Vec::new();
        let outcome = self.paste(&mut pasted).and_then(|()| backups.write(&self.changes));
        // An entry that could not be taken back still needs its token and its settings.
        let is_untouched = |change: &Change| {
            let now = SettingsFile::read(&change.file.path, change.host.format());
            !now.is_ok_and(|now| {
                change.edits.iter().any(|it| it.find(&now.value) == it.after.as_ref())
            })
        };
        if outcome.is_err() && self.changes.iter().all(is_untouched) {
            for address in pasted {
                let request = Request::Logout { account: address.to_string() };
                let _ = lifecycle::client(paths).and_then(|it| it.call::<LoggedOut>(&request));
            }
            let _ = text.map(|text| config.take_back(text));
        }
        outcome
    }

    fn paste<'a>(&'a self, pasted: &mut Vec<&'a ServerAddress>) -> Result<()> {
        let target = Target::no_account()?;
        target.lend()?;
        for (address, token) in &self.servers.tokens {
            let Some(token) = token.as_ref().filter(|_| !self.servers.logins.has(address)) else {
                continue;
            };
            // A store that others write, such as a file, may have a login that the plan did not see.
            match Target::new(Some(&address.to_string()), None)?.token(None) {
                Ok(held) if held.access_token == *token => continue,
                Ok(_) => {
                    let cause = format!("{} has another login", masked(address));
                    return Err(Error::setup(cause).remedy("run this again, to label the new one"));
                }
                Err(error) if error.code == ErrorCode::LoginRequired => {}
                Err(error) => return Err(error),
            }
            target.paste(address, token)?;
            pasted.push(address);
        }
        Ok(())
    }
}

pub(super) fn plan_file(
    rewriter: &mut Rewriter,
    host: Host,
    file: SettingsFile,
    changes: &mut Vec<Change>,
) -> Result<Vec<(String, Result<Outcome>)>> {
    let entries = entries(host, &file.value);
    if entries.len() > MAX_ENTRIES {
        return Err(about(
            &file.path,
            Error::setup("it has more than 1000 servers").remedy("remove some"),
        ));
    }
    if !entries.is_empty() {
        file.check_writable()?;
    }
    let (mut outcomes, mut edits) = (Vec::new(), Vec::new());
    let mut table = None;
    for (keys, before) in entries.iter().cloned() {
        let parent = &keys[..keys.len() - 1];
        if table.replace(parent.to_vec()).as_deref() != Some(parent) {
            rewriter.servers.table = table_at(host, &entries, parent);
        }
        let name = &keys[keys.len() - 1];
        let outcome = if before.values().map(count_values).sum::<usize>() > MAX_VALUES_OF_AN_ENTRY {
            Err(Error::setup("it has more than 1000 values"))
        } else {
            Found::new(host, name, before).and_then(|found| rewriter.rewrite(&found))
        };
        let shown =
            if keys[0] == "projects" { format!("{name} (in {})", keys[1]) } else { name.clone() };
        if let Ok(Outcome::Moves { fields, .. }) = &outcome {
            edits.push(Edit { keys, before: Some(before.clone()), after: Some(fields.clone()) });
        }
        outcomes.push((shown, outcome));
    }
    if !edits.is_empty() {
        changes.push(Change { host, file, edits });
    }
    Ok(outcomes)
}

fn count_values(value: &Value) -> usize {
    1 + match value {
        Value::Array(values) => values.iter().map(count_values).sum(),
        Value::Object(fields) => fields.values().map(count_values).sum(),
        _ => 0,
    }
}

fn table_at(host: Host, entries: &[(Vec<String>, &Fields)], parent: &[String]) -> Table {
    let mut table = Table::default();
    for (keys, fields) in entries {
        let Some([name]) = keys.strip_prefix(parent) else { continue };
        table.names.insert(name.clone());
        let command = Found::new(host, name, fields).map(|it| it.command).unwrap_or_default();
        if let [_, verb, url, rest @ ..] = &command[..]
            && verb == "mcp"
        {
            let label = rest.iter().find_map(|word| word.strip_prefix("--as="));
            table.logins.extend(ServerAddress::parse(url, label));
        }
    }
    table
}

/// Each entry, with the keys that lead to it.
pub fn entries(host: Host, file: &Value) -> Vec<(Vec<String>, &Fields)> {
    let mut tables = vec![host.servers_key(file)];
    let projects = file["projects"].as_object().filter(|_| host == Host::ClaudeCode);
    let of_project = |path: &String| vec!["projects".into(), path.clone(), "mcpServers".into()];
    tables.extend(projects.into_iter().flat_map(Fields::keys).map(of_project));
    let mut entries = Vec::new();
    for keys in tables {
        for (name, entry) in
            keys.iter().fold(file, |it, key| &it[key]).as_object().into_iter().flatten()
        {
            entries.extend(
                entry.as_object().map(|it| ([&keys[..], std::slice::from_ref(name)].concat(), it)),
            );
        }
    }
    entries
}
