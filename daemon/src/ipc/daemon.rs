//! What the daemon has, and how it lets go of its secrets when it stops or makes way for another.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use bearerd_proto::{EnvironmentOffer, Error, Mode, Offers, Paths, Result, Status};
use tokio::sync::Notify;

use super::holders::{self, HolderSession, Holders};
use crate::calls::Budgets;
use crate::clock::{self, SECOND};
use crate::config::ConfigFile;
use crate::credential::{Loan, Registry};
use crate::errors::stopping;
use crate::issuer::{Environment, EnvironmentAccount};
use crate::store::Slots;
use crate::{detached, http};

pub struct Daemon {
    pub registry: Registry,
    pub budgets: Budgets,
    pub slots: Slots,
    /// A client has asked us to stop.
    pub stop: Notify,
    config: Rc<ConfigFile>,
    holders: Holders,
    /// Our own keys, to pass to a holder when we make way for another daemon.
    environment: RefCell<Environment>,
    phase: Cell<Phase>,
    /// The part of `status` that never changes.
    description: Status,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Serving,
    /// The holders stay for the next daemon, and our own secrets end with us.
    Stopping,
    /// A holder has our secrets too.
    HandedOver,
    /// The holders exit with us.
    Ending,
}

impl Daemon {
    pub fn new(
        (paths, config): (&Paths, Rc<ConfigFile>),
        registry: Registry,
        slots: Slots,
        environment: Environment,
        mode: Mode,
        endpoint: &Path,
    ) -> Self {
        for (identity, keys) in environment.with_secrets() {
            let (secret, route) = (keys.sealing_key.clone(), http::route_digest());
            registry.borrow_keys(identity, Loan { secret, route, lender: keys.clone() });
        }
        let description = Status {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            mode,
            started_at: clock::now().wall / SECOND,
            program: detached::program().display().to_string(),
            endpoint: endpoint.display().to_string(),
            holders: Vec::new(),
            warnings: Vec::new(),
            problems: Vec::new(),
            accounts: Vec::new(),
        };
        Self {
            registry,
            budgets: Budgets::new(paths.clone()),
            slots,
            stop: Notify::new(),
            config,
            holders: Holders::default(),
            environment: RefCell::new(environment),
            phase: Cell::new(Phase::Serving),
            description,
        }
    }

    /// Passes our own secrets and route to a holder, which waits for the next daemon. After a
    /// failure nothing has changed, and we go on serving.
    pub fn hand_over(&self) -> Result<()> {
        if matches!(self.phase.get(), Phase::HandedOver | Phase::Ending) {
            return Ok(());
        }
        if let Some(mut unsaved) = self.registry.unsaved_login() {
            unsaved.message = format!(
                "a new daemon would lack a login that is not stored yet: {unsaved}. Mend that \
                 first, or give the login up with `bearerd stop`"
            );
            return Err(unsaved);
        }
        self.drop_unused_keys();
        let own = self.environment.borrow();
        let for_logins = own.offers(&self.config.current()).environment;
        if !own.accounts.is_empty() || for_logins != Some(EnvironmentOffer::default()) {
            detached::spawn(&["hold"], &own.accounts)?;
        }
        self.phase.set(Phase::HandedOver);
        Ok(())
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

    pub fn begin_to_stop(&self, keep_keys: bool) -> Result<()> {
        if keep_keys {
            self.hand_over()?;
        } else {
            self.phase.set(Phase::Ending);
        }
        self.stop.notify_one();
        Ok(())
    }

    /// Finishes the issuances that are under way, and releases the holders if we stop for good.
    pub async fn drain(&self) {
        if self.phase.get() == Phase::Serving {
            self.phase.set(Phase::Stopping);
        }
        self.registry.drain().await;
        if self.phase.get() == Phase::Ending {
            self.registry.return_loans();
            self.holders.wait_for_exits().await;
        }
    }

    /// The positions of the `offers` that would give us something new.
    pub fn needed(&self, offers: &Offers) -> Result<Vec<usize>> {
        match self.phase.get() {
            Phase::Serving => holders::needed(&self.registry, offers),
            // A holder that heard "not needed" from a daemon on its way out would exit with the keys.
            _ => Err(stopping()),
        }
    }

    pub fn admit_holder(&self, offers: &Offers, pid: u32) -> Result<HolderSession> {
        self.holders.admit(&self.registry, pid, offers, self.needed(offers)?)
    }

    pub async fn status(&self) -> Status {
        self.registry.check_database().await;
        let mut accounts = self.registry.status().await;
        accounts.iter_mut().for_each(|account| account.calls = self.budgets.calls(&account.id));
        let mut problems = self.registry.warnings();
        problems.extend(self.config.current().mistakes());
        let warnings = problems.iter().map(Error::to_string).collect();
        Status {
            holders: self.holders.pids(),
            warnings,
            problems,
            accounts,
            ..self.description.clone()
        }
    }
}
