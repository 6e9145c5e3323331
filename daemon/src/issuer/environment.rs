//! Accounts from the process environment, which is the only place that a secret comes from.

mod bindings;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::rc::Rc;

use bearerd_proto::{Error, Identity, Offer, Offers, Paths, Result};

use super::values::{STAND_INS, Values, account_name};
use super::{Issuer, KeyPair, Variables};
use crate::config::{Config, ConfigFile};
use crate::lender::Lender;
use crate::oauth::ProcessEnvironment;
use bindings::Bindings;

/// One account as the environment gives it.
#[derive(Clone)]
pub struct EnvironmentAccount {
    pub identity: Identity,
    pub variables: Variables,
    /// A key without its secret picks the account, and cannot issue.
    pub key_pair: Option<Rc<KeyPair>>,
}

impl EnvironmentAccount {
    /// What tells a daemon of the secret without showing it.
    fn offer(&self) -> Option<Offer> {
        let sealing_key = hex::encode(self.key_pair.as_ref()?.sealing_key.expose());
        Some(Offer { identity: self.identity.clone(), sealing_key })
    }

    /// The variables that give another process this account, or none if it cannot issue.
    pub fn as_variables(&self) -> Vec<(&str, &str)> {
        let Some(key_pair) = &self.key_pair else { return Vec::new() };
        let Variables { key, secret, market, origin } = &self.variables;
        vec![
            (key, key_pair.key.expose()),
            (secret, key_pair.secret.expose()),
            (market, self.identity.market.as_deref().unwrap_or_default()),
            (origin, &self.identity.origin),
        ]
    }
}

/// Every account in the environment.
#[derive(Default)]
pub struct Environment {
    pub accounts: Vec<EnvironmentAccount>,
    /// Why the issuers of `config.toml` are unknown. The built-in ones work all the same.
    pub config_mistake: Option<Error>,
    pub bindings: Bindings,
    /// Each issuer's variables with no suffix, by its name.
    plain_variables: BTreeMap<String, Variables>,
}

impl Environment {
    /// Fails at the first mistake in any account's variables.
    pub fn read() -> Result<Self> {
        Self::read_with(BTreeMap::new())
    }

    /// The same, as if `more` were set too.
    pub fn read_with(more: BTreeMap<String, OsString>) -> Result<Self> {
        let mut values = Values::of_process();
        values.0.extend(more);
        let (environment, mistakes) = Self::read_what_is_right(&values);
        mistakes.into_iter().next().map_or(Ok(environment), |(_, mistake)| Err(mistake))
    }

    /// The accounts of which a key or a secret is set, whole or not.
    pub fn account_names(config: &Config) -> Result<Vec<String>> {
        Self::for_each_account(config, account_name)
    }

    /// The names of those accounts' keys and secrets.
    pub fn key_variables(config: &Config) -> Result<Vec<String>> {
        let pairs = Self::for_each_account(config, |issuer, suffix| {
            let Variables { key, secret, .. } = issuer.variables().with_suffix(suffix);
            [key, secret]
        });
        Ok(pairs?.concat())
    }

    fn for_each_account<T>(config: &Config, of: fn(&dyn Issuer, &str) -> T) -> Result<Vec<T>> {
        let (values, mut found) = (Values::of_process(), Vec::new());
        for issuer in super::configured::all(config)? {
            let suffixes = values.suffixes(&issuer.variables());
            found.extend(suffixes.into_iter().map(|suffix| of(&*issuer, suffix)));
        }
        Ok(found)
    }

    /// For a command about the account `name` alone, which another account's mistake does not stop.
    pub fn read_for(name: &str) -> Result<Self> {
        let (environment, mistakes) = Self::read_what_is_right(&Values::of_process());
        let own = mistakes.into_iter().find(|(account, _)| account == name);
        own.map_or(Ok(environment), |(_, mistake)| Err(mistake))
    }

    fn read_what_is_right(values: &Values) -> (Self, Vec<(String, Error)>) {
        let issuers =
            Paths::from_env().and_then(|paths| super::configured::all(&Config::load(&paths)?));
        let mut environment =
            Self { config_mistake: issuers.as_ref().err().cloned(), ..Self::default() };
        let mut mistakes = Vec::new();
        for issuer in issuers.unwrap_or_else(|_| super::built_in().into()) {
            environment.bindings.add(values, &*issuer);
            environment.plain_variables.insert(issuer.name().into(), issuer.variables());
            for suffix in values.suffixes(&issuer.variables()) {
                match values.account(&issuer, suffix) {
                    Ok(keys) => environment.accounts.extend(keys),
                    Err(mistake) => mistakes.push((account_name(&*issuer, suffix), mistake)),
                }
            }
        }
        (environment, mistakes)
    }

    /// The variables that can change which account `name` means, or `None` if they cannot be listed.
    pub fn variables_behind(&self, name: &str) -> Option<Vec<String>> {
        let (issuer, rest) = name.split_once(':').unwrap_or((name, ""));
        let plain = self.plain_variables.get(issuer)?;
        let mut own = plain.clone();
        let mut names = vec![STAND_INS.to_owned()];
        if !rest.is_empty() {
            own = plain.with_suffix(&format!("_{}", rest.to_uppercase()));
            // A suffix may be set in any case. Only a key in capitals, which wins, settles it.
            self.accounts.iter().find(|keys| keys.variables.key == own.key)?;
            names.push(plain.origin.clone());
        }
        names.extend([own.key, own.secret, own.market, own.origin]);
        Some(names)
    }

    /// What to tell one who expects this environment to give the daemon all its accounts.
    pub fn warning(&self) -> Option<String> {
        let mistake = self.config_mistake.as_ref()?;
        Some(format!("{mistake}. Until then, only the built-in issuers have accounts"))
    }

    /// What tells a daemon of all that this environment can lend, without showing any of it.
    pub fn offers(&self, config: &Config) -> Offers {
        let offers = self.accounts.iter().filter_map(EnvironmentAccount::offer).collect();
        let environment = ProcessEnvironment::offer(config.variables());
        Offers { offers, route: environment.route.clone(), environment: Some(environment) }
    }

    /// What makes the requests for each of the [`offers`](Self::offers), in their order.
    pub fn lenders(&self, config: Rc<ConfigFile>) -> Vec<Rc<dyn Lender>> {
        let accounts = self.with_secrets().map(|(_, keys)| keys.clone() as Rc<dyn Lender>);
        accounts.chain([Rc::new(ProcessEnvironment::new(config)) as _]).collect()
    }

    /// The accounts that can issue.
    pub fn with_secrets(&self) -> impl Iterator<Item = (&Identity, &Rc<KeyPair>)> {
        self.accounts.iter().filter_map(|keys| Some((&keys.identity, keys.key_pair.as_ref()?)))
    }
}
