//! `bearerd setup --write`.

use std::collections::BTreeMap;

use bearerd_proto::{Error, Paths, Result};
use serde_json::Value;

use crate::cli::output;
use crate::hosts::backup::{Backups, Change};
use crate::hosts::document::{Edit, Fields};
use crate::hosts::file::SettingsFile;
use crate::hosts::migration::{is_connection_key, lost_by_replacing};
use crate::hosts::{Host, places};

/// Puts `entries` into the user's file of `host`.
pub fn write(
    paths: &Paths,
    host: Host,
    entries: BTreeMap<String, Fields>,
    may_replace: bool,
) -> Result<()> {
    let places = places::of_user(host)?;
    let path = places.iter().find(|path| path.exists()).unwrap_or(&places[0]);
    let file = SettingsFile::read(path, host.format())?;
    let mut edits = Vec::new();
    for (name, fields) in entries {
        let keys = [host.servers_key(&file.value), vec![name.clone()]].concat();
        let mut edit = Edit { keys, before: None, after: None };
        edit.before = edit.find(&file.value).cloned();
        edit.after = Some(replaced(host, edit.before.clone().unwrap_or_default(), fields));
        if edit.before == edit.after {
            continue;
        }
        if edit.before.is_some() && !may_replace {
            return Err(Error::setup(format!("{} has another `{name}`", path.display()))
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
    if edits.is_empty() {
        output::say(&format!("{} has that already", path.display()));
        return Ok(());
    }
    Backups::open(paths)?.write(&[Change { host, file, edits }])?;
    output::say(&format!(
        "wrote {}; restart the host, or take it back with `bearerd migrate --undo`",
        path.display()
    ));
    Ok(())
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
