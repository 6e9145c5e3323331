//! The brokers' accounts, and the names by which callers ask for them.

use std::collections::{BTreeMap, BTreeSet};

use bearerd_proto::{AccountState, AccountStatus, Result, is_server_url};

use super::finding::Finding;
use super::observed::Observed;
use super::state;
use crate::credential::StoredHistory;
use crate::issuer::EnvironmentAccount;
use crate::store;

pub fn check(observed: &Observed) -> Vec<Finding> {
    let accounts: Vec<_> = match observed.status() {
        Some(status) => {
            let brokers = status.accounts.iter().filter(|account| !is_server_url(&account.id));
            brokers.map(|account| (account.clone(), state::judge(account))).collect()
        }
        None if observed.paths.given_endpoint().is_some() => return Vec::new(),
        None => without_daemon(observed),
    };
    let ambiguous = ambiguous_names(accounts.iter().map(|(account, _)| account));
    let is_new = |keys: &&EnvironmentAccount| {
        keys.key_pair.is_some() && accounts.iter().all(|(known, _)| known.id != keys.identity.id)
    };
    let new = observed.keys().filter(is_new).map(|keys| &keys.identity.name);
    let mut others: Vec<_> = new.map(|name| state::untried(name).about(name)).collect();
    if accounts.is_empty() && observed.keys().next().is_none() {
        others.push(Finding::fine("there is none yet, so `bearerd token` needs keys or a URL"));
    }
    let findings = accounts.into_iter().map(|(account, standing)| {
        let finding = standing.unwrap_or_else(|error| Finding::failed(&error));
        finding.about(&format!("{} ({})", account.names.join(","), account.id))
    });
    findings.chain(others).chain(ambiguous).collect()
}

/// The accounts that have a past, as a daemon started from here would find them.
fn without_daemon(observed: &Observed) -> Vec<(AccountStatus, Result<Finding>)> {
    let limits = store::cached_limits(observed.paths.token_cache());
    let recorded = observed.stored.names.iter().map(|record| (&record.id, &record.name));
    let tried = observed.keys().map(|keys| (&keys.identity.id, &keys.identity.name));
    let mut names = BTreeMap::<_, BTreeSet<_>>::new();
    for (id, name) in recorded.chain(tried.filter(|(id, _)| limits.contains_key(*id))) {
        names.entry(id).or_default().insert(name.clone());
    }
    let standing = |id: &String| {
        let keys = observed.keys().find(|keys| keys.identity.id == *id);
        let key_pair = keys.and_then(|keys| keys.key_pair.as_ref());
        let secret = key_pair.ok_or_else(|| state::no_keys(id))?.sealing_key.fingerprint();
        let failure =
            limits.get(id).and_then(|limits| StoredHistory::parse(limits).last_failure(secret));
        failure.map_or_else(|| Ok(state::needs_daemon()), Err)
    };
    let describe = |(id, names): (&String, BTreeSet<String>)| {
        let names = names.into_iter().collect();
        (AccountStatus { id: id.clone(), names, ..AccountStatus::default() }, standing(id))
    };
    names.into_iter().map(describe).collect()
}

/// Accounts that the issuer refused are left out, since they may not count against a name.
fn ambiguous_names<'a>(accounts: impl Iterator<Item = &'a AccountStatus>) -> Vec<Finding> {
    let mut ids = BTreeMap::<_, Vec<_>>::new();
    for account in accounts.filter(|account| account.state != AccountState::Refused) {
        account.names.iter().for_each(|name| ids.entry(name).or_default().push(&*account.id));
    }
    let finding = |(name, ids): (&String, Vec<&str>)| {
        Finding::wrong(
            format!("{name} names {}, so a caller with no key gets neither", ids.join(" and ")),
            "run `bearerd forget ID` for all but one, and give the others' variables a suffix, \
             as in `_PAPER`",
        )
    };
    ids.into_iter().filter(|(_, ids)| ids.len() > 1).map(finding).collect()
}
