//! The logins and the entries of `config.toml` that the moved entries share.

use std::collections::{BTreeMap, BTreeSet};

use bearerd_proto::{Error, Paths, Result};
use serde_json::{Value, json};

use super::logins::Logins;
use super::need::{EntrySecret, Need};
use super::secrets::{masked, may_have_key};
use crate::config::{self, ServerAddress};
use crate::hosts::document::{Edit, Fields, Format};
use crate::hosts::entry;
use crate::hosts::file::SettingsFile;

const SECRET: &str = "client_secret_variable";
const HEADER_VARIABLES: &str = "header_variables";
/// Adding one of these changes nothing for the others who use the server.
const HARMLESS_TO_ADD: [&str; 5] =
    ["allow_http", "client_name", "redirect_host", "redirect_path", "redirect_port"];
/// An entry that lacks one of these would change, or break, by getting it.
const HARMFUL_TO_GET: [&str; 7] = [
    "headers",
    HEADER_VARIABLES,
    "hide_tools",
    "machine",
    "private_key_variable",
    SECRET,
    "token_header",
];
/// The keys that a server with a pasted token can use.
const NOT_OF_OAUTH: [&str; 8] = [
    "allow_http",
    "ca_file",
    "headers",
    HEADER_VARIABLES,
    "hide_tools",
    "proxy",
    "store",
    "token_header",
];

/// A server, a token or none for OAuth, and mcp-remote's cache folder for OAuth.
type Identity = (ServerAddress, Option<String>, Option<String>);

/// The table of a host's file that is being moved.
#[derive(Default)]
pub struct Table {
    pub names: BTreeSet<String>,
    /// The logins that its entries use. Two OAuth entries for one URL stand for two logins.
    pub logins: BTreeSet<ServerAddress>,
}

pub struct Servers {
    pub file: SettingsFile,
    pub logins: Logins,
    /// What `config.toml` has, and is to have, for each server.
    entries: BTreeMap<ServerAddress, Edit>,
    pub table: Table,
    /// The logins for each identity, with the name of an entry that uses each.
    chosen: BTreeMap<Identity, Vec<(String, ServerAddress)>>,
    /// The token of each of those logins.
    pub tokens: BTreeMap<ServerAddress, Option<String>>,
    /// The server that each variable is for. One name for two would send a secret to the wrong one.
    owners: BTreeMap<String, ServerAddress>,
}

/// How a need is met. Nothing is reserved until [`Servers::take`].
pub struct Met {
    pub address: ServerAddress,
    pub settings: Fields,
    /// For the entry's `env`.
    pub variables: Vec<(String, String)>,
    pub token: Option<String>,
    identity: Identity,
    name: String,
}

impl Servers {
    pub fn read(paths: &Paths, config: &config::Config, logins: Logins) -> Result<Self> {
        config.check_servers()?;
        let file = SettingsFile::read(&paths.config(), Format::Toml)?;
        let mut entries = BTreeMap::new();
        for (key, fields) in file.value["server"].as_object().into_iter().flatten() {
            let (keys, before) = (vec!["server".into(), key.clone()], fields.as_object().cloned());
            entries.insert(
                ServerAddress::parse(key, None)?,
                Edit { keys, after: before.clone(), before },
            );
        }
        let owners = config.servers().flat_map(|(address, settings)| {
            settings.variables().map(move |name| (name.to_owned(), address.clone()))
        });
        let (table, chosen, tokens) = Default::default();
        Ok(Self { file, logins, entries, table, chosen, tokens, owners: owners.collect() })
    }

    fn settings(&self, address: &ServerAddress) -> Option<&Fields> {
        self.entries.get(address)?.after.as_ref()
    }

    /// Whether anything shows that the server of `need` is reached with OAuth.
    pub fn shows_oauth(&self, need: &Need) -> bool {
        let mut keys = need
            .settings
            .keys()
            .chain(self.settings(&need.address).into_iter().flat_map(Fields::keys));
        need.hints_at_oauth
            || need.secrets.iter().any(|secret| secret.header.is_none())
            || keys.any(|key| !NOT_OF_OAUTH.contains(&key.as_str()))
            || self.logins.may_be_oauth(&need.address)
    }

