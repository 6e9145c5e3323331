//! What a request can ask of a login, beside its token.

use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{
    Error, ErrorCode, LoggedOut, LoginRequest, LoginStep, Request, Result, Token, key_hash, tidy,
};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tracing::{info, warn};

use super::consent::{ConsentFlow, union};
use super::grant::OAuthGrant;
use super::state::{Consent, LoginState};
use crate::clock::{self, Countdown, Millis, SECOND};
use crate::credential::task::Credential;
use crate::oauth::{Redirect, Server};

const RECHECK_INTERVAL: Millis = 5 * SECOND;
/// Hosts give a header helper ten seconds, and a refresh may follow.
const RECHECK_LIMIT: Duration = Duration::from_secs(3);

/// A credential whose source is an OAuth grant.
#[derive(Clone)]
pub struct Login(Rc<Credential>);

impl Login {
    pub fn of(credential: Rc<Credential>) -> Result<Self> {
        let no_url = || {
            Error::setup("the server's address is not a URL")
                .remedy("write it as https://host/path")
        };
        credential.source_as::<OAuthGrant>().ok_or_else(no_url)?;
        Ok(Self(credential))
    }

    fn grant(&self) -> &OAuthGrant {
        self.0.source_as().expect("`of` has checked")
    }

    /// Begins a consent or joins the one under way, and says what the user is to do.
    pub async fn request_consent(&self, mut request: LoginRequest) -> Result<LoginStep> {
        let (grant, can_open) = (self.grant(), !request.no_browser);
        grant.store_access.borrow_mut().caller = request.environment.clone();
        self.0.load().await?;
        if let Some(pasted) = grant.pasted() {
            return grant.log_in_pasted(&self.0, pasted, &request).await.map(|()| LoginStep::Done);
        }
        if request.if_needed && grant.state.borrow().is_blank() {
            let probe = async |server: &Server| server.probe(None).await;
            if grant.by_any_loan(request.environment.as_ref(), probe).await?.0.is_none() {
                return Ok(LoginStep::Done);
            }
        }
        request.scopes = union(&request.scopes);
        let under_way = grant.state.borrow_mut().consent().map(|consent| {
            // Those who wait for the consent that is replaced must get their scopes too.
            consent.falls_short_of(&request).then(|| consent.request.scopes.clone())
        });
        match under_way {
            None => self.begin_consent(request),
            Some(Some(scopes)) => {
                grant.check_may_ask(&request)?;
                request.scopes = union(scopes.iter().chain(&request.scopes));
                self.begin_consent(request);
            }
            Some(None) => {}
        }
        let step = |consent: &mut Consent| match consent.prompt.as_mut()? {
            // The first caller that can open a browser is told to.
            LoginStep::Browser { url, open } => Some(LoginStep::Browser {
                url: url.clone(),
                open: can_open && std::mem::take(open),
            }),
            step => Some(step.clone()),
        };
        Ok(self.during_consent(step).await?.unwrap_or(LoginStep::Done))
    }

    fn begin_consent(&self, request: LoginRequest) {
        let (redirects, queue) = mpsc::channel(1);
        let (send_replaced, replaced) = oneshot::channel::<Option<Consent>>();
        let (login, flow_request, flow_redirects) =
            (self.clone(), request.clone(), redirects.clone());
        let task = tokio::task::spawn_local(async move {
            let (credential, grant) = (&*login.0, login.grant());
            if let Ok(Some(Consent { task, .. })) = replaced.await {
                // With the lock, it is not in the middle of exchanging a code. Its end frees its port.
                let _changing = credential.lock().await;
                task.abort();
                let _ = task.await;
            }
            let flow =
                ConsentFlow { credential, grant, request: flow_request, redirects: flow_redirects };
            let late =
                |_| Err(grant.address.login_required("the login was not finished in 10 minutes"));
            let outcome =
                timeout(Request::LONGEST_LOGIN, flow.run(queue)).await.unwrap_or_else(late);
            match &outcome {
                Ok(()) => info!(account = credential.id.shown(), "logged in"),
                Err(error) => warn!(account = credential.id.shown(), "no login: {error}"),
            }
            if grant.with_own_consent(|_| ()) {
                grant.state.borrow_mut().settle(Some(outcome));
                grant.consent_changed.notify_waiters();
            }
        });
        let consent =
            Consent { task, request, redirects, prompt: None, may_be_stuck: false, waiters: None };
        let _ = send_replaced.send(self.grant().state.borrow_mut().begin(consent));
    }

