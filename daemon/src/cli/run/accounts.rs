//! Which accounts a run has: those in the environment, and those that only the daemon has keys for.

use std::env;
use std::rc::Rc;

use bearerd_proto::{
    AccountState, AccountStatus, Error, ErrorCode, Identity, Result, is_account_id,
};

use super::names::Alias;
use crate::gateway::{Access, Account, Accounts};
use crate::issuer::{self, Environment, EnvironmentAccount, STAND_INS};

/// An account whose variables the program gets, under `name`.
pub struct Given {
    pub name: String,
    pub account: Rc<Account>,
    pub variables: issuer::Variables,
}

impl Given {
    /// Fails if a flag names a variable for stand-ins, and the account has none.
    pub fn check_can_fill(&self, aliases: &[Alias]) -> Result<()> {
        let Self { name, account, variables: issuer::Variables { key, secret, .. } } = self;
        let is_for_keys = |alias: &&Alias| alias.account == *name && alias.role.is_of_keys();
        match aliases.iter().find(is_for_keys).filter(|_| account.stand_ins.is_none()) {
            Some(alias) => Err(Error::setup(format!(
                "cannot fill {}: each call of `{name}` carries the secret, which only the daemon has",
                alias.name
            ))
            .remedy(format!("set {key} and {secret} here too"))),
            None => Ok(()),
        }
    }
}

pub fn of_environment(accounts: &Accounts, keys: &EnvironmentAccount) -> Result<Given> {
    let EnvironmentAccount { identity, variables, key_pair } = keys.clone();
    let key_pair = key_pair.ok_or_else(|| match env::var_os(STAND_INS) {
        Some(_) => Error::setup("this is already under `bearerd run`").remedy("wrap it only once"),
        None => Error::setup(format!("{} is set, but {} is not", variables.key, variables.secret))
            .remedy("set both, or neither")
            .variable(&variables.secret),
    })?;
    let name = identity.name.clone();
    Ok(Given { name, account: accounts.add(identity, Access::Keys(key_pair))?, variables })
}

/// The daemon's account that the user has called `name`.
pub fn named(
    accounts: &Accounts,
    name: &str,
    environment: &Environment,
    of_daemon: &[AccountStatus],
) -> Result<Given> {
    let variables = issuer::variables_of(name, &environment.config)?;
    let is_called_so = |account: &&AccountStatus| account.names.iter().any(|it| it == name);
    let check = |account| environment.bindings.check(account, Some(name), of_daemon);
    let called_so: Vec<_> = of_daemon.iter().filter(is_called_so).collect();
    let fitting: Vec<_> = called_so.iter().filter(|account| check(account).is_ok()).collect();
    let issuer::Variables { key, secret, .. } = &variables;
    let set_keys = format!("set {key} and {secret}, or those that --key-var and --secret-var name");
    match fitting[..] {
        [only] if only.state != AccountState::NoKeys => {
            let account = accounts.add(identity(only, name), Access::Named)?;
            Ok(Given { name: name.into(), account, variables })
        }
        [] | [_] => {
            called_so.first().filter(|_| fitting.is_empty()).map_or(Ok(()), |it| check(it))?;
            let cause = format!("the environment has no keys for `{name}`, and nor has the daemon");
            Err(Error::setup(cause).remedy(set_keys))
        }
        _ => {
            let cause = format!("the daemon knows {} accounts as `{name}`", fitting.len());
            Err(Error::new(ErrorCode::AmbiguousAccount, cause).remedy(set_keys))
        }
    }
}

/// All the daemon's accounts, for a program that has its keys in a place of its own. It gets no
/// stand-ins: a `.env` does not override the environment, so they would put the daemon's account,
/// which may be a real one, in the place of the program's own.
pub fn all_of_daemon(
    accounts: &Accounts,
    environment: &Environment,
    of_daemon: &[AccountStatus],
) -> Result<Vec<Given>> {
    let is_usable = |account: &&AccountStatus| {
        is_account_id(&account.id)
            && account.state != AccountState::NoKeys
            && environment.bindings.check(account, None, of_daemon).is_ok()
    };
    let mut given = Vec::new();
    for status in of_daemon.iter().filter(is_usable) {
        let name = status.names.first().unwrap_or(&status.id).clone();
        let account = accounts.add(identity(status, &name), Access::Found)?;
        // A base URL that the user has set is one that the program reads.
        let variables = issuer::variables_of(&name, &environment.config).ok();
        let variables = variables.filter(|it| env::var_os(&it.origin).is_some());
        given.extend(variables.map(|variables| Given { name, account, variables }));
    }
    if accounts.matching(|_| true).is_empty() {
        environment.misspelt_keys().into_iter().next().map_or(Ok(()), Err)?;
        return Err(Error::setup("the environment has no keys, and nor has the daemon").remedy(
            "set the broker's key and secret, here or in the host's entry for this server, or set \
             them once for `bearerd start`",
        ));
    }
    Ok(given)
}

/// Whether the market and base URL variables allow one of the daemon's accounts. One who has set
/// them for paper or for a sandbox must never reach a real one.
pub fn is_allowed(account: &Identity, environment: &Environment) -> bool {
    let Identity { id, name, origin, market, .. } = account.clone();
    let status =
        AccountStatus { id, names: vec![name], origin, market, ..AccountStatus::default() };
    environment.bindings.check(&status, None, &[]).is_ok()
}

fn identity(account: &AccountStatus, name: &str) -> Identity {
    let AccountStatus { id, origin, market, .. } = account.clone();
    let issuer = id.split('@').next().unwrap_or_default().into();
    Identity { id, name: name.into(), issuer, origin, market, ..Identity::default() }
}
