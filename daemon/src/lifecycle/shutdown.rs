//! The daemon's side of a stop or a hand-over. It lets go only of what a holder really has.

use std::cell::Cell;
use std::rc::Rc;

use bearerd_proto::{EnvironmentOffer, Error, Offer, Offers, Result};
use tokio::sync::Notify;

use super::detached;
use super::plan::Phase;
use crate::config::ConfigFile;
use crate::ipc::{Daemon, Lifecycle};

pub struct Shutdown {
    config: Rc<ConfigFile>,
    phase: Cell<Phase>,
    /// Notified once we have agreed to stop.
    pub agreed: Notify,
}

impl Shutdown {
    pub fn new(config: Rc<ConfigFile>) -> Rc<Self> {
        Rc::new(Self { config, phase: Cell::default(), agreed: Notify::new() })
    }

    /// Finishes the issuances that are under way, and releases the holders if we stop for good.
    pub async fn drain(&self, daemon: &Daemon) {
        self.phase.set(self.phase.get().next(Phase::Stopping).0);
        daemon.registry.drain().await;
        if self.phase.get() == Phase::Ending {
            daemon.release_holders().await;
        }
    }

    /// Passes our own secrets and route to a holder, which waits for the next daemon. After a
    /// failure nothing has changed: a holder that is not needed exits by itself.
    fn hand_over(&self, daemon: &Daemon) -> Result<()> {
        if let Some(unsaved) = daemon.registry.unsaved_login() {
            let mut refusal = would_lack("a login that is not stored yet", &unsaved.message);
            refusal.code = unsaved.code;
            return Err(refusal);
        }
        let config = self.config.current();
        if let Some(mistake) = config.masked_mistake() {
            return Err(would_lack("the last good value of a setting", &mistake.message));
        }
        let own = daemon.own_environment();
        let ours = own.offers(&config);
        if ours.offers.is_empty() && ours.environment == Some(EnvironmentOffer::default()) {
            return Ok(());
        }
        // The holder reads `config.toml` anew, and so may not recognize all that it is given.
        let (_, held): (_, Offers) = detached::spawn(&["hold"], &own.accounts)?;
        let is_held =
            |ours: &Offer| held.offers.iter().any(|it| it.sealing_key == ours.sealing_key);
        if let Some(lost) = ours.offers.iter().find(|offer| !is_held(offer)) {
            return Err(entry_is_gone(&lost.identity.id));
        }
        if held.environment != ours.environment {
            return Err(would_lack("a login's variables", "config.toml has just changed"));
        }
        Ok(())
    }
}

/// The refusal to make way for a daemon that would lack `what`.
pub fn would_lack(what: &str, why: &str) -> Error {
    Error::setup(format!("a new daemon would lack {what}: {why}"))
        .remedy("mend that first, or give it up with `bearerd stop`")
}

/// The refusal for an account whose `[issuer.NAME]` entry was removed, or names other variables.
pub fn entry_is_gone(id: &str) -> Error {
    would_lack(&format!("the keys of {id}"), "config.toml no longer has its entry as it was")
        .remedy(format!("put that back, or give the keys up with `bearerd forget {id}`"))
}

impl Lifecycle for Shutdown {
    fn answers_offers(&self) -> bool {
        self.phase.get().answers_offers()
    }

    fn stop(&self, daemon: &Daemon, keep_keys: bool) -> Result<()> {
        let wanted = if keep_keys { Phase::HandedOver } else { Phase::Ending };
        let (next, needs_holder) = self.phase.get().next(wanted);
        if needs_holder {
            self.hand_over(daemon)?;
        }
        self.phase.set(next);
        self.agreed.notify_one();
        Ok(())
    }
}
