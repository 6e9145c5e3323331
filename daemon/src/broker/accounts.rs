//! Every account that the daemon knows, and how a request finds its own.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use bearerd_proto::{
    AccountState, AccountStatus, CallFeedback, Forgotten, Identity, PaceRequest, Paths,
    Recognition, Result, Revoked, is_account_id, tidy,
};
use tracing::info;

use super::account::Account;
use super::budgets::Budgets;
use super::keyring::{KeySource, no_keys};
use super::names::Names;
use super::slot::{Guard, Reply, Slot, Supplier};
use super::stale_mark::StaleMark;
use super::watch::{Watch, Watcher};
use crate::secret::SealingKey;
use crate::store::{CredentialsDb, NameRecord, TokenCache};

pub struct Accounts {
    slots: RefCell<HashMap<String, Rc<Slot<Account>>>>,
    paths: Paths,
    cache: Rc<TokenCache>,
    names: Rc<Names>,
    budgets: Budgets,
    guard: Guard,
    closed: Cell<bool>,
}

impl Accounts {
    pub async fn load(
        paths: Paths,
        cache: Rc<TokenCache>,
        database: Rc<CredentialsDb>,
        guard: Guard,
    ) -> Self {
        let names = Names::load(database).await;
        Self {
            slots: RefCell::default(),
            cache,
            names,
            budgets: Budgets::new(paths.clone()),
            paths,
            guard,
            closed: Cell::new(false),
        }
    }

    /// Takes a secret for an account. Nothing is issued until someone asks.
    pub fn offer(&self, identity: &Identity, source: Rc<dyn KeySource>) {
        info!(account = identity.id, name = identity.name, "has keys");
        let new = || {
            Slot::for_account(
                identity,
                &self.paths,
                self.cache.clone(),
                self.names.clone(),
                self.guard.clone(),
            )
        };
        let slot = self.slots.borrow_mut().entry(identity.id.clone()).or_insert_with(new).clone();
        if self.closed.get() {
            slot.close();
        }

        slot.offer(&identity.name, source);
    }

    pub fn has_secret(&self, id: &str, key: &SealingKey) -> bool {
        self.slots.borrow().get(id).is_some_and(|slot| slot.supplier.has_secret(key))
    }

    /// Gives the account one more name, if we have this secret of it. Returns whether we do.
    pub fn add_name(&self, identity: &Identity, key: &SealingKey) -> bool {
        let known = self.has_secret(&identity.id, key);
        if known {
            self.slots.borrow()[&identity.id].add_name(&identity.name);
        }
        known
    }

    pub fn drop_keys(&self) {
        self.slots.borrow().values().for_each(|slot| slot.supplier.drop_keys());
    }

    pub fn count(&self) -> usize {
        self.slots.borrow().len()
    }

    fn resolve(&self, account: Option<&str>) -> Result<String> {
        let slots = self.slots.borrow();
        match account.map(|account| tidy(account).to_lowercase()) {
            Some(id) if is_account_id(&id) => Ok(id),
            name => self.names.resolve(name.as_deref(), |id| {
                slots.get(id).is_none_or(|slot| slot.supplier.is_refused())
            }),
        }
    }

    fn find(&self, account: Option<&str>) -> Result<Rc<Slot<Account>>> {
        let slots = self.slots.borrow();
        match account.and_then(|id| slots.get(id)) {
            Some(slot) => Ok(slot.clone()),
            None => slots.get(&self.resolve(account)?).cloned().ok_or_else(no_keys),
        }
    }

    /// The account's usable token, if it can be had without waiting.
    pub fn cached(&self, account: Option<&str>) -> Option<Reply> {
        self.find(account).ok()?.cached()
    }

    pub async fn token(&self, account: Option<&str>, refused: Option<&str>) -> Result<Reply> {
        self.find(account)?.token(refused).await
    }

    pub async fn pace(&self, request: &PaceRequest) -> Result<Reply> {
        self.budgets.turn(&*self.find(Some(&request.account))?, request).await
    }

    pub fn feedback(&self, feedback: &CallFeedback) -> Result<()> {
        self.budgets.feedback(&self.find(Some(&feedback.account))?.supplier, feedback)
    }

    pub fn recognize(&self, account: &str, token: &str) -> Result<Recognition> {
        let account = &self.find(Some(account))?.supplier;
        let until = account.recognizes(token);
        Ok(Recognition { until, epoch: until.and(account.token_epoch()) })
    }

    pub fn watch(&self, account: Option<&str>) -> Result<Box<dyn Watch>> {
        self.find(account).map(Watcher::of)
    }

    /// The short name of the account's issuer.
    pub fn issuer(&self, account: &str) -> Result<String> {
        let id = self.resolve(Some(account))?;
        Ok(id.split('@').next().unwrap_or_default().into())
    }

    pub async fn revoke(&self, account: &str) -> Result<Revoked> {
        let slot = self.find(Some(account))?;
        let (id, revoked) = (slot.supplier.id().to_owned(), slot.revoke_token().await?);
        info!(account = id, revoked, "asked to revoke");
        Ok(Revoked { id, revoked })
    }

    pub async fn forget(&self, account: &str) -> Result<Forgotten> {
        let id = self.resolve(Some(account))?;
        let slot = self.slots.borrow().get(&id).cloned();
        if let Some(slot) = slot {
            // It stays in the map until its flight has landed, so that no second slot
            // can fly beside it.
            slot.close();
            slot.drain().await;
            slot.supplier.drop_keys();
            slot.supplier.disown_tokens();
            self.slots.borrow_mut().remove(&id);
        } else if self.cache.row(&id).is_none() && !self.names.by_account().contains_key(&id) {
            return Err(no_keys());
        }
        self.cache.remove(&id).await?;
        StaleMark::of(&self.paths, &id).clear();
        self.names.forget(&id).await?;
        info!(account = id, "forgotten");
        Ok(Forgotten { id })
    }

    /// Finishes the running flights, and starts no more.
    pub async fn drain(&self) {
        self.closed.set(true);
        let slots: Vec<_> = self.slots.borrow().values().cloned().collect();
        slots.iter().for_each(|slot| slot.close());
        for slot in slots {
            slot.drain().await;
        }
    }

    pub fn status(&self) -> Vec<AccountStatus> {
        let slots = self.slots.borrow();
        let describe = |(id, records): (String, Vec<NameRecord>)| {
            let mut status =
                slots.get(&id).map_or_else(|| on_record(&records[0]), |slot| slot.account_status());
            status.names = records.into_iter().map(|record| record.name).collect();
            status.calls = self.budgets.calls(&id);
            status.names.sort();
            status
        };
        let mut accounts: Vec<_> = self.names.by_account().into_iter().map(describe).collect();
        accounts.sort_by(|a, b| a.names.cmp(&b.names));
        accounts
    }

    /// Trouble with the disk.
    pub fn warnings(&self) -> Vec<String> {
        let slots = self.slots.borrow();
        let unsaved = slots.values().find_map(|slot| slot.save_error());
        let unsaved = unsaved.map(|error| error.message);
        let unreadable = self.names.unreadable().map(|error| error.to_string());
        [self.cache.warning(), unsaved, unreadable, self.budgets.warning()]
            .into_iter()
            .flatten()
            .collect()
    }
}

fn on_record(record: &NameRecord) -> AccountStatus {
    let NameRecord { id, origin, market, .. } = record.clone();
    AccountStatus { id, origin, market, state: AccountState::NoKeys, ..AccountStatus::default() }
}
