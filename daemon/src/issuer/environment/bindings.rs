//! What a caller's market and base URL variables require of the account that it is given.
//!
//! They count also without a key, when the daemon picks the account: one who sets a paper market
//! must never get a real token.

use std::collections::BTreeMap;

use bearerd_proto::{AccountStatus, Error, Result, printable};
use url::Url;

use super::account::Market;
use super::values::{Values, account_name};
use crate::issuer::configured::api_of;
use crate::issuer::issuance::Issuer;

/// By account name, the variables that are set. A mistake in one stops only the accounts it binds.
#[derive(Default)]
pub struct Bindings {
    markets: BTreeMap<String, Setting<Market>>,
    origins: BTreeMap<String, Setting<Url>>,
    /// The ids of the accounts that an enclosing `bearerd run` serves.
    wrapped: Vec<String>,
}

struct Setting<T> {
    variable: String,
    value: Result<T>,
}

impl Bindings {
    pub(super) fn add(&mut self, values: &Values, issuer: &dyn Issuer) {
        let plain = issuer.variables();
        for suffix in values.suffixes_of(&plain, [&plain.market, &plain.origin]) {
            let (name, variables) = (account_name(issuer, suffix), plain.with_suffix(suffix));
            let market = values.market(&variables.market);
            let mut origin_variables = [&variables.origin, &plain.origin].into_iter();
            if let Some(variable) = origin_variables.find(|name| values.is_set(name)) {
                let value = match market {
                    Ok(Some(market)) => values.origin(issuer, &variables, Some(market)),
                    _ => values.url(variable),
                };
                self.origins.insert(name.clone(), Setting { variable: printable(variable), value });
            }
            if let Some(value) = market.transpose() {
                let variable = printable(&variables.market);
                self.markets.insert(name, Setting { variable, value });
            }
        }
        self.wrapped = values.stand_ins().map(|(_, id)| id.into()).collect();
    }

    /// Whether no variable of this issuer is set, or with `None` of any.
    pub fn is_empty_for(&self, issuer: Option<&str>) -> bool {
        let mut names = self.markets.keys().chain(self.origins.keys());
        !names.any(|name| issuer.is_none_or(|issuer| name.split(':').next() == Some(issuer)))
    }

    /// Fails if a variable rules `account` out.
    ///
    /// `name` is what the caller calls it. Without one, the variables of all its names count, and
    /// those with no suffix count where these are not set. `known` are the daemon's accounts.
    pub fn check(
        &self,
        account: &AccountStatus,
        name: Option<&str>,
        known: &[AccountStatus],
    ) -> Result<()> {
        let AccountStatus { id, origin, .. } = account;
        let issuer = id.split('@').next().unwrap_or_default();
        let names: Vec<_> = match name {
            Some(name) => vec![name],
            None => account.names.iter().map(String::as_str).collect(),
        };
        let markets = settings(&self.markets, &names, name.is_none().then_some(issuer));
        let origins = settings(&self.origins, &names, Some(issuer));
        let market = account.market.as_deref().unwrap_or(Market::Real.label());
        for Setting { variable, value } in &markets {
            let wanted = value.clone()?.label();
            if wanted != market {
                return Err(Error::setup(format!(
                    "{variable} asks for a {wanted} account, but the daemon has {id} as {market}"
                ))
                .remedy(format!(
                    "set the keys of a {wanted} account, or correct or unset {variable}"
                ))
                .variable(variable));
            }
        }
        for Setting { variable, value } in &origins {
            let wanted = value.clone()?;
            let wanted_origin = wanted.origin().ascii_serialization();
            let fixed = api_of(issuer).fixed_base_url(market == Market::Virtual.label());
            // `run` points the variable at its gateway, which stands for its account's origin.
            let is_wrapped = (wanted.host_str() == Some("127.0.0.1")
                || fixed == Some(&wanted_origin))
                && known
                    .iter()
                    .chain([account])
                    .any(|other| other.origin == *origin && self.wrapped.contains(&other.id));
            if !is_wrapped && wanted_origin != *origin {
                return Err(Error::setup(format!(
                    "{variable} is not the origin of {id}, which is {origin}"
                ))
                .remedy(format!("set the keys of an account there, or correct or unset {variable}"))
                .variable(variable));
            }
        }
        Ok(())
    }
}

/// Those of `names`, or if there is none, that of `fallback`.
fn settings<'a, T>(
    all: &'a BTreeMap<String, Setting<T>>,
    names: &[&str],
    fallback: Option<&str>,
) -> Vec<&'a Setting<T>> {
    let own: Vec<_> = names.iter().filter_map(|&name| all.get(name)).collect();
    if own.is_empty() { fallback.and_then(|name| all.get(name)).into_iter().collect() } else { own }
}
