//! An account with an app key: what its slot issues with, and its row in the token cache.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use bearerd_proto::{
    AccountStatus, Delivery, Error, ErrorCode, Grant, Identity, Paths, Result, key_hash,
};
use serde::{Deserialize, Serialize};
use tracing::info;
use zeroize::Zeroizing;

use super::issued::Issued;
use super::keyring::{KeySource, Keyring, Refusals};
use super::lease::Lease;
use super::names::Names;
use super::policy::{History, Policy};
use super::slot::{Guard, Slot, Supplier};
use super::stale_mark::StaleMark;
use crate::clock::{self, Moment, SECOND};
use crate::issuer;
use crate::secret::SealingKey;
use crate::store::{Row, TokenCache, seal, unseal};

pub struct Account {
    identity: Identity,
    known_as: RefCell<BTreeSet<String>>,
    keyring: RefCell<Keyring>,
    /// The key of the secret that got the current token.
    sealed_with: RefCell<Option<SealingKey>>,
    issued: RefCell<Issued>,
    cache: Rc<TokenCache>,
    stale: StaleMark,
    /// The digest of the usable token in the row on disk.
    saved_token: RefCell<Option<String>>,
    names: Rc<Names>,
    guard: Guard,
}

/// The clear part of a row.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Limits {
    history: History,
    refusals: Refusals,
    issued: Issued,
}

impl Slot<Account> {
    pub fn for_account(
        identity: &Identity,
        paths: &Paths,
        cache: Rc<TokenCache>,
        names: Rc<Names>,
        guard: Guard,
    ) -> Rc<Self> {
        let stored = cache.row(&identity.id).and_then(|row| serde_json::from_str(&row.limits).ok());
        let Limits { history, refusals, issued } = stored.unwrap_or_default();
        let account = Account {
            identity: identity.clone(),
            known_as: RefCell::default(),
            keyring: RefCell::new(Keyring::new(refusals, clock::now())),
            sealed_with: RefCell::default(),
            issued: RefCell::new(issued),
            cache,
            stale: StaleMark::of(paths, &identity.id),
            saved_token: RefCell::default(),
            names,
            guard,
        };
        let (now, mut policy) = (clock::now(), Policy::new(identity.rules, history));
        if let Some(last_attempt) = account.stale.read() {
            policy.attempting(now.before((now.wall - last_attempt).max(0)));
        }
        Self::start(account, policy)
    }

    /// Adds a secret under a name, and takes up the cached token if that secret opens it.
    pub fn offer(&self, name: &str, source: Rc<dyn KeySource>) {
        let account = &self.supplier;
        let (id, key) = (account.id(), source.sealing_key());
        let opened = account.cache.row(id).and_then(|row| unseal(key, id, &row.sealed?));
        let mut lease = opened.and_then(|text| serde_json::from_slice::<Lease>(&text).ok());
        if let Some(lease) = &mut lease {
            lease.ended |= account.stale.read().is_some();
            if !account.has_worked() {
                account.saved_token.replace((!lease.ended).then(|| key_hash(&lease.token)));
            }
            account.sealed_with.borrow_mut().get_or_insert_with(|| key.clone());
        }
        account.keyring.borrow_mut().add(source);
        if let Some(proven) = &*account.sealed_with.borrow() {
            account.keyring.borrow_mut().prefer(proven);
        }
        self.resupplied(lease);
        self.add_name(name);
    }

    pub fn add_name(&self, name: &str) {
        let account = &self.supplier;
        account.names.hold(name, &account.identity);
        account.known_as.borrow_mut().insert(name.into());
        if account.has_worked() && !account.names.is_recorded(name, account.id()) {
            self.save_soon();
        }
    }

    pub async fn revoke_token(&self) -> Result<bool> {
        let account = &self.supplier;
        if !account.has_worked()
            && account.cache.row(account.id()).is_some_and(|row| row.sealed.is_some())
        {
            let message =
                "the cached token was issued with another secret; revoke it with that secret";
            return Err(Error::new(ErrorCode::BadCredentials, message));
        }
        let revoke =
            async |token: &str| account.call(async |source| source.revoke(token).await).await;
        let revoked = self.revoke(revoke).await?;
        // Whoever revokes a token fears that it has leaked, and so may an earlier one have.
        account.disown_tokens();
        self.save_soon();
        self.flush().await;
        Ok(revoked)
    }

    pub fn account_status(&self) -> AccountStatus {
        let (account, status) = (&self.supplier, self.status());
        AccountStatus {
            origin: account.identity.origin.clone(),
            key: Some(account.identity.masked_key.clone()),
            last_error: status.last_error.or(account.keyring.borrow().last_error(clock::now())),
            ..status
        }
    }
}

