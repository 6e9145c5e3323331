//! `bearerd doctor`. It only looks: it starts no daemon, sends no credential and repairs nothing.
//!
//! A new check is a function from what was [`Observed`] to its findings, and a row in [`CHECKS`].

mod accounts;
mod daemon;
mod endpoint;
mod files;
mod finding;
mod issuers;
mod logins;
mod observed;
mod redaction;
mod rivals;
mod service;
mod state;
mod variables;

use std::env::consts::{ARCH, OS};

use bearerd_proto::{Paths, Result};

use super::output;
use daemon::VERSION;
use finding::Finding;
use observed::Observed;
use redaction::Redaction;

type Check = fn(&Observed) -> Vec<Finding>;

const CHECKS: &[(&str, Check)] = &[
    ("files", files::check),
    ("database", files::check_database),
    ("variables", variables::check),
    ("config", logins::check_config),
    ("daemon", daemon::check),
    ("endpoint", endpoint::check_for_containers),
    ("holders", daemon::check_holders),
    ("accounts", accounts::check),
    ("logins", logins::check),
    ("service", service::check),
    ("rivals", rivals::check),
    ("issuers", issuers::check),
];

/// With `BEARERD_SOCKET`, the files, locks, service and route here are not the daemon's.
const CHECKS_AT_GIVEN_ENDPOINT: &[(&str, Check)] = &[
    ("endpoint", endpoint::check),
    ("variables", variables::check),
    ("daemon", daemon::check),
    ("accounts", accounts::check),
    ("logins", logins::check),
];

/// Check the set-up, and name the fix for what is wrong. The output is safe to paste in
/// a bug report
#[derive(clap::Args)]
pub struct Doctor {}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let observed = Observed::take(Paths::from_env()?)?;
        let redaction = Redaction::new(&observed.paths, observed.logins());
        output::line(&format!("bearerd {VERSION} on {OS} {ARCH}\n"))?;
        let mut findings = Vec::new();
        let is_given = observed.paths.given_endpoint().is_some();
        for (topic, check) in if is_given { CHECKS_AT_GIVEN_ENDPOINT } else { CHECKS } {
            for finding in check(&observed) {
                output::line(&finding.describe(topic, &redaction))?;
                findings.push(finding);
            }
        }
        finding::conclude(&findings)
    }
}
