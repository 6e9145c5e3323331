//! What one entry becomes.

use std::rc::Rc;

use bearerd_proto::{Error, Paths, Result};
use serde_json::Value;

use super::found::{Found, program_name};
use super::need::Need;
use super::servers::{Met, Servers, masked};
use super::{local, mcp_remote, native};
use crate::config::Config;
use crate::hosts::document::Fields;
use crate::hosts::entry::Invocation;
use crate::lifecycle::detached;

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
        let is_our_program =
            |word: &String| program_name(word) == "bearerd" || *detached::program() == **word;
        if found.command.iter().take(3).any(is_our_program)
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

    fn bridge(&mut self, found: &Found, need: Need) -> Result<Outcome> {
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
        notes.extend(
            met.variables.iter().map(|(name, _)| format!("{name} in its `env` has a secret")),
        );
        notes.extend(settings_note(&met));
        let has = |key| met.settings.contains_key(key);
        if has("client_secret_variable") {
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
        if local::has_account(found, &self.config)? {
            notes.push("bearerd run, with its keys left in the entry".into());
            notes
                .push("it may order as before: put `--read-only` after `run` to block that".into());
        } else {
            // A pasted token never changes, and not every program would trust the run's proxy.
            arguments.push("--no-proxy".into());
            for (name, need) in local::tokens(found)? {
                let met = self.servers.meet(&need, found.name, &all_met)?;
                arguments.extend(["--token-var".into(), format!("{name}={}", met.address)]);
                notes.push(format!("bearerd run --token-var {name}={}", masked(&met.address)));
                notes.extend(settings_note(&met));
                remove_variables(found, &[name], &mut fields);
                all_met.push(met);
            }
            if all_met.is_empty() {
                return Ok(Outcome::Fine("has no token to move"));
            }
            notes.push("its token moves into the store".into());
        }
        arguments.push("--".into());
        found.host.set_command(
            &Invocation::new(self.paths, arguments)?,
            &found.command,
            &mut fields,
        )?;
        all_met.iter().for_each(|met| self.servers.take(met));
        Ok(Outcome::Moves { fields, notes })
    }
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
