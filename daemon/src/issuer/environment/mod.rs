//! Accounts from the process environment, which is the only place that a secret comes from.

mod account;
mod bindings;
mod values;

use std::collections::BTreeMap;
use std::rc::Rc;

use bearerd_proto::{Error, Identity, Offers, Paths, Result};

use super::configured;
use super::issuance::KeyPair;
use super::variables::Variables;
use crate::config::{Config, ConfigFile};
use crate::lender::Lender;
use crate::oauth::LocalLender;
pub use account::EnvironmentAccount;
use bindings::Bindings;
pub use values::{IN_SANDBOX, STAND_INS};
use values::{Values, account_name};

/// Every account in the environment.
#[derive(Default)]
pub struct Environment {
    pub accounts: Vec<EnvironmentAccount>,
    /// The settings that the accounts were read with.
    pub config: Rc<Config>,
    /// The accounts whose variables have a mistake, by name. They are not among `accounts`.
    pub mistakes: Vec<(String, Error)>,
    pub bindings: Bindings,
}

impl Environment {
    /// Fails at the first mistake in any account's variables.
    pub fn read() -> Result<Self> {
        Self::read_with(BTreeMap::new())?.unless_mistaken(|_| true)
    }

    /// For a command about the account `name` alone, which another account's mistake does not stop.
    pub fn read_for(name: &str) -> Result<Self> {
        Self::read_with(BTreeMap::new())?.unless_mistaken(|account| account == name)
    }

    /// Reads what is right, and notes the mistakes. `aliases` gives, for a usual variable, the
    /// one that has its value instead.
    pub fn read_with(aliases: BTreeMap<String, String>) -> Result<Self> {
        let config = configured::config_file(&Paths::from_env()?).current();
        Ok(Self::of_values(&Values::of_process().with_aliases(aliases), config))
    }

    /// What a process with just these variables would read.
    pub fn of_variables(variables: BTreeMap<String, String>, config: Rc<Config>) -> Self {
        Self::of_values(
            &Values::of(variables.into_iter().map(|(a, b)| (a.into(), b.into()))),
            config,
        )
    }

    fn of_values(values: &Values, config: Rc<Config>) -> Self {
        let mut environment = Self { config: config.clone(), ..Self::default() };
        for issuer in configured::all(&config) {
            environment.bindings.add(values, &*issuer);
            for suffix in values.suffixes(&issuer.variables()) {
                match values.account(&issuer, suffix) {
                    Ok(account) => environment.accounts.extend(account),
                    Err(error) => {
                        environment.mistakes.push((account_name(&*issuer, suffix), error))
                    }
                }
            }
        }
        environment
    }

    /// Fails at the first mistake in an account whose name `counts`.
    pub fn unless_mistaken(self, counts: impl Fn(&str) -> bool) -> Result<Self> {
        let found = self.mistakes.iter().find(|(account, _)| counts(account));
        found.map(|(_, mistake)| mistake.clone()).map_or(Ok(self), Err)
    }

    /// By name, the variables of each account of which a key or a secret is set, whole or not.
    pub fn named_accounts(config: &Config) -> Vec<(String, Variables)> {
        let (values, mut found) = (Values::of_process(), Vec::new());
        for issuer in configured::all(config) {
            for suffix in values.suffixes(&issuer.variables()) {
                found
                    .push((account_name(&*issuer, suffix), issuer.variables().with_suffix(suffix)));
            }
        }
        found
    }

    /// The process's keys whose names are nearly right. They stop nothing, since a program may read them.
    pub fn misspelt_keys(&self) -> Vec<Error> {
        let (values, issuers) = (Values::of_process(), configured::all(&self.config));
        issuers.into_iter().filter_map(|issuer| values.misspelt_key(&issuer.variables())).collect()
    }

    /// The names of those accounts' keys and secrets.
    pub fn key_variables(config: &Config) -> Result<Vec<String>> {
        config.check_issuers()?;
        Ok(Self::named_accounts(config)
            .into_iter()
            .flat_map(|(_, it)| [it.key, it.secret])
            .collect())
    }

    /// The variables that can change which account `name` means, or `None` if they cannot be listed.
    pub fn variables_behind(&self, name: &str) -> Option<Vec<String>> {
        let own = configured::variables_of(name, &self.config).ok()?;
        let mut names = vec![STAND_INS.to_owned()];
        if let Some((issuer, _)) = name.split_once(':') {
            // A suffix may be set in any case. Only a key in capitals, which wins, settles it.
            self.accounts.iter().find(|keys| keys.variables.key == own.key)?;
            names.push(configured::variables_of(issuer, &self.config).ok()?.origin);
        }
        names.extend([own.key, own.secret, own.market, own.origin]);
        Some(names)
    }

    /// What to tell one who expects this environment to give the daemon all its accounts.
    pub fn warning(&self) -> Option<String> {
        let mistake = self.config.mistakes().into_iter().next()?;
        Some(format!("{mistake}. Until then, that entry cannot be used"))
    }

    /// What tells a daemon of all that this environment can lend, without showing any of it.
    pub fn offers(&self, config: &Config) -> Offers {
        let offers = self.accounts.iter().filter_map(EnvironmentAccount::offer).collect();
        let environment = LocalLender::offer(config.variables());
        Offers { offers, route: environment.route.clone(), environment: Some(environment) }
    }

    /// What makes the requests for each of the [`offers`](Self::offers), in their order.
    pub fn lenders(&self, config: Rc<ConfigFile>) -> Vec<Rc<dyn Lender>> {
        let accounts = self.with_secrets().map(|(_, keys)| keys.clone() as Rc<dyn Lender>);
        accounts.chain([Rc::new(LocalLender::new(config)) as _]).collect()
    }

    /// The accounts that can issue.
    pub fn with_secrets(&self) -> impl Iterator<Item = (&Identity, &Rc<KeyPair>)> {
        self.accounts.iter().filter_map(|keys| Some((&keys.identity, keys.key_pair.as_ref()?)))
    }
}
