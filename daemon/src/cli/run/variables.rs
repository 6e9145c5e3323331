//! The server's environment: ours, with stand-ins wherever a real key or secret was.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::{OsStr, OsString};

use bearerd_proto::tidy;

use super::names::{Alias, Role};
use crate::gateway::Gateway;
use crate::issuer::{self, EnvironmentAccount, STAND_INS};
use crate::os;
use crate::secret::Secret;

const PROXIES: [&str; 4] = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
const PROXY_EXCEPTIONS: [&str; 2] = ["no_proxy", "NO_PROXY"];

pub struct Variables {
    values: BTreeMap<OsString, OsString>,
    /// Each real value, with what the server sees in its place.
    replacements: Vec<(Secret, String)>,
    /// The variables that lead the server to a gateway.
    pub leading_to_gateway: BTreeSet<String>,
}

impl Variables {
    pub fn inherited() -> Self {
        let named = |(name, value): (OsString, _)| {
            (name.into_string().map_or_else(|raw| raw, |name| spelled(&name)), value)
        };
        Self {
            values: env::vars_os().map(named).collect(),
            replacements: Vec::new(),
            leading_to_gateway: BTreeSet::new(),
        }
    }

    /// Keeps an account from the server altogether. It goes by the variables, since an account
    /// with a mistake in its settings has a real secret all the same.
    pub fn withhold(&mut self, variables: &issuer::Variables) {
        self.remove_everywhere(&variables.key);
        self.remove_everywhere(&variables.secret);
    }

    /// The same for a key or a secret that came under the server's own name for it.
    pub fn withhold_alias(&mut self, alias: &Alias) {
        if matches!(alias.role, Role::Key | Role::Secret) {
            self.remove_everywhere(&alias.name);
        }
    }

    /// Unsets a variable, and takes its value out of all others and of the arguments.
    fn remove_everywhere(&mut self, name: &str) {
        if let Some(real) = self.text(name).map(Secret::new) {
            self.hide(real, "");
        }
        self.values.remove(&spelled(name));
    }

    pub fn point_at(&mut self, gateway: &Gateway, keys: &EnvironmentAccount, aliases: &[Alias]) {
        let (key, secret) = (&gateway.account.stand_ins.key, &gateway.account.stand_ins.secret);
        if let Some(real) = &keys.key_pair {
            self.hide(real.secret.clone(), secret);
            self.hide(real.key.clone(), key);
        }
        let known = self.values.entry(spelled(STAND_INS)).or_default();
        known.push(format!("{key}={} ", keys.identity.id));
        let usual = Role::ALL.map(|role| (role, role.usual_name(&keys.variables), ""));
        let own = aliases.iter().filter(|alias| alias.account == keys.identity.name);
        for (role, name, path) in
            usual.into_iter().chain(own.map(|alias| (alias.role, &*alias.name, &*alias.path)))
        {
            let value = match role {
                Role::Key => key.clone(),
                Role::Secret => secret.clone(),
                Role::Url => {
                    issuer::api_of(&keys.identity.issuer)
                        .fixed_base_url(keys.identity.is_virtual())
                        .filter(|_| name == keys.variables.origin)
                        .map_or_else(|| gateway.url(), String::from)
                        + path
                }
                // The host's own word for it is the one that the server knows.
                Role::Market if self.text(name).is_some() => continue,
                Role::Market => keys.identity.market.clone().unwrap_or_default(),
            };
            self.leading_to_gateway.extend((role != Role::Market).then(|| name.to_owned()));
            self.values.insert(spelled(name), value.into());
        }
    }

    fn hide(&mut self, real: Secret, stand_in: &str) {
        self.replacements.push((real, stand_in.into()));
        // One may be a part of another. Of two equal ones, that with a stand-in goes first.
        self.replacements
            .sort_by_key(|(real, stand_in)| (Reverse(real.expose().len()), stand_in.is_empty()));
    }

    /// `value` without any real key or secret.
    pub fn with_stand_ins(&self, value: &OsStr) -> OsString {
        let original = value.to_string_lossy();
        let replace =
            |text: String, (real, stand_in): &(Secret, String)| real.replace_in(&text, stand_in);
        let text = self.replacements.iter().fold(original.to_string(), replace);
        if text == original { value.into() } else { text.into() }
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.values.get(&spelled(name))?.to_str().map(tidy).filter(|text| !text.is_empty())
    }

    /// A proxy would be sent the token, and could not reach the gateway.
    fn keep_off_proxies(&mut self) {
        let listed = PROXY_EXCEPTIONS.iter().find_map(|name| self.text(name));
        if PROXIES.iter().any(|name| self.text(name).is_some()) && listed != Some("*") {
            let list = listed.into_iter().chain(["127.0.0.1"]).collect::<Vec<_>>().join(",");
            self.values.extend(PROXY_EXCEPTIONS.map(|name| (spelled(name), list.as_str().into())));
        }
    }

    pub fn finish(mut self) -> Vec<(OsString, OsString)> {
        self.keep_off_proxies();
        self.values.iter().map(|(name, value)| (name.clone(), self.with_stand_ins(value))).collect()
    }
}

fn spelled(name: &str) -> OsString {
    os::variable_name(name.into()).into()
}
