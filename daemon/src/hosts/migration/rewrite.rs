//! What one entry becomes.

use std::rc::Rc;

use bearerd_proto::{Error, Paths, Result};
use serde_json::Value;

use super::found::{Found, is_our_program};
use super::need::Need;
use super::secrets::{self, masked, may_have_key};
use super::servers::{Met, Servers};
use super::{local, mcp_remote, native};
use crate::config::Config;
use crate::hosts::document::Fields;
use crate::hosts::entry::Invocation;
use crate::hosts::host::Host;

pub enum Outcome {
    /// The notes say what happens, and show no secret.
    Moves { fields: Fields, notes: Vec<String> },
    /// There is nothing to do, for this reason.
    Fine(&'static str),
}

pub struct Rewriter<'a> {
    pub paths: &'a Paths,
    pub config: Rc<Config>,
    pub servers: Servers,
}

impl Rewriter<'_> {
    /// An error is the reason why the entry stays.
    pub fn rewrite(&mut self, found: &Found) -> Result<Outcome> {
        let is_set = |key, value: bool| found.fields.get(key) == Some(&Value::Bool(value));
        let is_our_helper = |key: &&str| {
            found.fields.get(*key).and_then(Value::as_str).is_some_and(|it| it.contains("bearerd"))
        };
        if found.command.iter().take(3).any(|word| is_our_program(word))
            || native::HELPERS.iter().any(is_our_helper)
        {
            return Ok(Outcome::Fine("uses bearerd already"));
        }
        if is_set("enabled", false) || is_set("disabled", true) {
            return Err(Error::setup("it is switched off"));
        }
        let is_native = found.command.is_empty();
        match if is_native { native::read(found) } else { mcp_remote::read(found) }? {
            Some(need) => self.bridge(found, need),
            None if is_native => Err(Error::setup("it has no command and no URL")),
            None => self.wrap(found),
        }
    }

    fn bridge(&mut self, found: &Found, mut need: Need) -> Result<Outcome> {
        if self.servers.shows_oauth(&need) {
            need.keep_key_header();
        }
        let (host, mut fields) = (found.host, found.fields.clone());
        if let Some((key, _)) =
            need.settings.iter().find(|(_, it)| found.is_supplied(&it.to_string()))
        {
            return Err(Error::setup(format!("its `{key}` has a variable that the host supplies")));
        }
        let met = self.servers.meet(&need, found.name, &[])?;
        if found.command.is_empty() {
            let had_type = fields.contains_key("type");
            fields.retain(|key, _| !native::is_connection_key(key));
            fields.extend(
                host.local_type().filter(|_| had_type).map(|it| ("type".into(), it.into())),
            );
        }
        host.set_command(
            &Invocation::on_server(self.paths, "mcp", &met.address)?,
            &[],
            &mut fields,
        )?;
        remove_variables(found, &need.used_variables, &mut fields);
        met.variables.iter().for_each(|(name, value)| host.set_variable(name, value, &mut fields));
        self.servers.take(&met);

        let mut notes = vec![format!("bearerd mcp {}", masked(&met.address))];
        notes.extend(met.token.as_ref().map(|_| "its token moves into the store".into()));
        if let Some(header) = need.key_header.and_then(|it| it.header) {
            notes.push(format!("if the server also wants a browser login: log out of it, replace its `token_header` in config.toml with `header_variables = {{ {header:?} = \"NAME\" }}`, and put the key in NAME in the entry's `env`"));
        }
        if let Some(label) = met.address.label().filter(|_| met.token.is_none()) {
            notes.push(format!(
                "it gets its own login, labelled {label}: choose its account at the consent"
            ));
        }
        notes.extend(self.url_note(&met));
        notes.extend(
            met.variables.iter().map(|(name, _)| format!("{name} in its `env` has a secret")),
        );
        notes.extend(settings_note(&met));
        let has = |key| met.settings.contains_key(key);
        if met.token.is_none() && !met.variables.is_empty() {
            notes.push("`bearerd login` lacks that secret: the host logs in when it starts".into());
        }
        if has("client_id") && !has("machine") && !has("redirect_port") {
            notes.push(
                "if its client has a fixed redirect URI, set `redirect_port` to that one's".into(),
            );
        }
        notes.extend(need.notes);
        Ok(Outcome::Moves { fields, notes })
    }

    fn wrap(&mut self, found: &Found) -> Result<Outcome> {
        let (mut arguments, mut fields) = (vec!["run".to_owned()], found.fields.clone());
        let (mut notes, mut all_met) = (Vec::new(), Vec::new());
        let (mut shown, mut moved) = ("bearerd run".to_owned(), Vec::new());
        if local::has_account(found, &self.config)? {
            notes.push("its broker's keys stay in the entry".into());
            notes
                .push("it may order as before: put `--read-only` after `run` to block that".into());
        } else {
            // A pasted token never changes, and not every program would trust the run's proxy.
            arguments.push("--no-proxy".into());
            shown += " --no-proxy";
            for (name, need) in local::tokens(found)? {
                let met = self.servers.meet(&need, found.name, &all_met)?;
                arguments.extend(["--token-var".into(), format!("{name}={}", met.address)]);
                shown += &format!(" --token-var {name}={}", masked(&met.address));
                notes.extend(settings_note(&met));
                moved.push(name);
                all_met.push(met);
            }
            if all_met.is_empty() {
                return staying_note(found, &[])
                    .map_or(Ok(Outcome::Fine("has no token to move")), |note| {
                        Err(Error::setup(note))
                    });
            }
            notes.push("its token moves into the store".into());
        }
        remove_variables(found, &moved, &mut fields);
        notes.insert(0, shown + " -- …");
        notes.extend(staying_note(found, &moved));
        arguments.push("--".into());
        found.host.set_command(
            &Invocation::new(self.paths, arguments)?,
            &found.command,
            &mut fields,
        )?;
        all_met.iter().for_each(|met| self.servers.take(met));
        notes.extend(all_met.iter().filter_map(|met| self.url_note(met)));
        Ok(Outcome::Moves { fields, notes })
    }

    fn url_note(&self, met: &Met) -> Option<String> {
        may_have_key(&met.address).then(|| {
            let place = if self.servers.is_in_config(&met.address) {
                "and is written whole to config.toml"
            } else {
                "and a bare `bearerd login` makes no first login to it"
            };
            format!("its URL may have a key: it stays in the entry, {place}")
        })
    }
}

