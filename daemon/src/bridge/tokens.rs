//! The login's token, as the daemon has it now, and a login when the server asks for one.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use bearerd_client::{AsyncClient, Launcher};
use bearerd_proto::{
    Done, Error, ErrorCode, LoginRequest, LoginStep, Logins, Paths, Request, Result, Token,
};
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::Instant;

use super::host::Say;
use crate::clock::{self, SECOND};
use crate::config::ServerAddress;
use crate::lifecycle::{self, Target, is_daemon_unreachable};

/// How long the daemon is not asked again after it had no login. That answer costs it a read of its
/// settings, and a 401 from the server makes us ask at once anyway.
const NO_LOGIN_MEMORY: Duration = Duration::from_secs(1);
/// How long a login may still finish after the browser has failed: it may have delivered the
/// redirect first.
const BROWSER_GRACE: Duration = Duration::from_secs(1);

/// Who wants a request to the server.
#[derive(Clone, Copy, PartialEq)]
pub enum Initiator {
    /// The daemon is started for it, and the user is asked to log in, if need be.
    Host,
    /// Background work, which must not open a tab or undo a `bearerd stop`.
    Bridge,
}

/// Gets the tokens of one login from the daemon.
pub struct LoginTokens {
    address: ServerAddress,
    account: String,
    daemon: AsyncClient,
    say: Say,
    /// The last token. Held while asking, so that a burst of calls shares one connection.
    last: Mutex<Option<Token>>,
    /// How many fetches have been sent, and the number of the last that gave a token.
    sent: Cell<u64>,
    answered: Cell<u64>,
    no_login_until: Cell<Option<Instant>>,
    /// The URL that the user was last told to log in at, so that many requests tell it once.
    announced: RefCell<String>,
    /// Why the browser could not be opened for that URL.
    browser_failure: watch::Sender<Option<Error>>,
    /// Wakes the streams that wait for a new token.
    pub changed: Notify,
}

impl LoginTokens {
    pub fn new(paths: &Paths, address: ServerAddress, say: Say) -> Result<Self> {
        Ok(Self {
            account: address.to_string(),
            address,
            daemon: AsyncClient::with(paths, Launcher::default())?,
            say,
            last: Mutex::default(),
            sent: Cell::default(),
            answered: Cell::default(),
            no_login_until: Cell::default(),
            announced: RefCell::default(),
            browser_failure: watch::Sender::new(None),
            changed: Notify::new(),
        })
    }

