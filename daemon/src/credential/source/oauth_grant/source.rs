//! A login as its credential's task sees it.

use std::cell::RefCell;
use std::rc::Rc;

use bearerd_proto::{
    AccountState, AccountStatus, Error, ErrorCode, Identity, IssuedToken, Result, Rules,
};

use super::grant::OAuthGrant;
use super::state::LoginState;
use crate::clock::Moment;
use crate::config::ServerAddress;
use crate::credential::context::Context;
use crate::credential::epoch::Epoch;
use crate::credential::id::{CredentialId, LOGIN_ISSUER};
use crate::credential::keyring::Keyring;
use crate::credential::policy::Policy;
use crate::credential::source::{Reconfigured, Source};
use crate::credential::task::{Credential, StoredHistory};
use crate::lender::Pending;
use crate::store::Row;

impl OAuthGrant {
    /// `on_record` if the daemon knows that a login to `address` is stored.
    pub fn start(address: ServerAddress, on_record: bool, context: Rc<Context>) -> Rc<Credential> {
        let id = CredentialId::Login(address.clone());
        let identity = Identity {
            id: address.to_string(),
            name: address.shown(),
            issuer: LOGIN_ISSUER.into(),
            origin: address.url.origin().ascii_serialization(),
            ..Identity::default()
        };
        let (mut policy, keyring, issued) =
            StoredHistory::read(&context.cache, &id.row_id()).resume(Rules::default());
        policy.contest_error = keeps_refusing;
        let guard = context.guard.clone();
        let source = Self {
            address,
            context,
            keyring,
            settings: RefCell::default(),
            state: RefCell::new(LoginState::Unread { on_record }),
            store_access: RefCell::default(),
            consent_changed: Default::default(),
            unasked_consents: RefCell::default(),
            last_given: RefCell::default(),
        };
        Credential::new(id, identity, source, policy, issued, Epoch::default(), guard).spawn()
    }
}

impl Source for OAuthGrant {
    fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    fn reconfigure(&self) -> Result<Reconfigured> {
        let (old, new) = (self.settings(), self.context.config.server(&self.address)?);
        self.address.check_transport(new.allow_http)?;
        let is_loaded = self.loaded().is_some();
        let has_moved = (&old.store, &old.client_id) != (&new.store, &new.client_id);
        if is_loaded && (has_moved || self.should_search_again()) {
            // Loading would drop the only copy of the refresh token.
            return Ok(match self.is_unsaved() {
                true => Reconfigured::Unchanged,
                false => Reconfigured::NeedsLoading,
            });
        }
        let is_unchanged = *self.settings.replace(Rc::new(new)) == *self.settings();
        Ok(match (is_loaded, is_unchanged) {
            (false, _) => Reconfigured::NeedsLoading,
            (true, false) => Reconfigured::Changed,
            (true, true) => Reconfigured::Unchanged,
        })
    }

    fn load<'a>(&'a self, policy: &'a mut Policy) -> Pending<'a, ()> {
        Box::pin(self.read_store(policy))
    }

    fn may_prompt(&self) -> bool {
        self.context.config.server(&self.address).is_ok_and(|it| it.store.may_prompt())
    }

    fn check(&self, now: Moment) -> Result<()> {
        match &*self.state.borrow() {
            LoginState::Unread { .. } => return Ok(()),
            LoginState::Unreadable { error, .. } => return Err(error.clone()),
            LoginState::Settled { .. } | LoginState::Consenting { .. } => {}
        }
        if self.pasted().is_some() {
            return self.check_pasted(now);
        }
        self.current_keyring()?.usable(now)?;
        self.check_grant()
    }

    fn issue<'a>(&'a self, _: Option<&'a str>) -> Pending<'a, IssuedToken> {
        match self.pasted() {
            Some(pasted) => Box::pin(self.reissue_pasted(pasted)),
            None => Box::pin(self.refresh()),
        }
    }

    fn note_refusal(&self, token: &str) {
        if self.pasted().is_some_and(|pasted| pasted.token == token) {
            self.judge_pasted(true);
        }
    }

    fn save<'a>(&'a self, policy: &'a Policy, row: Row) -> Pending<'a, ()> {
        Box::pin(async move {
            let (stored, cache) =
                (self.save_document(policy.lease.as_ref()).await, &self.context.cache);
            // Anyone can ask about any URL, and that must leave nothing behind.
            let cached = match self.is_blank() {
                true => {
                    cache.remove(cache.row(&row.id).into_iter().map(|row| row.id).collect()).await
                }
                false => cache.save(row).await,
            };
            stored.and(cached)
        })
    }

    fn is_blank(&self) -> bool {
        self.state.borrow().is_blank() && !self.settings().machine
    }

    fn describe(&self, status: &mut AccountStatus) {
        status.names = vec![self.address.shown()];
        status.pasted = self.pasted().is_some();
        if self.pasted().is_some_and(|pasted| pasted.is_refused) {
            status.state = AccountState::LoggedOut;
            status.last_error = Some(self.address.pasted_token_refused());
        }
        let asks_the_user = self.state.borrow_mut().consent().is_some_and(|it| it.prompt.is_some());
        if asks_the_user && status.state != AccountState::Ready {
            (status.state, status.last_error) = (AccountState::LoggingIn, None);
        }
    }
}

fn keeps_refusing() -> Error {
    Error::new(ErrorCode::RateLimited, "the server keeps refusing fresh tokens")
        .remedy("log in again, or check `resource` and `scopes` in config.toml")
}
