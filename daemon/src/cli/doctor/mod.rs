//! `bearerd doctor`. It only looks: it starts no daemon, sends no credential and repairs nothing.
//!
//! A new check is a function from the [`Scene`] to its findings, and a row in [`CHECKS`].

mod accounts;
mod daemon;
mod files;
mod finding;
mod issuers;
mod logins;
mod redaction;
mod rivals;
mod service;
mod state;
mod variables;

use std::env::consts::{ARCH, OS};
use std::rc::Rc;

use bearerd_proto::{AccountState, AccountStatus, Paths, Result, Status, is_server_url};

use super::output;
use crate::config::Config;
use crate::issuer::{self, Environment, EnvironmentAccount};
use crate::lifecycle;
use crate::os::Lock;
use crate::store::Inspection;
use finding::Finding;
use redaction::Redaction;

const VERSION: &str = env!("CARGO_PKG_VERSION");

type Check = fn(&Scene) -> Vec<Finding>;

const CHECKS: &[(&str, Check)] = &[
    ("files", files::check),
    ("database", files::check_database),
    ("variables", variables::check),
    ("config", logins::check_config),
    ("daemon", daemon::check),
    ("holders", daemon::check_holders),
    ("accounts", accounts::check),
    ("logins", logins::check),
    ("service", service::check),
    ("rivals", rivals::check),
    ("issuers", issuers::check),
];

/// Check the set-up, and name the fix for what is wrong. The output is safe to paste in
/// a bug report
#[derive(clap::Args)]
pub struct Doctor {}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let scene = Scene::observe(Paths::from_env()?);
        let redaction = Redaction::new(&scene.paths);
        output::line(&format!("bearerd {VERSION} on {OS} {ARCH}\n"))?;
        let mut findings = Vec::new();
        for (topic, check) in CHECKS {
            for finding in check(&scene) {
                output::line(&finding.describe(topic, &redaction))?;
                findings.push(finding);
            }
        }
        finding::conclude(&findings)
    }
}

/// What more than one check looks at.
struct Scene {
    paths: Paths,
    config: Rc<Config>,
    environment: Result<Environment>,
    /// The pid that has the daemon's lock, and its answer.
    daemon: Option<(u32, Result<Status>)>,
    /// `credentials.db`, as it is on disk now.
    stored: Inspection,
}

impl Scene {
    fn observe(paths: Paths) -> Self {
        // The lock is asked first, since a connection to a service's socket would start the daemon.
        let status = || lifecycle::client(&paths)?.status();
        let daemon = Lock::owner(&paths.lock()).map(|pid| (pid, status()));
        let stored = Inspection::of(&paths.credentials());
        let config = issuer::config_file(&paths).current();
        Self { paths, config, environment: Environment::read(), daemon, stored }
    }

    fn status(&self) -> Option<&Status> {
        self.daemon.as_ref()?.1.as_ref().ok()
    }

    /// The environment's accounts.
    fn keys(&self) -> impl Iterator<Item = &EnvironmentAccount> {
        self.environment.iter().flat_map(|environment| &environment.accounts)
    }

    /// The accounts whose keys the daemon has or can borrow.
    fn held(&self) -> impl Iterator<Item = &AccountStatus> {
        let accounts = self.status().into_iter().flat_map(|status| &status.accounts);
        accounts
            .filter(|account| account.state != AccountState::NoKeys && !is_server_url(&account.id))
    }
}
