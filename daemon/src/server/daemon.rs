//! What the daemon has, and how it lets go of its keys when it stops or makes way for another.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use bearerd_proto::{Mode, Offer, Result, Status};
use tokio::sync::Notify;

use super::holders::{self, Holders, Session};
use crate::broker::{Accounts, Logins};
use crate::clock::{self, SECOND};
use crate::detached;
use crate::errors::stopping;
use crate::issuer::{Credentials, Environment};
use crate::secret::SealingKey;
use crate::store::Slots;

pub struct Daemon {
    pub accounts: Accounts,
    pub logins: Logins,
    pub slots: Slots,
    pub stop: Notify,
    holders: Holders,
    /// Our own keys, to pass to a holder when we make way for another daemon.
    environment: RefCell<Environment>,
    phase: Cell<Phase>,
    /// The part of `status` that never changes.
    identity: Status,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Serving,
    /// The holders stay, for the next daemon.
    MakingWay,
    Ending,
}

impl Daemon {
    pub fn new(
        accounts: Accounts,
        logins: Logins,
        slots: Slots,
        environment: Environment,
        mode: Mode,
        endpoint: &Path,
    ) -> Self {
        for (identity, credentials) in environment.with_secrets() {
            accounts.offer(identity, credentials.clone());
        }
        let identity = Status {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            mode,
            started_at: clock::now().wall / SECOND,
            program: detached::program().display().to_string(),
            endpoint: endpoint.display().to_string(),
            holders: Vec::new(),
            warnings: Vec::new(),
            accounts: Vec::new(),
        };
        let (environment, phase) = (RefCell::new(environment), Cell::new(Phase::Serving));
        Self {
            accounts,
            logins,
            slots,
            stop: Notify::new(),
            holders: Holders::default(),
            environment,
            phase,
            identity,
        }
    }

    /// Passes our own keys to a holder, which waits for the next daemon. After a failure nothing
    /// has changed, and we go on serving.
    pub fn hand_over(&self) -> Result<()> {
        if self.phase.get() == Phase::Ending {
            return Ok(());
        }
        if let Some(mut unsaved) = self.logins.save_error() {
            unsaved.message = format!(
                "a new daemon would lack a login that is not stored yet: {unsaved}. Mend that \
                 first, or give the login up with `bearerd stop`"
            );
            return Err(unsaved);
        }
        self.drop_unused_keys();
        let own = &mut self.environment.borrow_mut().accounts;
        if !own.is_empty() {
            detached::spawn(&["hold"], &*own)?;
            own.clear();
        }
        self.phase.set(Phase::MakingWay);
        Ok(())
    }

    pub fn drop_unused_keys(&self) {
        self.environment.borrow_mut().accounts.retain(|keys| {
            let in_use = |credentials: &Rc<Credentials>| {
                self.accounts.has_secret(&keys.identity.id, &credentials.sealing_key)
            };
            keys.credentials.as_ref().is_some_and(in_use)
        });
    }

    /// Finishes the running flights, and sends the holders home if we were told to stop for good.
    pub async fn drain(&self) {
        if self.phase.get() == Phase::Serving {
            self.phase.set(Phase::MakingWay);
        }
        tokio::join!(self.accounts.drain(), self.logins.drain());
        if self.phase.get() == Phase::Ending {
            self.accounts.drop_keys();
            self.holders.see_off().await;
        }
    }

    pub fn lacking(&self, offers: &[Offer]) -> Result<Vec<(usize, SealingKey)>> {
        // A holder that heard "not needed" from a daemon on its way out would take the
        // keys with it.
        if self.phase.get() == Phase::Serving {
            holders::lacking(&self.accounts, offers)
        } else {
            Err(stopping())
        }
    }

    pub fn admit_holder(&self, offers: &[Offer], pid: u32) -> Result<Session> {
        Ok(self.holders.admit(&self.accounts, pid, offers, self.lacking(offers)?))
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

    pub async fn status(&self) -> Status {
        self.slots.0.check().await;
        let logins = self.logins.status().await;
        let unsaved = self.logins.save_error().map(|error| error.message);
        Status {
            holders: self.holders.pids(),
            warnings: self
                .accounts
                .warnings()
                .into_iter()
                .chain(unsaved)
                .chain(self.slots.0.warning())
                .collect(),
            accounts: [self.accounts.status(), logins].concat(),
            ..self.identity.clone()
        }
    }
}