    async fn call<T: DeserializeOwned + Send + 'static>(&self, request: Request) -> Result<T> {
        lifecycle::call_about_login(&self.daemon, &self.account, request).await
    }

    /// `None` if there is no login, which the server may not need.
    ///
    /// Both initiators wait alike, so that a call does not overtake the GET stream, on which the
    /// server may ask its questions about that call.
    pub async fn token(&self, initiator: Initiator) -> Result<Option<String>> {
        if self.no_login_until.get().is_some_and(|end| Instant::now() < end) {
            return Ok(None);
        }
        match initiator {
            Initiator::Host => self.fetch(None, initiator).await,
            Initiator::Bridge => Ok(self.token_without_starting().await),
        }
    }

    /// The daemon's token, or the last one if the daemon gives none. No daemon is started.
    pub async fn token_without_starting(&self) -> Option<String> {
        let last = self.last.lock().await;
        let request = Request::Token { account: Some(self.account.clone()), refused: None };
        match self.daemon.call::<Token>(&request).await {
            Ok(token) => Some(token.access_token),
            Err(error) if error.code == ErrorCode::LoginRequired => None,
            Err(_) => last.as_ref().map(|token| token.access_token.clone()),
        }
    }

    /// Asks the daemon, and reports the token that the server has `refused`, if any.
    pub async fn fetch(
        &self,
        refused: Option<String>,
        initiator: Initiator,
    ) -> Result<Option<String>> {
        let sent_before = self.sent.get();
        let mut last = self.last.lock().await;
        // A fetch sent while this one waited is as fresh as its own would be.
        if refused.is_none() && self.answered.get() > sent_before {
            return Ok(last.as_ref().map(|token| token.access_token.clone()));
        }
        self.sent.set(self.sent.get() + 1);
        let asked = clock::now().wall / SECOND;
        let may_reuse =
            refused.is_none() && last.as_ref().is_some_and(|token| token.expires_at > asked);
        let request = Request::Token { account: Some(self.account.clone()), refused };
        let answer: Result<Token> = match initiator {
            Initiator::Host => self.call(request).await,
            Initiator::Bridge => self.daemon.call(&request).await,
        };
        match answer {
            Ok(token) => {
                self.answered.set(self.sent.get());
                self.no_login_until.set(None);
                if last.as_ref().is_none_or(|last| last.access_token != token.access_token) {
                    self.changed.notify_waiters();
                }
                *last = Some(token.on_own_clock(asked));
            }
            Err(error) if error.code == ErrorCode::LoginRequired => {
                self.no_login_until.set(Some(Instant::now() + NO_LOGIN_MEMORY));
                *last = None;
            }
            Err(error) if may_reuse && is_daemon_unreachable(&error) => {}
            Err(error) => return Err(error),
        }
        Ok(last.as_ref().map(|token| token.access_token.clone()))
    }

    /// Returns when there is a new token. Without a browser it does not wait: nobody
    /// may be looking.
    pub async fn log_in(&self, challenge: String, stale: Option<String>) -> Result<()> {
        let no_browser = !lifecycle::has_browser();
        let lent = tokio::task::spawn_blocking(|| Target::no_account()?.lend_for_consent()).await;
        let similar = if stale.is_none() { self.similar_login().await } else { None };
        let request = LoginRequest {
            account: self.account.clone(),
            challenge: Some(challenge).filter(|challenge| !challenge.is_empty()),
            stale,
            no_browser,
            environment: lent.ok().and_then(|lent| lent.ok()?),
            ..LoginRequest::default()
        };
        let outcome = match self.call(Request::Login(request)).await {
            Ok(LoginStep::Done) => Ok(()),
            Ok(LoginStep::Device { url, user_code }) => {
                let cause = format!("a login waits for the code {user_code} at {url}");
                Err(self.login_required(&cause))
            }
            Ok(LoginStep::Browser { url, open }) => {
                similar.iter().filter(|_| open).for_each(|note| (self.say)(note));
                self.in_browser(&url, open, no_browser).await
            }
            Err(error) => Err(error),
        };
        match outcome {
            // The login is made, and held in memory.
            Err(error) if error.code == ErrorCode::StoreUnwritable => (self.say)(&error.message),
            outcome => outcome.map_err(|error| with_note(error, similar))?,
        }
        Ok(())
    }

    async fn similar_login(&self) -> Option<String> {
        let Logins { known, .. } = self.daemon.call(&Request::Logins).await.ok()?;
        self.address.similar_among(&known)
    }

    async fn in_browser(&self, url: &str, open: bool, no_browser: bool) -> Result<()> {
        if self.announced.replace(url.to_owned()) != url {
            (self.say)(&format!("log in at {url}"));
            self.browser_failure.send_replace(None);
        }
        if no_browser {
            return Err(self.login_required("a login is needed, and there is no display for it"));
        }
        // The daemon gives one caller the job of opening the tab. If that was us and we
        // failed, it still is.
        if self.browser_failure.send_replace(None).is_some() || open {
            let failure = self.browser_failure.clone();
            let failed = move |error| drop(failure.send_replace(Some(error)));
            lifecycle::open_browser(url, failed.clone()).unwrap_or_else(failed);
        }
        tokio::select! {
            biased;
            outcome = self.await_login() => outcome,
            error = self.failed_browser() => Err(self.login_required(&error.message)),
        }
    }

    async fn failed_browser(&self) -> Error {
        let mut failures = self.browser_failure.subscribe();
        let failure = failures.wait_for(Option::is_some).await.ok().and_then(|seen| seen.clone());
        tokio::time::sleep(BROWSER_GRACE).await;
        failure.expect("the sender is ours, and outlives the wait")
    }

    async fn await_login(&self) -> Result<()> {
        match self.daemon.call(&Request::AwaitLogin { account: self.account.clone() }).await {
            Ok(Done {}) => Ok(()),
            Err(error) if is_daemon_unreachable(&error) => {
                Err(self.login_required("the daemon stopped before the login was finished"))
            }
            Err(error) => Err(error),
        }
    }

    pub fn login_required(&self, why: &str) -> Error {
        self.address.login_required(why)
    }
}

fn with_note(mut error: Error, note: Option<String>) -> Error {
    if let Some(note) = note {
        error.message.insert_str(error.cause().len(), &format!(" ({note})"));
    }
    error
}
