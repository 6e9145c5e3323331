//! The owner of a login's state: its settings, its store, and the loans that it works with.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Expiry, IssuedToken, Result, key_hash};
use tokio::sync::Notify;

use super::state::{Loaded, LoginState};
use crate::clock::{self, Countdown};
use crate::config::{ServerAddress, ServerSettings};
use crate::credential::context::Context;
use crate::credential::keyring::{Keyring, Loan};
use crate::credential::lease::{Lease, RoundTrip};
use crate::credential::policy::Policy;
use crate::http;
use crate::oauth::{Document, Record, Server};
use crate::store::DocumentStore;

pub struct OAuthGrant {
    pub(super) address: ServerAddress,
    pub(super) context: Rc<Context>,
    pub(super) keyring: Keyring,
    /// Those that the state was loaded with, but for changes that need no new load.
    pub(super) settings: RefCell<Rc<ServerSettings>>,
    pub(super) state: RefCell<LoginState>,
    /// A consent has got its prompt, or has ended.
    pub(super) consent_changed: Notify,
    /// One for each recent consent that a program set off.
    pub(super) unasked_consents: RefCell<Vec<Countdown>>,
    /// The digest of the token that a header helper last got, and when it may next be checked.
    pub(super) last_given: RefCell<Option<(String, Countdown)>>,
}

impl OAuthGrant {
    pub(super) fn settings(&self) -> Rc<ServerSettings> {
        self.settings.borrow().clone()
    }

    pub(super) fn loaded(&self) -> Option<RefMut<'_, Loaded>> {
        RefMut::filter_map(self.state.borrow_mut(), LoginState::loaded).ok()
    }

    /// The tokens, if they are the present client's.
    pub(super) fn tokens(&self) -> Option<Record> {
        self.loaded()?.document.tokens_of(self.settings().client_id.as_deref()).cloned()
    }

    pub(super) fn client(&self) -> Option<Record> {
        self.loaded()?.document.client.clone()
    }

    /// Changes the document in memory. The credential's next save stores it.
    pub(super) fn edit(&self, change: impl FnOnce(&mut Document)) {
        if let Some(mut loaded) = self.loaded() {
            change(&mut loaded.document);
        }
    }

    /// Whether the document differs from what its store holds.
    pub fn is_unsaved(&self) -> bool {
        self.loaded().is_some_and(|loaded| loaded.document.text() != loaded.stored_text)
    }

    /// The server, as reached with the secrets and by the route of `loan`.
    pub(super) fn server(&self, loan: &Loan) -> Server {
        Server {
            address: self.address.clone(),
            settings: self.settings(),
            lender: loan.lender.clone(),
        }
    }

    /// A loan from each environment that has all of the variables `names`. There is at least one.
    fn loans(&self, names: &[&str]) -> Result<Vec<Loan>> {
        let (settings, environments) = (self.settings(), &self.context.environments);
        let purpose = format!("{:?}", (&settings.client_id, &settings.issuer, &settings.scopes));
        let loans = environments.loans(&purpose, names);
        let is_lacking = |name: &&&str| environments.loans(&purpose, &[name]).is_empty();
        match names.first().filter(|_| loans.is_empty()) {
            Some(first) => {
                Err(crate::config::not_set(names.iter().find(is_lacking).unwrap_or(first)))
            }
            None => Ok(loans),
        }
    }

    /// The keyring, with the loans that fit the settings as they are now.
    pub(super) fn current_keyring(&self) -> Result<&Keyring> {
        let loans = self.loans(&self.settings().variables().collect::<Vec<_>>());
        self.keyring.replace(loans.clone().unwrap_or_default());
        loans.map(|_| &self.keyring)
    }

    /// Runs `work` on the store. A keychain's variables may be out of date in one environment, so
    /// each that has them is tried.
    pub(super) async fn with_store<T>(
        &self,
        work: impl AsyncFn(DocumentStore) -> Result<T>,
    ) -> Result<T> {
        let settings = self.settings();
        let names: Vec<_> = settings.store.variables().iter().map(String::as_str).collect();
        let mut loans = self.loans(&names)?;
        // Lenders that differ only in their route would prompt the user for the same answer.
        loans.dedup_by(|a, b| a.secret == b.secret);
        // The newest is the likeliest to be up to date.
        let mut outcome = Err(crate::errors::stopping());
        for Loan { lender, .. } in loans.into_iter().rev() {
            let (login, database) = (self.address.to_string(), self.context.database.clone());
            outcome =
                work(DocumentStore { choice: settings.store.clone(), login, database, lender })
                    .await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Ends the consent that is under way, if one is. The caller has the credential's lock, so no
    /// code is being exchanged.
    pub(super) fn cancel_consent(&self) {
        let cancelled =
            Error::new(ErrorCode::LoginRequired, "the login was cancelled").remedy("log in again");
        self.state
            .borrow_mut()
            .settle(Some(Err(cancelled)))
            .inspect(|consent| consent.task.abort());
        self.consent_changed.notify_waiters();
    }

    pub(super) async fn read_store(&self, policy: &mut Policy) -> Result<()> {
        let settings = self.context.config.server(&self.address)?;
        self.cancel_consent();
        self.state.replace(LoginState::Unread { on_record: true });
        self.settings.replace(Rc::new(settings));
        let text = self.with_store(async |store| store.load().await).await;
        let is_damaged = text.is_ok() || !self.settings().store.may_prompt();
        let document = text.and_then(|text| match text {
            Some(text) => Document::parse(&text, &self.address),
            None => Ok(Document::empty(&self.address)),
        });
        let document = document.inspect_err(|error| {
            self.state.replace(LoginState::Unreadable { error: error.clone(), is_damaged });
        })?;
        let loaded = Loaded { stored_text: document.text(), document, metadata: None };
        self.state.replace(LoginState::Settled { loaded, outcome: None });
        policy.excuse_setup();
        self.tokens().inspect(|tokens| adopt(tokens, policy));
        Ok(())
    }

    pub(super) async fn save_document(&self, lease: Option<&Lease>) -> Result<()> {
        self.edit(|document| {
            let Some((tokens, lease)) = document.tokens.as_mut().zip(lease) else { return };
            if tokens.text("access_token") == Some(&lease.token) {
                // Keychains have size limits, so the token is not stored twice.
                let mut lease = lease.clone();
                lease.token = key_hash(&lease.token);
                tokens
                    .restamp(|stamp| stamp.lease = serde_json::to_value(lease).unwrap_or_default());
            }
        });
        if self.is_unsaved() {
            let text = self.loaded().and_then(|loaded| loaded.document.text());
            self.with_store(async |store| store.save(text.clone()).await).await?;
            self.loaded().iter_mut().for_each(|loaded| loaded.stored_text = text.clone());
        }
        Ok(())
    }
}

/// Serves a stored access token only if its end is known, or it has none.
fn adopt(tokens: &Record, policy: &mut Policy) {
    let Some(token) = tokens.text("access_token").filter(|token| http::is_token(token)) else {
        return;
    };
    let now = clock::now();
    match serde_json::from_value::<Lease>(tokens.stamp().lease) {
        Ok(mut lease) if lease.token == key_hash(token) => {
            lease.token = token.into();
            policy.adopt(lease, now);
        }
        _ if tokens.0.contains_key("expires_in") => {}
        _ => {
            let issued =
                IssuedToken { token: token.into(), expiry: Expiry::In(i64::MAX), date: None };
            let _ = policy.answered(&Ok(issued), RoundTrip { sent: now, received: now }, 0.0);
        }
    }
}
