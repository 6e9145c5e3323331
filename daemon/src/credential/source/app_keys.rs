//! The source of an account: an app key and its secret, with the token sealed in the token cache.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use bearerd_proto::{
    AccountStatus, Action, Delivery, Error, ErrorCode, Identity, IssuedToken, Outcome, Result,
    key_hash,
};
use tracing::info;
use zeroize::Zeroizing;

use super::Source;
use super::stale_mark::StaleMark;
use crate::clock::{self, Moment};
use crate::credential::context::Context;
use crate::credential::epoch::Epoch;
use crate::credential::id::CredentialId;
use crate::credential::keyring::{Keyring, Loan};
use crate::credential::lease::Lease;
use crate::credential::policy::Policy;
use crate::credential::shared_tokens::SharedToken;
use crate::credential::task::{Credential, StoredHistory};
use crate::errors::unavailable;
use crate::lender::Pending;
use crate::secret::SealingKey;
use crate::store::{Row, seal, unseal};

pub struct AppKeys {
    identity: Identity,
    context: Rc<Context>,
    keyring: Keyring,
    shared: Rc<SharedToken>,
    known_as: RefCell<BTreeSet<String>>,
    /// The key of the secret that got the current token. `None` until a secret has worked.
    sealed_with: RefCell<Option<SealingKey>>,
    /// The digest of the usable token in the row on disk.
    saved_token: RefCell<Option<String>>,
}

impl AppKeys {
    pub fn start(identity: &Identity, context: Rc<Context>) -> Rc<Credential> {
        let (mut policy, keyring, issued) =
            StoredHistory::read(&context.cache, &identity.id).resume(identity.rules);
        if let Some(last_attempt) = StaleMark::of(&context.paths, &identity.id).read() {
            let now = clock::now();
            policy.attempting(now.before((now.wall - last_attempt).max(0)));
        }
        let (guard, (known_as, sealed_with, saved_token)) =
            (context.guard.clone(), Default::default());
        let epoch = Epoch::of(&context.paths, &identity.id);
        let source = Self {
            identity: identity.clone(),
            shared: context.shared_tokens.of(identity),
            context,
            keyring,
            known_as,
            sealed_with,
            saved_token,
        };
        let id = CredentialId::Account(identity.id.clone());
        Credential::new(id, identity.clone(), source, policy, issued, epoch, guard).spawn()
    }

    /// Adds a loan, and takes up the cached token if its secret opens that.
    pub fn add_loan(&self, credential: &Credential, loan: Loan) {
        let opened =
            self.sealed().and_then(|bytes| unseal(&loan.derived_key, &self.identity.id, &bytes));
        let mut lease = opened.and_then(|text| serde_json::from_slice::<Lease>(&text).ok());
        if let Some(lease) = lease.as_mut().filter(|_| !self.has_worked()) {
            lease.ended |= self.stale_mark().read().is_some();
            self.saved_token.replace((!lease.ended).then(|| key_hash(&lease.token)));
            self.sealed_with.replace(Some(loan.derived_key.clone()));
            self.shared.restore(&self.identity, &loan.derived_key, lease);
        }
        self.keyring.add(loan);
        self.sealed_with.borrow().iter().for_each(|proven| self.keyring.prefer(proven));
        credential.note_new_loan(|policy| {
            lease.into_iter().for_each(|it| policy.adopt(it, clock::now()))
        });
    }

    pub fn add_name(&self, credential: &Credential, name: &str) {
        let names = &self.context.names;
        names.add(name, &self.identity);
        self.known_as.borrow_mut().insert(name.into());
        if self.has_worked() && !names.is_recorded(name, &self.identity.id) {
            credential.save_soon();
        }
    }

    /// Ends the token at the issuer. Returns whether there was one.
    pub async fn revoke(&self, credential: &Credential) -> Result<bool> {
        if !self.has_worked() && self.sealed().is_some() {
            let cause = "the cached token was issued with another secret";
            return Err(
                Error::new(ErrorCode::BadCredentials, cause).remedy("revoke it with that secret")
            );
        }
        let revoke = async |token: &str| self.revoke_at_issuer(token).await;
        credential.revoke(revoke).await
    }

    fn sealed(&self) -> Option<Vec<u8>> {
        self.context.cache.row(&self.identity.id)?.sealed
    }

