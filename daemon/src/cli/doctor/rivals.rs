//! Programs that issue with one of our keys, and so kill the shared token.

use std::collections::BTreeMap;

use super::finding::Finding;
use super::observed::Observed;
use crate::{clock, store};

pub fn check(observed: &Observed) -> Vec<Finding> {
    let mut ours: BTreeMap<_, _> =
        store::cached_keys(observed.paths.token_cache()).into_iter().collect();
    ours.extend(
        observed.keys().map(|keys| (keys.identity.key_hash.clone(), keys.identity.name.clone())),
    );
    if ours.is_empty() {
        return Vec::new();
    }
    let live = store::keys_of_rival(&observed.paths, clock::now().wall);
    let rival = |account: &String| {
        Finding::wrong(
            "the mcp-lsopenapi server has a live token of its own for this key",
            "stop that server or give it another key: it and bearerd kill each other's tokens",
        )
        .about(account)
    };
    let shared = ours.iter().filter(|(key_hash, _)| live.contains(*key_hash));
    let mut findings: Vec<_> = shared.map(|(_, account)| rival(account)).collect();
    if findings.is_empty() {
        findings.push(Finding::fine(
            "no live token of the mcp-lsopenapi server was found for these keys",
        ));
    }
    findings
}
