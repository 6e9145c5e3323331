//! The one fake LS증권, for `sandbox`, `demo` and the tests.
//!
//! It has the real one's awkward habits: a new token kills the old, tokens end at 07:00 KST
//! whatever they claim, and a dead token is an HTTP 500. It shares no code with the issuer, so
//! that a mistake in one is not hidden by the same mistake in the other.
//!
//! [`Sandbox::answer`] does no I/O. To serve it, give a clone to a [`loopback::Listener`].

mod balance;
mod blanks;
mod endpoints;
mod paths;
mod quote;
mod replies;
mod state;
mod subscriptions;
mod token;
mod trs;
mod websocket;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::{Request, Response};

use crate::clock::Millis;
use crate::loopback::{self, Hangup};
pub use paths::{
    ACCOUNT_PATH, ORDER_PATH, QUOTE_PATH, REVOKE_PATH, STATS_PATH, TOKEN_PATH, WEBSOCKET_PATH,
};
use state::State;
pub use state::{Counts, Subscription};
pub use token::{Dawn, Habits, time_of_day_kst};

const MAX_BODY_BYTES: usize = 64 * 1024;

/// An app key and its secret. They open nothing but a sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keys {
    /// 36 characters, as at LS.
    pub app_key: String,
    /// 32 characters, as at LS.
    pub secret: String,
}

impl Keys {
    /// A pair that is the same on every run. Each `number` gives another.
    pub fn numbered(number: u16) -> Self {
        Self {
            app_key: format!("PSsandboxAppKeyOfBearerdNotReal{number:05}"),
            secret: format!("sandboxSecretThatOpensNoLS{number:05}x"),
        }
    }
}

impl Default for Keys {
    /// The pair that every sandbox knows.
    fn default() -> Self {
        Self::numbered(1)
    }
}

/// A fake LS. Clones share one state, from any thread.
#[derive(Clone)]
pub struct Sandbox(Arc<Mutex<State>>);

impl Sandbox {
    /// A sandbox that knows the default [`Keys`], and keeps this machine's time.
    pub fn new(habits: Habits) -> Self {
        let sandbox = Self(Arc::new(Mutex::new(State { habits, ..State::default() })));
        sandbox.register(&Keys::default());
        sandbox
    }

    /// The reply to one request.
    pub fn answer(&self, request: &Request<Bytes>) -> Response<Bytes> {
        let mut state = self.state();
        let now = state.now();
        replies::dated(state.route(request, now), now)
    }

    /// If `request` opens the websocket, the reply that accepts it. A task then serves the socket.
    pub fn open_websocket<B>(&self, request: &mut Request<B>) -> Option<Response<Bytes>> {
        let sandbox = self.clone();
        websocket::accept(request, move |message, feeds| {
            sandbox.state().acknowledge(message, feeds)
        })
    }

    /// The latest messages on its websockets, accepted or refused, oldest first.
    pub fn subscriptions(&self) -> Vec<Subscription> {
        self.state().subscriptions.iter().cloned().collect()
    }

    /// Adds a pair, or gives a known app key a new secret. Its token lives on.
    pub fn register(&self, keys: &Keys) {
        self.state().secrets.insert(keys.app_key.clone(), keys.secret.clone());
    }

    /// Changes how tokens are issued from now on.
    pub fn set_habits(&self, habits: Habits) {
        self.state().habits = habits;
    }

    /// The time on its own clock, which it sends in `Date`.
    pub fn now(&self) -> Millis {
        self.state().now()
    }

    /// Moves its clock by `span`, which may be negative.
    pub fn advance(&self, span: Millis) {
        self.state().clock_offset += span;
    }

    /// Moves its clock to `since_midnight` of its current day in Korea.
    pub fn set_time_of_day(&self, since_midnight: Millis) {
        let mut state = self.state();
        state.clock_offset += since_midnight - time_of_day_kst(state.now());
    }

    /// What it has been asked so far.
    pub fn counts(&self) -> Counts {
        self.state().counts
    }

    /// Whether a data call with `token` would work now. This is not counted.
    pub fn accepts(&self, token: &str) -> bool {
        let state = self.state();
        state.check_token(token, state.now()).is_ok()
    }

    /// Issues a token to some other program with these keys. This is not counted.
    pub fn issue_to_rival(&self, keys: &Keys) -> String {
        let mut state = self.state();
        let now = state.now();
        state.replace_token(&keys.app_key, now).text
    }

    /// Loses every token, as after a night's maintenance.
    pub fn forget_tokens(&self) {
        self.state().tokens.clear();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl loopback::Handler for Sandbox {
    type Body = Full<Bytes>;

    async fn handle(self, mut request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Hangup> {
        if let Some(response) = self.open_websocket(&mut request) {
            return Ok(response.map(Full::new));
        }
        let response = match loopback::read_body(request, MAX_BODY_BYTES).await {
            Ok(request) => self.answer(&request),
            Err(_) => replies::Refusal::Unreadable.into(),
        };
        Ok(response.map(Full::new))
    }
}