/// The part of an entry that tells who the user is, and that a new command or URL would drop.
pub fn lost_by_replacing(host: Host, old: &Fields, new: &Fields) -> Option<String> {
    let is_filled = |value: &Value| {
        !value.is_boolean() && !value.is_null() && *value != Value::Object(Fields::new())
    };
    let keys =
        ["headers", "http_headers", "env_http_headers", "bearer_token_env_var", "oauth", "auth"];
    if let Some(key) = keys.into_iter().find(|key| old.get(*key).is_some_and(is_filled)) {
        return Some(format!("`{key}`"));
    }
    let (mut old, kept) = (Found::new(host, "", old).ok()?, Found::new(host, "", new).ok()?);
    old.env.retain(|name, _| !kept.env.contains_key(name));
    let mut kept: Vec<_> = kept.named_values().map(|(name, _)| name.to_owned()).collect();
    // Its value names a variable and a URL.
    kept.push("--token-var".into());
    let header = old
        .command
        .iter()
        .find(|it| ["--header", "--header-file"].contains(&it.as_str()) && !kept.contains(it));
    header.cloned().or_else(|| secrets::places(&old, &kept).into_iter().next())
}

fn staying_note(found: &Found, moved: &[String]) -> Option<String> {
    let places = secrets::places(found, moved);
    (!places.is_empty())
        .then(|| format!("what may be a secret stays in the file, in {}", places.join(", ")))
}

fn settings_note(met: &Met) -> Option<String> {
    let keys: Vec<_> = met.settings.keys().map(String::as_str).collect();
    (!keys.is_empty()).then(|| format!("config.toml sets {}", keys.join(", ")))
}

fn remove_variables(found: &Found, names: &[String], fields: &mut Fields) {
    let key = found.host.env_key();
    if let Some(variables) = fields.get_mut(key).and_then(Value::as_object_mut) {
        variables.retain(|name, _| !names.contains(name));
        if variables.is_empty() && !names.is_empty() {
            fields.remove(key);
        }
    }
}
