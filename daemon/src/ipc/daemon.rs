//! All that the daemon has to answer requests with.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use bearerd_proto::{Error, Offers, Paths, Result, Status};

use super::callers::Callers;
use super::holders::{self, HolderSession, Holders};
use super::token_lines::TokenLines;
use crate::calls::{Budgets, CallLog};
use crate::clock::{self, SECOND};
use crate::config::ConfigFile;
use crate::credential::{Loan, Registry};
use crate::errors::stopping;
use crate::http;
use crate::issuer::{self, Environment, EnvironmentAccount};
use crate::store::Slots;

/// Decides when the daemon stops. Requests only ask it.
pub trait Lifecycle {
    /// Agrees to stop, or fails and goes on serving. With `keep_keys`, a holder gets our secrets.
    fn stop(&self, daemon: &Daemon, keep_keys: bool) -> Result<()>;
    /// False once the daemon is on its way out.
    fn answers_offers(&self) -> bool;
}

/// What all connections share.
pub struct Daemon {
    pub registry: Registry,
    pub budgets: Budgets,
    pub call_log: Rc<CallLog>,
    pub(super) callers: Rc<Callers>,
    pub slots: Slots,
    pub(super) token_lines: TokenLines,
    pub lifecycle: Rc<dyn Lifecycle>,
    config: Rc<ConfigFile>,
    holders: Holders,
    /// Our own keys, to pass to a holder when we make way for another daemon.
    environment: RefCell<Environment>,
    /// The part of `status` that never changes.
    description: Status,
}

impl Daemon {
    pub fn new(
        paths: &Paths,
        registry: Registry,
        slots: Slots,
        environment: Environment,
        lifecycle: Rc<dyn Lifecycle>,
        description: Status,
    ) -> Self {
        for (identity, keys) in environment.with_secrets() {
            let (derived_key, route) = (keys.sealing_key.clone(), http::route_digest());
            registry.borrow_keys(identity, Loan { derived_key, route, lender: keys.clone() });
        }
        Self {
            registry,
            budgets: Budgets::new(paths.clone()),
            call_log: CallLog::new(paths.clone()),
            callers: Rc::default(),
            slots,
            token_lines: TokenLines::new(issuer::config_file(paths)),
            lifecycle,
            config: issuer::config_file(paths),
            holders: Holders::default(),
            environment: RefCell::new(environment),
            description,
        }
    }

    /// The accounts that we were started with, and still use.
    pub fn own_environment(&self) -> Ref<'_, Environment> {
        self.drop_unused_keys();
        self.environment.borrow()
    }

    /// Drops those of our own keys that were forgotten or replaced.
    pub fn drop_unused_keys(&self) {
        let is_used = |EnvironmentAccount { identity, key_pair, .. }: &EnvironmentAccount| {
            let secret = key_pair.as_ref().map(|keys| &keys.sealing_key);
            secret.is_some_and(|secret| {
                self.registry.has_keys(identity, secret, &http::route_digest())
            })
        };
        self.environment.borrow_mut().accounts.retain(is_used);
    }

    /// Tells every holder to exit, and waits a moment for that.
    pub async fn release_holders(&self) {
        self.registry.return_loans();
        self.holders.wait_for_exits().await;
    }

    /// The positions of the `offers` that would give us something new.
    pub fn needed(&self, offers: &Offers) -> Result<Vec<usize>> {
        if !self.lifecycle.answers_offers() {
            return Err(stopping());
        }
        holders::needed(&self.registry, offers)
    }

    pub fn admit_holder(&self, offers: &Offers, pid: u32) -> Result<HolderSession> {
        self.holders.admit(&self.registry, pid, offers, self.needed(offers)?)
    }

    pub async fn status(&self) -> Status {
        self.registry.check_database().await;
        let mut accounts = self.registry.status().await;
        let mut programs = self.callers.programs();
        for account in &mut accounts {
            account.calls = self.budgets.calls(&account.id);
            account.programs.extend(programs.remove(&account.id).unwrap_or_default());
        }
        let mut problems = self.registry.warnings();
        problems.extend(self.config.current().mistakes());
        let warnings = problems.iter().map(Error::to_string).collect();
        Status {
            now: Some(clock::now().wall / SECOND),
            holders: self.holders.pids(),
            warnings,
            problems,
            call_log_failure: self.call_log.failure().map(|error| error.to_string()),
            accounts,
            ..self.description.clone()
        }
    }
}
