//! The server's environment: ours, with stand-ins wherever a real key or secret was.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::process::Command;

use bearerd_proto::tidy;

use super::accounts::Given;
use super::names::{Alias, Names, Role};
use crate::config::Config;
use crate::http::RUN_PROXY_USER;
use crate::issuer::{Environment, STAND_INS, api_of};
use crate::os::{self, SupervisedChild};
use crate::secret::Secret;

/// Those that apply to plain HTTP.
pub const PLAIN_PROXIES: [&str; 4] = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
pub const PROXY_EXCEPTIONS: [&str; 2] = ["no_proxy", "NO_PROXY"];

pub struct Variables {
    values: BTreeMap<OsString, OsString>,
    /// Each real value, with what the server sees in its place.
    replacements: Vec<(Secret, String)>,
}

impl Variables {
    pub fn of_process() -> Self {
        let named = |(name, value): (OsString, _)| {
            (name.into_string().map_or_else(|raw| raw, |name| spelled(&name)), value)
        };
        Self { values: env::vars_os().map(named).collect(), replacements: Vec::new() }
    }

    /// Ours, without the keys of the accounts that `names` leaves out. That goes by the variables,
    /// since an account with a mistake in its settings has a real secret all the same.
    pub fn inherited(names: &Names, config: &Config, aliases: &[Alias]) -> Self {
        let mut all = Self::of_process();
        let usual = Environment::named_accounts(config).into_iter();
        let usual =
            usual.flat_map(|(account, it)| [(account.clone(), it.key), (account, it.secret)]);
        let own = aliases.iter().filter(|alias| alias.role.is_of_keys());
        for (account, name) in usual.chain(own.map(|it| (it.account.clone(), it.name.clone()))) {
            if !names.includes(&account) {
                all.remove_everywhere(&name);
            }
        }
        all
    }

    /// `None` unsets it.
    pub fn set(&mut self, name: &str, value: Option<OsString>) {
        match value {
            Some(value) => self.values.insert(spelled(name), value),
            None => self.values.remove(&spelled(name)),
        };
    }

    /// Unsets a variable, and takes its value out of all others and of the arguments.
    pub fn remove_everywhere(&mut self, name: &str) {
        if let Some(real) = self.text(name).map(Secret::new) {
            self.hide(real, "");
        }
        self.values.remove(&spelled(name));
    }

    /// Gives the program the account's stand-ins, if it has any, and the base URL `url`.
    pub fn point_at(&mut self, url: &str, given: &Given, aliases: &[Alias]) {
        let Given { name, account, variables } = given;
        let (identity, stand_ins) = (&account.identity, account.stand_ins.as_ref());
        if let Some((real, stand_ins)) = account.key_pair.as_ref().zip(stand_ins) {
            self.hide(real.secret.clone(), &stand_ins.secret);
            self.hide(real.key.clone(), &stand_ins.key);
        }
        // An account without stand-ins is listed too, since its base URL is ours.
        let known = self.values.entry(spelled(STAND_INS)).or_default();
        known.push(format!("{}={} ", stand_ins.map_or("", |it| &it.key), identity.id));
        let usual = Role::ALL.map(|role| (role, role.usual_name(variables), ""));
        let own = aliases.iter().filter(|alias| alias.account == *name);
        for (role, name, path) in
            usual.into_iter().chain(own.map(|alias| (alias.role, &*alias.name, &*alias.path)))
        {
            let value = match role {
                Role::Key => stand_ins.map(|it| it.key.clone()),
                Role::Secret => stand_ins.map(|it| it.secret.clone()),
                Role::Url => {
                    let fixed = api_of(&identity.issuer).fixed_base_url(identity.is_virtual());
                    Some(
                        fixed.filter(|_| name == variables.origin).unwrap_or(url).to_owned() + path,
                    )
                }
                // The host's own word for it is the one that the server knows.
                Role::Market if self.text(name).is_some() || stand_ins.is_none() => None,
                Role::Market => identity.market.clone(),
            };
            self.values.extend(value.map(|value| (spelled(name), value.into())));
        }
    }

    fn hide(&mut self, real: Secret, stand_in: &str) {
        self.replacements.push((real, stand_in.into()));
        // One may be a part of another. Of two equal ones, that with a stand-in goes first.
        self.replacements
            .sort_by_key(|(real, stand_in)| (Reverse(real.expose().len()), stand_in.is_empty()));
    }

    /// `value` without any real key or secret.
    fn with_stand_ins(&self, value: &OsStr) -> OsString {
        let original = value.to_string_lossy();
        let replace =
            |text: String, (real, stand_in): &(Secret, String)| real.replace_in(&text, stand_in);
        let text = self.replacements.iter().fold(original.to_string(), replace);
        if text == original { value.into() } else { text.into() }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.values.get(&spelled(name))?.to_str().map(tidy).filter(|text| !text.is_empty())
    }

    /// Another proxy than ours would be sent the token, and could not reach the gateway.
    fn keep_off_proxies(&mut self) {
        let listed = PROXY_EXCEPTIONS.iter().find_map(|name| self.text(name));
        let proxy = PLAIN_PROXIES.iter().find_map(|name| self.text(name));
        if proxy.is_some_and(|url| !url.contains(RUN_PROXY_USER)) && listed != Some("*") {
            let list = listed.into_iter().chain(["127.0.0.1"]).collect::<Vec<_>>().join(",");
            self.values.extend(PROXY_EXCEPTIONS.map(|name| (spelled(name), list.as_str().into())));
        }
    }

    /// The command that runs `words` with these variables alone.
    pub fn command(mut self, words: &[OsString]) -> Command {
        self.keep_off_proxies();
        let mut command = SupervisedChild::command(&words[0]);
        command.args(words[1..].iter().map(|argument| self.with_stand_ins(argument)));
        let values = self.values.iter().map(|(name, value)| (name, self.with_stand_ins(value)));
        command.env_clear().envs(values);
        command
    }
}

fn spelled(name: &str) -> OsString {
    os::variable_name(name.into()).into()
}
