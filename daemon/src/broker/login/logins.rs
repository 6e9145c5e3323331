//! Every login that the daemon knows. Each is opened when first asked for, so that a locked
//! keychain or a mistake in `config.toml` stops no other.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, LoggedOut, LoginRequest, LoginStep, Paths, Result, tidy};

use super::entry::Entry;
use super::grant::Login;
use super::pending::Pending;
use crate::broker::slot::{Guard, Reply, Slot};
use crate::broker::watch::{Watch, Watcher};
use crate::config::{Config, ServerAddress, ServerSettings};
use crate::oauth::{Arrival, Server};
use crate::store::{CredentialsDb, DocumentStore, TokenCache};

/// Any URL can be asked about. After this many new ones, those with no login are dropped.
const SWEEP_INTERVAL: usize = 256;

pub struct Logins {
    pub(super) entries: RefCell<HashMap<String, Rc<Entry>>>,
    paths: Paths,
    database: Rc<CredentialsDb>,
    cache: Rc<TokenCache>,
    guard: Guard,
    /// The logins that were on record when the daemon started.
    pub(super) stored: RefCell<BTreeSet<String>>,
    until_sweep: Cell<usize>,
    closed: Cell<bool>,
}

impl Logins {
    pub fn new(
        paths: Paths,
        cache: Rc<TokenCache>,
        database: Rc<CredentialsDb>,
        guard: Guard,
    ) -> Self {
        Self {
            entries: RefCell::default(),
            paths,
            database,
            cache,
            guard,
            stored: RefCell::default(),
            until_sweep: Cell::new(SWEEP_INTERVAL),
            closed: Cell::new(false),
        }
    }

    /// An unreadable database is reported by whatever needs it.
    pub async fn load(&mut self) {
        self.stored.get_mut().extend(self.database.logins().await.unwrap_or_default());
    }

    pub(super) fn entry(&self, address: &ServerAddress) -> Rc<Entry> {
        let mut entries = self.entries.borrow_mut();
        if self.until_sweep.get() == 0 {
            entries.retain(|_, entry| !entry.retire());
            self.until_sweep.set(SWEEP_INTERVAL);
        }
        let new = || {
            self.until_sweep.update(|left| left - 1);
            Rc::default()
        };
        entries.entry(address.to_string()).or_insert_with(new).clone()
    }

    pub(super) async fn settings(&self, address: &ServerAddress) -> Result<ServerSettings> {
        Ok(Config::load_in_background(self.paths.clone()).await?.server(address))
    }

    fn store(&self, address: &ServerAddress, settings: &ServerSettings) -> Result<DocumentStore> {
        DocumentStore::new(&settings.store, address.to_string(), self.database.clone())
    }

    /// The caller has the entry's turn.
    pub(super) async fn open(
        &self,
        entry: &Entry,
        address: &ServerAddress,
    ) -> Result<Rc<Slot<Login>>> {
        let settings = self.settings(address).await?;
        let opened = entry.slot.borrow().clone();
        if let Some(slot) = opened {
            let old = &slot.supplier.server().settings;
            if (&old.store, &old.client_id) == (&settings.store, &settings.client_id) {
                if *old != settings {
                    slot.supplier.reconfigure(Server::new(address.clone(), settings));
                    slot.reconfigured();
                }
                return Ok(slot);
            }
            self.shut(entry).await;
        }
        let store = self.store(address, &settings)?;
        let slot = Login::open(
            Server::new(address.clone(), settings),
            store,
            self.cache.clone(),
            self.guard.clone(),
        )
        .await;
        entry.unreadable.replace(slot.as_ref().err().cloned());
        let slot = slot?;
        if self.closed.get() {
            slot.close();
        }
        Ok(entry.slot.borrow_mut().insert(slot).clone())
    }

    /// Returns once nothing more will be written to its store.
    async fn shut(&self, entry: &Entry) -> Option<Rc<Slot<Login>>> {
        let slot = entry.slot.borrow().clone()?;
        slot.close();
        slot.drain().await;
        if let Some(pending) = entry.under_way() {
            pending.cancel().await;
        }
        entry.slot.take()
    }

    /// The login's usable token, if it can be had without waiting.
    pub fn cached(&self, account: &str) -> Option<Reply> {
        self.entries.borrow().get(account)?.slot.borrow().as_ref()?.cached()
    }

