//! The entries that a host has for a local server already. Left beside a read-only one, they
//! could still trade.

use std::path::Path;
use std::rc::Rc;

use bearerd_proto::{Error, Paths, Result};
use serde_json::Value;

use super::wrapped::{READ_ONLY, Wrapped};
use crate::config::Config;
use crate::hosts::backup::Change;
use crate::hosts::document::{Edit, Fields};
use crate::hosts::entry::Invocation;
use crate::hosts::file::SettingsFile;
use crate::hosts::migration::{self, Found, check_within_reach, has_keys, is_our_program};
use crate::hosts::server_command::ServerCommand;
use crate::hosts::{Host, places};
use crate::issuer;

/// The flags of `run` that take no value.
const SWITCHES: [&str; 2] = [READ_ONLY, "--no-proxy"];

#[derive(Default)]
pub struct Existing {
    /// Whether one of them is the entry that the user asked for, so that none is to be added.
    pub is_enough: bool,
    pub notes: Vec<String>,
}

/// An entry that starts a local server.
struct Local {
    /// The position of its file's change.
    file: usize,
    keys: Vec<String>,
    fields: Fields,
    /// Those of `bearerd run`, if that wraps it.
    flags: Option<Vec<String>>,
    /// The server's own command, as the entry has it.
    words: Vec<String>,
    command: ServerCommand,
    /// Where it starts, if the host's file says.
    folder: Option<String>,
    /// Whether its variables have a broker's keys.
    has_keys: bool,
}

/// Wraps the entries of `server` where they are, with their names, commands and variables.
/// `changes` begins with the user's file, and gets the host's others. With a `name`, an entry of
/// another name may be for another account, so it changes only if it is not wrapped at all and the
/// user's flags name no account.
pub fn wrap(
    paths: &Paths,
    server: &Wrapped,
    name: Option<&str>,
    changes: &mut Vec<Change>,
) -> Result<Existing> {
    let host = changes[0].host;
    for path in places::of_user(host)?.into_iter().chain(places::of_project(host)) {
        let file = SettingsFile::read(&path, host.format())?;
        if changes.iter().all(|change| change.file.path != file.path) {
            changes.push(Change { host, file, edits: Vec::new() });
        }
    }
    let mut all = locals(host, changes, &issuer::config_file(paths).current());
    // The entry that `name` names in the user's file is replaced whole, by the caller.
    let named =
        name.map(|name| [host.servers_key(&changes[0].file.value), vec![name.into()]].concat());
    let count = all.len();
    all.retain(|local| local.file != 0 || Some(&local.keys) != named.as_ref());
    let is_replaced = all.len() < count;
    let is_same = |local: &Local| local.command.is_same(&server.command);
    let is_alike = |local: &Local| is_same(local) || local.command.name() == server.command.name();
    let is_meant = |local: &Local| match name {
        Some(name) => name == local.name() && is_alike(local),
        None => is_same(local),
    };
    let mut meant: Vec<_> = all.iter().filter(|it| is_meant(it)).map(Local::name).collect();
    meant.sort_unstable();
    meant.dedup();
    if meant.len() > 1 && (server.allows_orders || !server.flags.is_empty()) {
        let cause = format!("`{}` all start that server", meant.join("`, `"));
        return Err(Error::setup(cause).remedy("say which one you mean, with `--name`"));
    }
    // It may be the same server, started in a way that we cannot tell from another's.
    let unwrapped = all.iter().find(|local| local.has_keys && local.flags.is_none());
    if let Some(local) = unwrapped.filter(|_| meant.is_empty() && name.is_none()) {
        return Err(local.refusal(&changes[local.file], server));
    }
    let names_account = |it: &String| it.starts_with("--account") || it.matches('=').count() > 1;
    let suits_others = !server.allows_orders && !server.flags.iter().any(names_account);
    let mut notes = Vec::new();
    for local in &all {
        let name = local.name();
        let is_read_only = local.flags.iter().flatten().any(|flag| flag == READ_ONLY);
        if is_meant(local) || (is_same(local) && local.flags.is_none() && suits_others) {
            let run = Invocation::new(paths, server.run_arguments(local.flags_for(server)?))?;
            let mut after = local.fields.clone();
            host.set_command(&run, &local.words, &mut after)?;
            if after != local.fields {
                notes.push(format!(
                    "`{name}` starts that server already, so it is wrapped where it is"
                ));
                let (keys, before) = (local.keys.clone(), Some(local.fields.clone()));
                changes[local.file].edits.push(Edit { keys, before, after: Some(after) });
            }
        } else if !server.allows_orders && !is_read_only && (is_alike(local) || local.has_keys) {
            let sign =
                if is_alike(local) { "looks like the same server" } else { "has a broker's keys" };
            notes.push(format!(
                "`{name}` in {} {sign}, and can still trade; to stop that, run \
                 this again with its command and `--name {name}`",
                changes[local.file].file.path.display()
            ));
        }
    }
    Ok(Existing { is_enough: !meant.is_empty() && !is_replaced, notes })
}

