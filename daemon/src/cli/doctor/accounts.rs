//! The brokers' accounts, and the names by which callers ask for them.

use std::collections::{BTreeMap, BTreeSet};

use bearerd_proto::{AccountState, AccountStatus, Error, Result, is_server_url};
use serde_json::Value;

use super::{Finding, Scene, state};
use crate::{clock, store};

pub fn check(scene: &Scene) -> Vec<Finding> {
    let accounts: Vec<_> = match scene.status() {
        Some(status) => {
            let brokers = status.accounts.iter().filter(|account| !is_server_url(&account.id));
            brokers.map(|account| (account.clone(), state::judge(account))).collect()
        }
        None => without_daemon(scene),
    };
    let ambiguous = ambiguous_names(accounts.iter().map(|(account, _)| account));
    let findings = accounts.into_iter().map(|(account, standing)| {
        let finding = standing.unwrap_or_else(|error| Finding::failed(&error));
        finding.about(&format!("{} ({})", account.names.join(","), account.id))
    });
    findings.chain(ambiguous).collect()
}

/// The accounts that have a past, as a daemon started from here would find them.
fn without_daemon(scene: &Scene) -> Vec<(AccountStatus, Result<Finding>)> {
    let limits = store::cached_limits(scene.paths.token_cache());
    let recorded = scene.stored.names.iter().map(|record| (&record.id, &record.name));
    let tried = scene.keys().map(|keys| (&keys.identity.id, &keys.identity.name));
    let mut names = BTreeMap::<_, BTreeSet<_>>::new();
    for (id, name) in recorded.chain(tried.filter(|(id, _)| limits.contains_key(*id))) {
        names.entry(id).or_default().insert(name.clone());
    }
    let standing = |id: &String| {
        let keys = scene.keys().find(|keys| keys.identity.id == *id);
        let key_pair = keys.and_then(|keys| keys.key_pair.as_ref());
        let secret = key_pair.ok_or_else(|| state::no_keys(id))?.sealing_key.fingerprint();
        let failure = limits.get(id).and_then(|limits| last_failure(limits, secret));
        failure.map_or_else(|| Ok(state::needs_daemon()), Err)
    };
    let describe = |(id, names): (&String, BTreeSet<String>)| {
        let names = names.into_iter().collect();
        (AccountStatus { id: id.clone(), names, ..AccountStatus::default() }, standing(id))
    };
    names.into_iter().map(describe).collect()
}

/// The refusal of this secret, or else the failure behind a cool-down that is not over.
fn last_failure(limits: &str, secret_fingerprint: &str) -> Option<Error> {
    let limits: Value = serde_json::from_str(limits).ok()?;
    let waits = ["backoff", "contest"].map(|kind| &limits["history"][kind]).into_iter();
    let in_force = waits.filter(|wait| wait["wait"]["ends_at"].as_i64() > Some(clock::now().wall));
    let mut error: Error = std::iter::once(&limits["refusals"][secret_fingerprint])
        .chain(in_force)
        .find_map(|cool_down| serde_json::from_value(cool_down["error"].clone()).ok())?;
    // It was counted from the failure, not from now.
    error.retry_after = None;
    Some(error)
}

/// EnvironmentAccount that the issuer refused are left out, since they may not count against a name.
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
