//! Loads a login's document, and saves it to the place that it came from.

use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Result, key_hash};

use super::grant::OAuthGrant;
use super::pasted::without_end;
use super::state::{Loaded, LoginState};
use crate::clock;
use crate::credential::environments::derived_key;
use crate::credential::keyring::Loan;
use crate::credential::lease::{Lease, RoundTrip};
use crate::credential::policy::Policy;
use crate::http;
use crate::lender::Lender;
use crate::oauth::{Document, Record};
use crate::secret::SealingKey;
use crate::store::DocumentStore;

const PURPOSE: &str = "store";

impl OAuthGrant {
    fn store(&self, lender: Rc<dyn Lender>) -> DocumentStore {
        let (login, database) = (self.address.to_string(), self.context.database.clone());
        DocumentStore { choice: self.settings().store.clone(), login, database, lender }
    }

    /// One loan for each set of values of the store's variables, and the key of the caller's set,
    /// which comes first.
    fn store_loans(&self) -> Result<(Vec<Loan>, Option<SealingKey>)> {
        let (settings, access) = (self.settings(), self.store_access.borrow());
        let names: Vec<_> = settings.store.variables().iter().map(String::as_str).collect();
        let own = access.caller.as_ref().and_then(|caller| derived_key(caller, PURPOSE, &names));
        let mut loans = Vec::<Loan>::new();
        for loan in self.loans(PURPOSE, &names)? {
            if loans.iter().all(|known| known.derived_key != loan.derived_key) {
                loans.push(loan);
            }
        }
        loans.sort_by_key(|loan| Some(&loan.derived_key) != own.as_ref());
        Ok((loans, own))
    }

    /// Whether the store was empty, and there are now other values to look with.
    pub(super) fn should_search_again(&self) -> bool {
        let (state, access) = (self.state.borrow(), self.store_access.borrow());
        let is_new =
            |loans: Vec<Loan>| !loans.iter().map(|it| &it.derived_key).eq(&access.searched);
        matches!(*state, LoginState::Settled { .. })
            && state.is_blank()
            && self.store_loans().is_ok_and(|(loans, _)| is_new(loans))
    }

    /// The first text that any values give. With none, the caller's own answer counts, and else a
    /// failure does, since the login may be in the keychain that failed.
    async fn search(&self) -> Result<Option<String>> {
        let ((loans, own), mut answers) = (self.store_loans()?, Vec::new());
        self.store_access.borrow_mut().searched =
            loans.iter().map(|it| it.derived_key.clone()).collect();
        for loan in loans {
            answers.push((self.store(loan.lender.clone()).load().await, loan));
            if matches!(answers.last(), Some((Ok(Some(_)), _))) {
                break;
            }
        }
        let best = answers.into_iter().min_by_key(|(text, loan)| {
            (!matches!(text, Ok(Some(_))), Some(&loan.derived_key) != own.as_ref(), text.is_ok())
        });
        let (text, loan) = best.expect("`loans` gives at least one");
        self.store_access.borrow_mut().in_use =
            Some((loan.derived_key, Rc::downgrade(&loan.lender)));
        text
    }

    pub(super) fn stored_text(&self) -> Option<String> {
        self.loaded()?.stored_text.clone()
    }

    /// Replaces `stored` by `text`, through the lender that loaded it. Another takes over only if it
    /// loads that very document, as when a desktop session has a new address. An empty store proves
    /// nothing of other values.
    pub(super) async fn write_store(
        &self,
        text: Option<String>,
        stored: Option<String>,
    ) -> Result<()> {
        let (key, lender) = self.store_access.borrow().in_use.clone().ok_or_else(lender_is_gone)?;
        let lender = lender.upgrade().filter(|lender| !lender.is_gone());
        let was_tried = lender.is_some();
        let outcome = match lender {
            Some(lender) => self.store(lender).save(text.clone()).await,
            None => Err(lender_is_gone()),
        };
        let Err(error) = outcome else { return Ok(()) };
        let parsed = |text: String| Document::parse(&text, &self.address).map(|it| it.text());
        for loan in self.store_loans().unwrap_or_default().0 {
            let store = self.store(loan.lender.clone());
            if (if loan.derived_key == key { !was_tried } else { stored.is_some() })
                && let Ok(found) = store.load().await
                && found.map_or(Ok(None), parsed).is_ok_and(|found| found == stored)
            {
                let in_use = (loan.derived_key, Rc::downgrade(&loan.lender));
                self.store_access.borrow_mut().in_use = Some(in_use);
                return store.save(text).await;
            }
        }
        Err(error)
    }

    pub(super) async fn read_store(&self, policy: &mut Policy) -> Result<()> {
        let settings = self.context.config.server(&self.address)?;
        self.cancel_consent();
        self.state.replace(LoginState::Unread { on_record: true });
        self.settings.replace(Rc::new(settings));
        let text = self.search().await;
        let is_damaged = text.is_ok() || !self.settings().store.may_prompt();
        let document = text.and_then(|text| match text {
            Some(text) => Document::parse(&text, &self.address),
            None => Ok(Document::empty(&self.address)),
        });
        let document = document.inspect_err(|error| {
            self.state.replace(LoginState::Unreadable { error: error.clone(), is_damaged });
        })?;
        let loaded =
            Loaded { stored_text: document.text(), document, metadata: None, pasted_retry: None };
        self.state.replace(LoginState::Settled { loaded, outcome: None });
        policy.clear_setup_backoff();
        self.tokens().inspect(|tokens| adopt(tokens, policy));
        if let Some(pasted) = self.pasted().filter(|pasted| !pasted.is_refused) {
            adopt_without_end(&pasted.token, policy);
        }
        Ok(())
    }

    pub(super) async fn save_document(&self, lease: Option<&Lease>) -> Result<()> {
        let lease = lease.filter(|_| self.pasted().is_none());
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
            self.write_store(text.clone(), self.stored_text()).await?;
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
        _ => adopt_without_end(token, policy),
    }
}

fn adopt_without_end(token: &str, policy: &mut Policy) {
    let now = clock::now();
    let _ = policy.answered(&Ok(without_end(token)), RoundTrip { sent: now, received: now }, 0.0);
}

fn lender_is_gone() -> Error {
    Error::new(ErrorCode::StoreUnwritable, "the process that loaded this login's store is gone")
        .remedy("run `bearerd start` with the same values of `store.variables`")
}