    pub fn is_in_config(&self, address: &ServerAddress) -> bool {
        self.entries.contains_key(address)
    }

    /// `name` is the entry's, and labels a second login. `earlier` is what the entry has met so far.
    pub fn meet(&self, need: &Need, name: &str, earlier: &[Met]) -> Result<Met> {
        let address = self.login_for(need, name, earlier)?;
        let mut met = Met {
            address,
            settings: need.settings.clone(),
            variables: vec![],
            token: need.token.clone(),
            identity: identity(need),
            name: name.into(),
        };
        for secret in &need.secrets {
            let variable = self.variable_for(secret, &met);
            match &secret.header {
                Some(header) => {
                    met.settings.entry(HEADER_VARIABLES).or_insert(json!({}))[header] =
                        json!(variable)
                }
                None => drop(met.settings.insert(SECRET.into(), json!(variable))),
            }
            met.variables.push((variable, secret.value.clone()));
        }
        let none = Fields::new();
        match self.settings(&met.address).or(self.logins.has(&met.address).then_some(&none)) {
            Some(present) => met.settings = merged(&met.address, present, &met.settings)?,
            // An entry for the label hides the server's own, whose route it still needs.
            None => {
                let own = self.settings(&need.address).into_iter().flatten();
                for (key, value) in
                    own.filter(|(key, _)| ["proxy", "ca_file"].contains(&key.as_str()))
                {
                    met.settings.entry(key).or_insert(value.clone());
                }
            }
        }
        let edit = new_entry(&met.address, met.settings.clone());
        check("its settings for config.toml".as_ref(), &Format::Toml.edit("", &[edit])?)?;
        Ok(met)
    }

    fn login_for(&self, need: &Need, name: &str, earlier: &[Met]) -> Result<ServerAddress> {
        let is_taken =
            |address: &ServerAddress| need.token.is_none() && self.table.logins.contains(address);
        let chosen = self.chosen.get(&identity(need)).map_or(&[][..], |it| it);
        let is_anothers = |address: &ServerAddress| {
            need.token.is_none()
                && chosen.iter().any(|(user, it)| it == address && self.table.names.contains(user))
        };
        let mut shared = chosen.iter().filter(|(_, address)| !is_taken(address));
        let of_same_name = shared.clone().find(|(user, _)| user == name);
        if let Some((_, address)) = of_same_name.or_else(|| shared.find(|(_, it)| !is_anothers(it)))
        {
            return Ok(address.clone());
        }
        let is_free = |address: &ServerAddress| {
            // An entry with no login yet may be waiting for an OAuth one.
            let is_for_token = |settings: &Fields| {
                let says_nothing_of_oauth = |key: &String| NOT_OF_OAUTH.contains(&key.as_str());
                !settings.is_empty() && settings.keys().all(says_nothing_of_oauth)
            };
            let is_unused =
                || !self.logins.has(address) && self.settings(address).is_none_or(is_for_token);
            // The other users of an OAuth login lack this entry's variables.
            let would_break_others = need.secrets.iter().any(|secret| secret.header.is_some())
                && self.logins.may_be_oauth(address)
                && self.settings(address).is_none_or(|it| !it.contains_key(HEADER_VARIABLES));
            !self.tokens.contains_key(address)
                && !is_taken(address)
                && !would_break_others
                && earlier.iter().all(|met| met.address != *address)
                && need
                    .token
                    .as_ref()
                    .is_none_or(|it| is_unused() || self.logins.holds(address, it))
        };
        let mut label: String = entry::name(name).chars().take(48).collect();
        if label.is_empty() {
            label = "login".into();
        }
        let mut address = need.address.clone();
        for numbered in numbered(&label, '-') {
            if is_free(&address) {
                break;
            }
            address = ServerAddress::parse(need.address.url.as_str(), Some(&numbered))?;
        }
        Ok(address)
    }