impl Account {
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Until when `token` counts as one of this account's, in Unix seconds.
    pub fn recognizes(&self, token: &str) -> Option<i64> {
        self.issued.borrow().until(token, clock::now().wall / SECOND)
    }

    /// See [`Issued::epoch`].
    pub fn token_epoch(&self) -> Option<String> {
        self.issued.borrow().epoch().map(Into::into)
    }

    /// After this no token issued so far opens a gateway.
    pub fn disown_tokens(&self) {
        self.issued.take();
    }

    pub fn has_secret(&self, key: &SealingKey) -> bool {
        self.keyring.borrow().has(key)
    }

    /// Whether no secret is on offer but those that the issuer refused.
    pub fn is_refused(&self) -> bool {
        self.keyring.borrow().all_refused()
    }

    pub fn drop_keys(&self) {
        self.keyring.borrow_mut().clear();
    }

    fn has_worked(&self) -> bool {
        self.sealed_with.borrow().is_some()
    }

    async fn call<T>(&self, call: impl AsyncFnOnce(&dyn KeySource) -> Result<T>) -> Result<T> {
        let source = self
            .keyring
            .borrow()
            .choose(clock::now())
            .map_err(|error| error.delivery(Delivery::NotSent))?;
        let answer = call(&*source).await;
        self.keyring.borrow_mut().record(source.sealing_key(), &answer, clock::now());
        if answer.is_ok() {
            self.sealed_with.replace(Some(source.sealing_key().clone()));
        }
        answer
    }

    fn row(&self, policy: &Policy) -> Row {
        let Identity { id, issuer, origin, market, key_hash, .. } = self.identity.clone();
        let sealed = match (&policy.lease, &*self.sealed_with.borrow()) {
            (Some(lease), Some(key)) => {
                Some(seal(key, &id, Zeroizing::new(json(lease)).as_bytes()))
            }
            // A row that no secret of ours opens stays until an issuance succeeds.
            _ => self.cache.row(&id).and_then(|row| row.sealed),
        };
        let refusals = self.keyring.borrow().refusals.clone();
        let issued = self.issued.borrow().clone();
        let limits = json(&Limits { history: policy.history.clone(), refusals, issued });
        Row {
            key: format!("{key_hash}:{}", market.unwrap_or_default()),
            id,
            issuer,
            origin,
            sealed,
            limits,
        }
    }
}

impl Supplier for Account {
    fn id(&self) -> &str {
        &self.identity.id
    }

    fn origin(&self) -> String {
        self.identity.origin.clone()
    }

    fn market(&self) -> Option<String> {
        self.identity.market.clone()
    }

    fn call_headers(&self) -> Option<Vec<String>> {
        Some(
            issuer::api_of(&self.identity.issuer)
                .call_header()
                .into_iter()
                .map(Into::into)
                .collect(),
        )
    }

    fn check(&self, now: Moment) -> Result<()> {
        (self.guard)()?;
        self.keyring.borrow().choose(now).map(drop)
    }

    async fn issue(&self, refused: Option<&str>) -> Result<Grant> {
        if let Some(token) = refused.filter(|_| self.identity.rules.revoke_before_reissue) {
            match self.call(async |source| source.revoke(token).await).await {
                // Asking now would spend the issuer's interval on the same dead token. A
                // revocation that the issuer turned down is no reason to never ask.
                Err(error) if error.delivery.is_some() => {
                    return Err(error.delivery(Delivery::NotSent));
                }
                _ => {}
            }
        }
        let grant = self.call(async |source| source.issue().await).await?;
        self.issued.borrow_mut().record(&grant, clock::now().wall / SECOND);
        // Only now is it known to be a key, and not a secret in the wrong variable.
        info!(account = self.id(), key = self.identity.masked_key, "the issuer took the keys");
        Ok(grant)
    }

    async fn save(&self, policy: &Policy) -> Result<()> {
        let known_as =
            if self.has_worked() { self.known_as.borrow().clone() } else { BTreeSet::new() };
        let (cached, recorded) = tokio::join!(
            self.cache.save(self.row(policy)),
            self.names.record(known_as, &self.identity)
        );
        let token = policy.usable(clock::now()).map(|lease| key_hash(&lease.token));
        // A row that no secret of ours opens is written back as it was, and so stays out of date.
        if cached.is_ok() && self.has_worked() {
            self.saved_token.replace(token);
            self.stale.clear();
        } else if cached.is_err() && (token.is_none() || token != *self.saved_token.borrow()) {
            self.stale.set(policy.last_attempt());
        }
        cached.and(recorded)
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data with string keys")
}