    /// With `check`, it goes through [`Recheck`](super::recheck::Recheck).
    pub async fn token(&self, account: &str, refused: Option<&str>, check: bool) -> Result<Reply> {
        let address = ServerAddress::parse(account, None)?;
        let entry = self.entry(&address);
        let ready = entry.slot.borrow().clone().filter(|slot| slot.is_usable());
        let slot = match ready {
            Some(slot) => slot,
            None => {
                let _turn = entry.turn.lock().await;
                self.open(&entry, &address).await?
            }
        };
        if !check {
            return slot.token(refused).await;
        }
        entry.recheck.token(&slot).await
    }

    pub async fn watch(&self, account: &str) -> Result<Box<dyn Watch>> {
        let address = ServerAddress::parse(account, None)?;
        let entry = self.entry(&address);
        let _turn = entry.turn.lock().await;
        self.open(&entry, &address).await.map(Watcher::of)
    }

    pub async fn login(&self, request: LoginRequest) -> Result<LoginStep> {
        let address = ServerAddress::parse(&request.account, None)?;
        let (entry, can_open) = (self.entry(&address), !request.no_browser);
        let turn = entry.turn.lock().await;
        let slot = self.open(&entry, &address).await?;
        if let Some(hopeless) =
            entry.under_way().filter(|pending| request.by_user && pending.is_hopeless())
        {
            hopeless.cancel().await;
        }
        let pending = entry.under_way().unwrap_or_else(|| entry.begin(slot, request));
        drop(turn);
        pending.step(can_open).await
    }

    fn pending(&self, account: &str) -> Result<Rc<Pending>> {
        let address = ServerAddress::parse(account, None)?;
        let pending = self.entry(&address).pending.borrow().clone();
        let lost = format!(
            "no login is under way, perhaps since the daemon was restarted; run `{}`",
            address.login_command()
        );
        pending.ok_or_else(|| Error::new(ErrorCode::LoginRequired, lost))
    }

    /// If another login takes the place of the one under way, its outcome counts.
    pub async fn await_login(&self, account: &str) -> Result<()> {
        loop {
            let pending = self.pending(account)?;
            let outcome = pending.outcome().await;
            if outcome.is_ok() || Rc::ptr_eq(&pending, &self.pending(account)?) {
                return outcome;
            }
        }
    }

    /// Takes the address that the browser on another machine ended at.
    pub async fn redirect(&self, account: &str, url: &str) -> Result<()> {
        let (_, query) = tidy(url).split_once('?').ok_or_else(|| {
            Error::new(ErrorCode::BadRequest, "paste the whole address, with its `?code=…`")
        })?;
        Arrival::deliver(query.split('#').next().unwrap_or(query), &self.pending(account)?.arrivals)
            .await
    }

    /// Clears the store also if what it holds cannot be read, or the server cannot be told.
    pub async fn logout(&self, account: &str) -> Result<LoggedOut> {
        let address = ServerAddress::parse(account, None)?;
        let entry = self.entry(&address);
        let _turn = entry.turn.lock().await;
        let unreadable = match self.open(&entry, &address).await {
            Err(error) if error.code != ErrorCode::StoreUnreadable => return Err(error),
            opened => opened.is_err(),
        };
        let mut done = LoggedOut { cleared: unreadable, ..LoggedOut::default() };
        let settings = self.settings(&address).await?;
        let store = self.store(&address, &settings)?;
        if unreadable && settings.store.may_prompt() {
            // A locked keychain may let us clear a grant that we could then never revoke.
            store.load().await?;
        }
        if let Some(slot) = self.shut(&entry).await {
            let login = &slot.supplier;
            done.cleared = !login.document.borrow().is_empty();
            match login.revoke().await {
                Ok(revoked) => done.revoked = revoked,
                Err(error) => done.warning = Some(error.message),
            }
            let _ = self.cache.remove(&login.row_id()).await;
        } else {
            done.warning = Some("what was stored could not be read".into());
        }
        store.save(None).await?;
        entry.unasked.take();
        entry.unreadable.take();
        self.stored.borrow_mut().remove(&address.to_string());
        tracing::info!(account = address.shown(), revoked = done.revoked, "logged out");
        Ok(done)
    }

    /// Finishes the running refreshes and code exchanges, and starts no more.
    pub async fn drain(&self) {
        self.closed.set(true);
        let slots = self.slots();
        slots.iter().for_each(|slot| slot.close());
        for slot in slots {
            slot.drain().await;
        }
    }

    fn slots(&self) -> Vec<Rc<Slot<Login>>> {
        self.entries.borrow().values().filter_map(|entry| entry.slot.borrow().clone()).collect()
    }

    /// Why some login is in memory only, if one is.
    pub fn save_error(&self) -> Option<Error> {
        self.slots().iter().find_map(|slot| slot.save_error())
    }
}