    fn variable_for(&self, secret: &EntrySecret, met: &Met) -> String {
        let named = self.settings(&met.address).and_then(|settings| match &secret.header {
            Some(header) => settings.get(HEADER_VARIABLES)?.get(header)?.as_str(),
            None => settings.get(SECRET)?.as_str(),
        });
        let host = met.address.url.host_str().unwrap_or_default().trim_start_matches("mcp.");
        let made = format!("MCP-{host}-{}", secret.header.as_deref().unwrap_or("client-secret"));
        let made = entry::name(&made).replace('-', "_").to_uppercase();
        let own = secret.variable.clone().filter(|name| *name == name.to_uppercase());
        let is_free = |name: &String| {
            !self.owners.contains_key(name) && met.variables.iter().all(|(taken, _)| taken != name)
        };
        let free = || own.into_iter().chain(numbered(&made, '_')).find(is_free);
        named.map(String::from).or_else(free).expect("the numbers do not run out")
    }

    pub fn take(&mut self, met: &Met) {
        let address = &met.address;
        self.chosen
            .entry(met.identity.clone())
            .or_default()
            .push((met.name.clone(), address.clone()));
        self.table.logins.insert(address.clone());
        self.tokens.insert(address.clone(), met.token.clone());
        self.owners.extend(met.variables.iter().map(|(name, _)| (name.clone(), address.clone())));
        // An empty entry tells a bare `login` of the server, but must not copy a key in its URL.
        let is_announced = met.token.is_none() && !may_have_key(address);
        if let Some(edit) = self.entries.get_mut(address) {
            edit.after = Some(met.settings.clone());
        } else if is_announced || address.label().is_some() || !met.settings.is_empty() {
            self.entries.insert(address.clone(), new_entry(address, met.settings.clone()));
        }
    }

    /// What `config.toml` is to be, if it changes.
    pub fn text(&self) -> Result<Option<String>> {
        let edits: Vec<_> =
            self.entries.values().filter(|it| it.before != it.after).cloned().collect();
        let text = (!edits.is_empty()).then(|| self.file.edited(&edits)).transpose()?;
        text.iter().try_for_each(|text| check(&self.file.path, text))?;
        Ok(text)
    }
}

fn identity(need: &Need) -> Identity {
    let folder = need.cache_folder.clone().filter(|_| need.token.is_none());
    (need.address.clone(), need.token.clone(), folder)
}

/// `base`, and then `base` with 2, 3 and so on.
fn numbered(base: &str, joint: char) -> impl Iterator<Item = String> {
    std::iter::once(base.into()).chain((2..).map(move |number| format!("{base}{joint}{number}")))
}

fn new_entry(address: &ServerAddress, settings: Fields) -> Edit {
    Edit { keys: vec!["server".into(), address.to_string()], before: None, after: Some(settings) }
}

fn check(path: &std::path::Path, text: &str) -> Result<()> {
    if text.len() > 1 << 20 {
        return Err(
            Error::setup("config.toml would be larger than 1 MiB").remedy("move fewer hosts")
        );
    }
    config::parse(path, text, |_| Vec::new()).check_servers()
}

fn merged(address: &ServerAddress, present: &Fields, wanted: &Fields) -> Result<Fields> {
    let conflicts = |key: &&String| match (present.get(*key), wanted.get(*key)) {
        (None, _) => !HARMLESS_TO_ADD.contains(&key.as_str()),
        (_, None) => HARMFUL_TO_GET.contains(&key.as_str()),
        (present, wanted) => present != wanted,
    };
    if let Some(key) = present.keys().chain(wanted.keys()).find(conflicts) {
        let cause = format!(
            "its `{key}` differs from that of another entry, login or setting for this server"
        );
        let server = masked(address);
        let remedy = match wanted.get(key) {
            // A table may hold a header's value, which the plan must not show.
            Some(value) if !value.is_object() => {
                format!("if it suits them all, set `{key} = {value}` for {server} in config.toml")
            }
            None => format!(
                "if it suits them all, remove `{key}` for {server} from config.toml or the other entry"
            ),
            Some(_) => "make them agree, here or in config.toml".into(),
        };
        return Err(Error::setup(cause).remedy(remedy));
    }
    Ok(present
        .iter()
        .chain(wanted)
        .map(|(key, value)| (key.clone(), Value::clone(value)))
        .collect())
}