    /// Waits until `look` finds something in the consent, or that has ended well, which is `None`.
    /// If another consent takes its place, that one counts.
    async fn during_consent<T>(
        &self,
        look: impl Fn(&mut Consent) -> Option<T>,
    ) -> Result<Option<T>> {
        loop {
            let found = match &mut *self.grant().state.borrow_mut() {
                LoginState::Consenting { consent, .. } => look(consent),
                LoginState::Settled { outcome: Some(outcome), .. } => {
                    return outcome.clone().map(|()| None);
                }
                _ => {
                    let lost = "no login is under way, perhaps since the daemon was restarted";
                    return Err(self.grant().address.login_required(lost));
                }
            };
            if found.is_some() {
                return Ok(found);
            }
            self.grant().consent_changed.notified().await;
        }
    }

    pub async fn await_consent(&self) -> Result<()> {
        let _waiter = Waiter::new(self.grant());
        self.during_consent(|_| None::<()>).await.map(drop)
    }

    /// Takes the address that the browser on another machine ended at.
    pub async fn redirect(&self, url: &str) -> Result<()> {
        let (_, query) = tidy(url).split_once('?').ok_or_else(|| {
            Error::new(ErrorCode::BadRequest, "paste the whole address, with its `?code=…`")
        })?;
        // A channel that nobody reads tells the user that the consent is over.
        let redirects = self.during_consent(|consent| Some(consent.redirects.clone())).await?;
        let redirects = redirects.unwrap_or_else(|| mpsc::channel(1).0);
        Redirect::deliver(query.split('#').next().unwrap_or(query), &redirects).await
    }

    pub async fn paste(&self, token: &str) -> Result<()> {
        self.grant().paste(&self.0, token).await
    }

    /// Clears the store also if what it holds is damaged, or the server cannot be told.
    pub async fn log_out(&self) -> Result<LoggedOut> {
        let (grant, mut done) = (self.grant(), LoggedOut::default());
        if let Err(error) = self.0.load().await {
            // A locked keychain may let us clear a grant that we could then never revoke.
            if !matches!(*grant.state.borrow(), LoginState::Unreadable { is_damaged: true, .. }) {
                return Err(error);
            }
            (done.cleared, done.warning) = (true, Some("what was stored could not be read".into()));
        }
        let _changing = self.0.lock().await;
        grant.cancel_consent();
        done.cleared |= grant.loaded().is_some_and(|loaded| !loaded.document.is_empty());
        match grant.revoke().await {
            Ok(_) if grant.pasted().is_some() => {
                done.warning = Some("a pasted token can be revoked only where it was made".into());
            }
            Ok(revoked) => done.revoked = revoked,
            Err(error) => done.warning = Some(error.message),
        }
        let stored = grant.stored_text();
        // Whatever comes of this, the next request learns it from the store.
        grant.state.replace(LoginState::Unread { on_record: false });
        grant.unasked_consents.take();
        // This can fail only for the row in the token cache, which holds no part of the login.
        let _ = self.0.start_over(None).await;
        grant.write_store(None, stored).await.map(|()| done)
    }

    /// The token for a header helper. A host runs its helper again after a 401 without saying so,
    /// so a token that is asked for again is first tried on the server.
    pub async fn rechecked_token(&self) -> Result<Rc<Token>> {
        let token = self.0.token(None).await?;
        if self.is_recheck_due(&token)
            && let Ok(Ok(Some(_))) =
                timeout(RECHECK_LIMIT, self.grant().probe(None, &token.access_token)).await
        {
            self.is_recheck_due(&*self.0.token(Some(&token.access_token)).await?);
        }
        self.0.token(None).await
    }

    /// Notes that a helper gets `token`. Returns whether it had it before, and was not checked just now.
    fn is_recheck_due(&self, token: &Token) -> bool {
        let (now, digest) = (clock::now(), key_hash(&token.access_token));
        let mut given = self.grant().last_given.borrow_mut();
        let wait =
            given.as_ref().filter(|(known, _)| *known == digest).map(|(_, wait)| wait.left(now));
        if wait.is_none_or(|wait| wait <= 0) {
            *given = Some((digest, Countdown::new(now, wait.map_or(0, |_| RECHECK_INTERVAL))));
        }
        wait.is_some_and(|wait| wait <= 0)
    }
}

/// Counts as one of a consent's waiters until it is dropped.
struct Waiter<'a>(&'a OAuthGrant, Option<tokio::task::Id>);

impl<'a> Waiter<'a> {
    fn new(grant: &'a OAuthGrant) -> Self {
        let task = grant.state.borrow_mut().consent().map(|consent| {
            *consent.waiters.get_or_insert(0) += 1;
            consent.task.id()
        });
        Self(grant, task)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.borrow_mut();
        if let Some(consent) = state.consent().filter(|consent| Some(consent.task.id()) == self.1) {
            consent.waiters.iter_mut().for_each(|waiters| *waiters -= 1);
        }
    }
}