    fn stale_mark(&self) -> StaleMark {
        StaleMark::of(&self.context.paths, &self.identity.id)
    }

    fn has_worked(&self) -> bool {
        self.sealed_with.borrow().is_some()
    }

    async fn revoke_at_issuer(&self, token: &str) -> Result<()> {
        let action = || Action::Revoke { token: token.into() };
        self.authenticate(async |loan| loan.lender.perform(action()).await).await.map(drop)
    }

    async fn authenticate(
        &self,
        request: impl AsyncFn(&Loan) -> Result<Outcome>,
    ) -> Result<Option<IssuedToken>> {
        let (outcome, loan) = self.keyring.authenticate(request).await?;
        self.sealed_with.replace(Some(loan.derived_key));
        Ok(outcome.issued)
    }

    async fn issue_after(&self, refused: Option<&str>) -> Result<IssuedToken> {
        if let Some(token) = refused.filter(|_| self.identity.rules.revoke_before_reissue)
            && let Err(error) = self.revoke_at_issuer(token).await
            && error.delivery.is_some()
        {
            // Asking now would spend the issuer's interval on the same dead token. A revocation
            // that the issuer turned down is no reason never to ask.
            return Err(error.delivery(Delivery::NotSent));
        }
        let request = async |loan: &Loan| {
            let issue = async || loan.lender.perform(Action::Issue).await;
            self.shared.take_or(&self.identity, &loan.derived_key, refused, issue).await
        };
        let issued = self.authenticate(request).await?;
        // Only now is it known to be a key, and not a secret in the wrong variable.
        info!(
            account = self.identity.id,
            key = self.identity.masked_key,
            "the issuer took the keys"
        );
        issued.ok_or_else(|| unavailable("the key holder sent no token").remedy("try again"))
    }

    async fn save_row(&self, policy: &Policy, mut row: Row) -> Result<()> {
        row.sealed = match (&policy.lease, &*self.sealed_with.borrow()) {
            (Some(lease), Some(key)) => {
                let text = Zeroizing::new(serde_json::to_vec(lease).expect("plain data"));
                Some(seal(key, &row.id, &text))
            }
            // A token that no secret of ours opens stays until an issuance succeeds.
            _ => self.sealed(),
        };
        let worked_as =
            if self.has_worked() { self.known_as.borrow().clone() } else { BTreeSet::new() };
        let Context { cache, names, .. } = &*self.context;
        let (cached, recorded) =
            tokio::join!(cache.save(row), names.record(worked_as, &self.identity));
        let token = policy.usable(clock::now()).map(|lease| key_hash(&lease.token));
        if cached.is_ok() && self.has_worked() {
            self.saved_token.replace(token);
            self.stale_mark().clear();
        } else if cached.is_err() && (token.is_none() || token != *self.saved_token.borrow()) {
            self.stale_mark().set(policy.history.last_attempt());
        }
        cached.and(recorded)
    }
}

/// Ends the cached token of the account `id` if it is `token`, with no secret to open the cache.
pub fn end_cached_token(context: &Context, id: &str, token: &str) {
    let StoredHistory { history, issued, .. } = StoredHistory::read(&context.cache, id);
    let mark = StaleMark::of(&context.paths, id);
    if issued.is_newest(token) && mark.read().is_none() {
        mark.set(history.last_attempt());
    }
}

/// Deletes all that is stored of the account `id`.
pub async fn erase(context: &Context, id: &str) -> Result<()> {
    Epoch::of(&context.paths, id).end();
    context.cache.remove([id.into()].into()).await?;
    StaleMark::of(&context.paths, id).clear();
    context.names.forget(id).await
}

impl Source for AppKeys {
    fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    fn check(&self, now: Moment) -> Result<()> {
        self.keyring.usable(now).map(drop)
    }

    fn issue<'a>(&'a self, refused: Option<&'a str>) -> Pending<'a, IssuedToken> {
        Box::pin(self.issue_after(refused))
    }

    fn save<'a>(&'a self, policy: &'a Policy, row: Row) -> Pending<'a, ()> {
        Box::pin(self.save_row(policy, row))
    }

    fn describe(&self, status: &mut AccountStatus) {
        status.key = Some(self.identity.masked_key.clone());
    }
}
