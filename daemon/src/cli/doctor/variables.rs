//! The environment. Variables are named, and their values never shown.

use std::collections::BTreeSet;
use std::env;

use bearerd_proto::{AccountStatus, Error};

use super::finding::Finding;
use super::observed::Observed;
use crate::issuer::{Environment, EnvironmentAccount};
use crate::log;

const PROXIES: [&str; 2] = ["HTTPS_PROXY", "ALL_PROXY"];

pub fn check(observed: &Observed) -> Vec<Finding> {
    let Environment { mistakes, config, .. } = &observed.environment;
    let mut findings: Vec<_> = mistakes.iter().map(|(_, error)| Finding::failed(error)).collect();
    findings.extend(observed.keys().map(|keys| account(keys, observed)));
    if findings.is_empty() && observed.held().next().is_none() {
        // It may be right, as a wrapped server's own name.
        let doubt = |it: Error| Finding::unchecked(it.cause(), it.remedy.as_deref().unwrap_or(""));
        findings.extend(observed.environment.misspelt_keys().into_iter().map(doubt));
    }
    if findings.is_empty() {
        let fact = "no keys are set here, and a program that has them on the daemon's side gives them to it";
        findings.push(Finding::fine(fact));
    }
    findings.extend(mismatches(observed));
    if config.check_issuers().is_err() {
        let fact = "an issuer's variables were not read, as its entry in config.toml has a mistake";
        findings.push(Finding::fine(fact));
    }
    findings.extend(log::level().err().as_ref().map(Finding::failed));
    let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
    let proxy = PROXIES.into_iter().find(|name| is_set(name) || is_set(&name.to_lowercase()));
    findings.extend(proxy.map(|name| Finding::fine(format!("{name} names a proxy"))));
    findings
}

/// The names for which a market or a base URL that is set here rules out every account.
fn mismatches(observed: &Observed) -> Vec<Finding> {
    let known = observed.status().map_or(&[][..], |status| &status.accounts);
    let own_keys = |name: &str| observed.keys().find(|keys| keys.identity.name == name);
    let mismatch = |name: &String| {
        let is_meant = |account: &&AccountStatus| match own_keys(name) {
            // A key with its secret defines the account, and nothing binds it.
            Some(keys) => keys.key_pair.is_none() && keys.identity.id == account.id,
            None => account.names.contains(name),
        };
        let check = |account| observed.environment.bindings.check(account, Some(name), known);
        let error = known.iter().filter(is_meant).map(check).reduce(Result::or)?.err()?;
        Some(Finding::failed(&error).about(name))
    };
    let names = observed.held().flat_map(|account| &account.names);
    let names: BTreeSet<_> = names.chain(observed.keys().map(|keys| &keys.identity.name)).collect();
    names.into_iter().filter_map(mismatch).collect()
}

fn account(
    EnvironmentAccount { identity, variables, key_pair }: &EnvironmentAccount,
    observed: &Observed,
) -> Finding {
    let (key, secret) = (&variables.key, &variables.secret);
    let finding = if key_pair.is_some() {
        Finding::fine(format!("{key} and {secret} are set"))
    } else if observed.held().any(|account| account.id == identity.id) {
        Finding::fine(format!("{key} is set, and the daemon has its secret"))
    } else {
        Finding::wrong(
            format!("{key} is set without {secret}, and no daemon has that secret"),
            format!("set {secret}, or run `bearerd start` where it is set"),
        )
    };
    finding.about(&identity.name)
}
