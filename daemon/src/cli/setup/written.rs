//! `bearerd setup --write`.

use std::collections::BTreeMap;

use bearerd_proto::{Error, Paths, Result};
use serde_json::Value;

use super::existing::{self, Existing};
use super::wrapped::Wrapped;
use crate::cli::output;
use crate::hosts::backup::{Backups, Change};
use crate::hosts::document::{Edit, Fields};
use crate::hosts::file::SettingsFile;
use crate::hosts::migration::{self, is_connection_key, lost_by_replacing};
use crate::hosts::{Host, places};

/// Puts `entries` into the user's file of `host`, unless the host has their servers already. `name`
/// is the one that the user gave, and `wrapped` their server if it is a local one.
pub fn write(
    paths: &Paths,
    host: Host,
    entries: BTreeMap<String, Fields>,
    name: Option<&str>,
    wrapped: Option<&Wrapped>,
) -> Result<()> {
    let places = places::of_user(host)?;
    let path = places.iter().find(|path| path.exists()).unwrap_or(&places[0]);
    let file = SettingsFile::read(path, host.format())?;
    let mut changes = vec![Change { host, file, edits: Vec::new() }];
    let existing = wrapped.map(|server| existing::wrap(paths, server, name, &mut changes));
    let Existing { is_enough, notes } = existing.transpose()?.unwrap_or_default();
    let mut is_new = false;
    if !is_enough {
        let edits = edits(host, &changes[0].file, entries, name.is_some())?;
        is_new = edits.iter().any(|edit| edit.before.is_none());
        changes[0].edits.extend(edits);
    }
    changes.retain(|change| !change.edits.is_empty());
    let outcome = if changes.is_empty() {
        format!("{} has that already", host.name())
    } else {
        Backups::open(paths)?.write(&changes)?;
        let files = changes.iter().map(|change| change.file.path.display().to_string());
        let files = files.collect::<Vec<_>>().join(" and ");
        format!("wrote {files}; restart the host, or take it back with `bearerd migrate --undo`")
    };
    wrapped.inspect(|server| server.explain(is_new));
    notes.iter().chain([&outcome]).for_each(|note| output::say(note));
    Ok(())
}

fn edits(
    host: Host,
    file: &SettingsFile,
    entries: BTreeMap<String, Fields>,
    may_replace: bool,
) -> Result<Vec<Edit>> {
    let (table, present) = (host.servers_key(&file.value), migration::entries(host, &file.value));
    let mut edits = Vec::new();
    for (name, fields) in entries {
        let keys = [table.clone(), vec![name.clone()]].concat();
        let is_it = |(place, old): &(Vec<String>, &Fields)| {
            place.starts_with(if may_replace { &keys } else { &table })
                && replaced(host, (*old).clone(), fields.clone()) == **old
        };
        if present.iter().any(is_it) {
            continue;
        }
        let mut edit = Edit { keys, before: None, after: None };
        edit.before = edit.find(&file.value).cloned();
        edit.after = Some(replaced(host, edit.before.clone().unwrap_or_default(), fields));
        if edit.before.is_some() && !may_replace {
            return Err(Error::setup(format!("{} has another `{name}`", file.path.display()))
                .remedy(format!("replace it with `--name {name}`, or give another name")));
        }
        let both = edit.before.as_ref().zip(edit.after.as_ref());
        if let Some(lost) = both.and_then(|(old, new)| lost_by_replacing(host, old, new)) {
            return Err(Error::setup(format!("replacing `{name}` would drop its {lost}")).remedy(
                format!(
                    "move it with `bearerd migrate {}`, or remove that from the entry first",
                    host.name()
                ),
            ));
        }
        edits.push(edit);
    }
    Ok(edits)
}

/// `old` with the new way to its server. The user's variables and other keys stay.
fn replaced(host: Host, mut old: Fields, mut new: Fields) -> Fields {
    let variables = old.remove(host.env_key()).filter(|_| new.contains_key("command"));
    for (name, value) in variables.iter().filter_map(Value::as_object).flatten() {
        let all = new.entry(host.env_key()).or_insert(Fields::new().into());
        if !name.starts_with("BEARERD_") || all.get(name).is_none() {
            all[name] = value.clone();
        }
    }
    let stale = ["command", "args", "bearer_token_env_var", "env_http_headers"];
    old.retain(|key, _| !is_connection_key(key) && !stale.contains(&key.as_str()));
    old.extend(new);
    old
}