fn locals(host: Host, changes: &[Change], config: &Rc<Config>) -> Vec<Local> {
    let files = changes.iter().enumerate();
    let entries = files.flat_map(|(file, change)| {
        let entries = migration::entries(host, &change.file.value).into_iter();
        entries.filter_map(move |(keys, fields)| Local::new(host, file, keys, fields, config))
    });
    entries.collect()
}

/// The flags of `run` and the server's command, which need no `--` between them.
fn split_flags(words: &[String]) -> (&[String], &[String]) {
    let mut end = 0;
    while let Some(flag) = words.get(end).filter(|word| word.starts_with('-')) {
        if flag == "--" {
            return (&words[..end], &words[end + 1..]);
        }
        end += if flag.contains('=') || SWITCHES.contains(&flag.as_str()) { 1 } else { 2 };
    }
    words.split_at(end.min(words.len()))
}

/// The names of those of `flags` that take a value.
fn options(flags: &[String]) -> impl Iterator<Item = &str> {
    let names = flags.iter().filter_map(|flag| flag.split('=').next());
    names.filter(|name| name.starts_with("--") && !SWITCHES.contains(name))
}

/// Whether `word` is a URL, or a flag or a setting whose value a message must not repeat.
fn may_give_secret(word: &str) -> bool {
    let word = word.to_lowercase();
    let is_named = ["key", "secret", "token", "pass", "auth"].iter().any(|it| word.contains(it));
    word.contains("://") || (is_named && (word.starts_with('-') || word.contains(['=', ' '])))
}

impl Local {
    fn new(
        host: Host,
        file: usize,
        keys: Vec<String>,
        fields: &Fields,
        config: &Rc<Config>,
    ) -> Option<Self> {
        let found = Found::new(host, "", fields).ok()?;
        let has_keys = has_keys(&found, config);
        let mut words = found.command;
        let mut flags = None;
        if let [program, verb, rest @ ..] = &words[..]
            && is_our_program(program)
            && verb == "run"
        {
            let (own, of_server) = split_flags(rest);
            (flags, words) = (Some(own.to_vec()), of_server.to_vec());
        }
        let of_project = (keys[0] == "projects").then(|| keys[1].as_str());
        let folder = fields.get("cwd").and_then(Value::as_str).filter(|it| !host.expands(it));
        let folder = folder.or(of_project).map(String::from);
        let command = ServerCommand::new(&words, Path::new(folder.as_deref().unwrap_or(".")))?;
        Some(Self { file, keys, fields: fields.clone(), flags, words, command, folder, has_keys })
    }

    /// Why `server` gets no new entry beside this one, which is in the file of `change`.
    fn refusal(&self, change: &Change, server: &Wrapped) -> Error {
        let error = Error::setup(format!(
            "no entry starts that command, but `{}` in {} has a broker's keys, and could still trade",
            self.name(),
            change.file.path.display()
        ));
        let to_add = "to add another server beside it, give `--name NEW`";
        if check_within_reach(&self.words).is_err() {
            return error
                .remedy(format!("it is out of the gateway's reach, so remove it; {to_add}"));
        }
        // `setup` takes no word that the host would expand.
        let is_unfit = |word: &String| change.host.expands(word) || may_give_secret(word);
        let line = shlex::try_join(self.words.iter().map(String::as_str)).ok();
        let to_wrap = match line.filter(|_| !self.words.iter().any(is_unfit)) {
            Some(line) => format!(
                "run `bearerd setup {} --write{} -- {line}`{}",
                change.host.name(),
                if server.allows_orders { " --allow-orders" } else { "" },
                self.folder.as_ref().map(|folder| format!(" in {folder}")).unwrap_or_default(),
            ),
            None => format!(
                "put `bearerd {}` before its command in that file",
                server.run_arguments(&[]).join(" ")
            ),
        };
        error.remedy(format!("to wrap it, {to_wrap}; {to_add}"))
    }

    /// The user's flags, or else its own. Without one that it has, its server could get a real key,
    /// or another account.
    fn flags_for<'a>(&'a self, server: &'a Wrapped) -> Result<&'a [String]> {
        let own = self.flags.as_deref().unwrap_or_default();
        if server.flags.is_empty() {
            return Ok(own);
        }
        match options(own).find(|old| options(&server.flags).all(|new| new != *old)) {
            None => Ok(&server.flags),
            Some(lost) => {
                Err(Error::setup(format!("those flags would drop the {lost} of `{}`", self.name()))
                    .remedy("give that too, or remove it from the entry first"))
            }
        }
    }

    fn name(&self) -> &str {
        &self.keys[self.keys.len() - 1]
    }
}
