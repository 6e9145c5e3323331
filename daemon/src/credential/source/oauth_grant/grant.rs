//! The owner of a login's state: its settings, its document, and the loans that it works with.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use bearerd_proto::{EnvironmentOffer, Error, ErrorCode, Result};
use tokio::sync::Notify;
use url::Url;

use super::state::{Loaded, LoginState, StoreAccess};
use crate::clock::{self, Countdown};
use crate::config::{ServerAddress, ServerSettings};
use crate::credential::context::Context;
use crate::credential::environments::derived_key;
use crate::credential::keyring::{Keyring, Loan};
use crate::oauth::{Document, Record, Server};

pub struct OAuthGrant {
    pub(super) address: ServerAddress,
    pub(super) context: Rc<Context>,
    pub(super) keyring: Keyring,
    /// The entry of `config.toml` that is in force. Another `store` or `client_id` takes effect only
    /// with the next load, which waits until the document is saved.
    pub(super) settings: RefCell<Rc<ServerSettings>>,
    pub(super) state: RefCell<LoginState>,
    pub(super) store_access: RefCell<StoreAccess>,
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
    pub(super) fn loans(&self, purpose: &str, names: &[&str]) -> Result<Vec<Loan>> {
        let login_lenders = &self.context.login_lenders;
        let loans = login_lenders.loans(purpose, names);
        let is_lacking = |name: &&&str| login_lenders.loans(purpose, &[name]).is_empty();
        match names.first().filter(|_| loans.is_empty()) {
            Some(first) => {
                Err(crate::config::not_set(names.iter().find(is_lacking).unwrap_or(first)))
            }
            None => Ok(loans),
        }
    }

    /// The keyring, with the loans that fit the settings as they are now.
    pub(super) fn current_keyring(&self) -> Result<&Keyring> {
        let (settings, purpose) = (self.settings(), self.purpose());
        let mut loans = self.loans(&purpose, &settings.request_variables());
        let issuer = self.tokens().and_then(|it| Url::parse(it.text("issuer")?).ok());
        // An issuer at another origin gets none of the headers, so a lender may lack them.
        if issuer.is_some_and(|issuer| issuer.origin() != self.address.url.origin()) {
            let mut all = loans.unwrap_or_default();
            loans = self.loans(&purpose, &settings.client_variables()).map(|mut rest| {
                rest.retain(|it| all.iter().all(|known| !Rc::ptr_eq(&known.lender, &it.lender)));
                all.append(&mut rest);
                all
            });
        }
        self.keyring.replace(loans.clone().unwrap_or_default());
        loans.map(|_| &self.keyring)
    }

    fn purpose(&self) -> String {
        let settings = self.settings();
        format!("{:?}", (&settings.client_id, &settings.issuer, &settings.scopes))
    }

    /// Runs `request` with the values of `caller` if they are lent, or else with the best loan, and
    /// then with any other that may help. It also gives the loan that worked.
    pub(super) async fn by_any_loan<T>(
        &self,
        caller: Option<&EnvironmentOffer>,
        request: impl AsyncFn(&Server) -> Result<T>,
    ) -> Result<(T, Loan)> {
        let (keyring, settings) = (self.current_keyring()?, self.settings());
        let own = caller.and_then(|caller| {
            let key = derived_key(caller, &self.purpose(), &settings.request_variables())?;
            keyring.unrefused(&key, &caller.route)
        });
        let first = own.map_or_else(|| keyring.best(clock::now()), Ok)?;
        keyring.try_in_order(first, async |loan| request(&self.server(loan)).await).await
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
}
