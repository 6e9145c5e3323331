//! The secrets on offer for one account, and which of them to try.
//!
//! A refusal belongs to the secret, not the account. The first secret stays in use until the issuer
//! refuses it, so a typo cannot break a working account, and a rotated secret needs no restart.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Grant, Result};

use super::cool_down::CoolDown;
use crate::clock::{DAY, Moment};
use crate::issuer::Credentials;
use crate::secret::SealingKey;

/// The one in use, and those that stand by for a rotation. Each may cost a holder process.
const MAX_SECRETS: usize = 4;

pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

/// Whoever has a secret and will make a call with it.
pub trait KeySource {
    /// Derived one-way from the key and the secret, so it also tells secrets apart.
    fn sealing_key(&self) -> &SealingKey;
    fn is_gone(&self) -> bool {
        false
    }
    fn issue(&self) -> Pending<'_, Grant>;
    fn revoke<'a>(&'a self, token: &'a str) -> Pending<'a, ()>;
}

impl KeySource for Credentials {
    fn sealing_key(&self) -> &SealingKey {
        &self.sealing_key
    }

    fn issue(&self) -> Pending<'_, Grant> {
        Box::pin(Self::issue(self))
    }

    fn revoke<'a>(&'a self, token: &'a str) -> Pending<'a, ()> {
        Box::pin(Self::revoke(self, token))
    }
}

/// Cool-downs by the fingerprint of the secret that was refused.
pub type Refusals = BTreeMap<String, CoolDown>;

#[derive(Default)]
pub struct Keyring {
    sources: Vec<Rc<dyn KeySource>>,
    pub refusals: Refusals,
}

impl Keyring {
    pub fn new(mut refusals: Refusals, now: Moment) -> Self {
        refusals.retain(|_, refusal| {
            refusal.wait.settle(now);
            refusal.wait.left(now) > -DAY
        });
        Self { sources: Vec::new(), refusals }
    }

    pub fn has(&self, key: &SealingKey) -> bool {
        self.present().any(|source| source.sealing_key() == key)
    }

    pub fn add(&mut self, source: Rc<dyn KeySource>) {
        self.sources.retain(|source| !source.is_gone());
        if self.has(source.sealing_key()) {
            return;
        }
        if self.sources.len() == MAX_SECRETS {
            let refused = self.sources.iter().position(|source| self.refusal(source).is_some());
            self.sources.remove(refused.unwrap_or(1));
        }
        self.sources.push(source);
    }

    /// Puts a secret that has worked first, whatever the order in which they arrived.
    pub fn prefer(&mut self, key: &SealingKey) {
        self.sources.sort_by_key(|source| source.sealing_key() != key);
    }

    fn present(&self) -> impl Iterator<Item = &Rc<dyn KeySource>> {
        self.sources.iter().filter(|source| !source.is_gone())
    }

    pub fn clear(&mut self) {
        self.sources.clear();
    }

    fn refusal(&self, source: &Rc<dyn KeySource>) -> Option<&CoolDown> {
        self.refusals.get(source.sealing_key().fingerprint())
    }

    /// Whether it has no secret but those that the issuer refused at their last try.
    pub fn all_refused(&self) -> bool {
        self.present().all(|source| self.refusal(source).is_some())
    }

    /// The first secret that was never refused, or else the one whose cool-down ends first.
    pub fn choose(&self, now: Moment) -> Result<Rc<dyn KeySource>> {
        let wait = |source| self.refusal(source).map(|refusal| refusal.wait.left(now));
        let source = self.present().min_by_key(|source| wait(source)).ok_or_else(no_keys)?;
        self.refusal(source)
            .and_then(|refusal| refusal.in_force(now))
            .map_or(Ok(source.clone()), Err)
    }

    /// The refusal that `status` shows.
    pub fn last_error(&self, now: Moment) -> Option<Error> {
        let refusal = self.refusal(self.present().next()?).filter(|_| self.all_refused())?;
        Some(refusal.describe(now))
    }

    /// Takes in what the issuer said to a call with `key`.
    pub fn record<T>(&mut self, key: &SealingKey, answer: &Result<T>, now: Moment) {
        let fingerprint = key.fingerprint();
        match answer {
            Ok(_) => {
                self.refusals.remove(fingerprint);
                self.sources.retain(|source| {
                    !self.refusals.contains_key(source.sealing_key().fingerprint())
                });
                self.prefer(key);
            }
            Err(error) if error.code == ErrorCode::BadCredentials => {
                let refusal = CoolDown::refusal(error.clone(), self.refusals.get(fingerprint), now);
                self.refusals.insert(fingerprint.into(), refusal);
            }
            Err(_) => {}
        }
    }
}

pub fn no_keys() -> Error {
    Error::new(
        ErrorCode::UnknownAccount,
        "the daemon has no keys for that account; set its key and secret in the environment \
         and run `bearerd start`",
    )
}
