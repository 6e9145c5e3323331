//! The one fake LS증권, for `sandbox`, `demo` and the tests.
//!
//! It has the real one's awkward habits: a new token kills the old, tokens end at 07:00 KST
//! whatever they claim, and a dead token is an HTTP 500. It shares no code with the issuer, so
//! that a mistake in one is not hidden by the same mistake in the other.
//!
//! [`Sandbox::answer`] does no I/O. To serve it, give a clone to a [`loopback::Listener`].

mod endpoints;
mod quote;
mod replies;
mod token;
mod trs;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::{Request, Response};
use serde::{Deserialize, Serialize};

use crate::clock::{self, Millis};
use crate::loopback::{self, Hangup};
pub use token::{Dawn, Habits, time_of_day_kst};

/// Issues a token.
pub const TOKEN_PATH: &str = "/oauth2/token";
/// Ends a token.
pub const REVOKE_PATH: &str = "/oauth2/revoke";
/// A quote, with `tr_cd: t1102`, or a history of prices, with `t1305`.
pub const QUOTE_PATH: &str = "/stock/market-data";
/// An order, with `tr_cd: CSPAT00601`.
pub const ORDER_PATH: &str = "/stock/order";
/// The [`Counts`] as JSON. The real LS has no such page.
pub const STATS_PATH: &str = "/stats";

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

/// What a sandbox has been asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Requests for a token, granted or not.
    pub attempts: u64,
    /// Tokens granted.
    pub issuances: u64,
    /// Tokens ended on request.
    pub revocations: u64,
    /// Data calls, answered or refused.
    pub data_calls: u64,
    /// Data calls refused for their token.
    pub refusals: u64,
    /// Data calls refused for coming too fast.
    pub too_fast: u64,
    /// Orders taken.
    pub orders: u64,
}

/// A fake LS. Clones share one state, from any thread.
#[derive(Clone)]
pub struct Sandbox(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    habits: Habits,
    clock_offset: Millis,
    secrets: HashMap<String, String>,
    /// The one token of each app key.
    tokens: HashMap<String, token::Token>,
    meter: trs::Meter,
    counts: Counts,
}

impl State {
    fn now(&self) -> Millis {
        clock::now().wall + self.clock_offset
    }
}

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

    async fn handle(self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Hangup> {
        let response = match loopback::read_body(request, MAX_BODY_BYTES).await {
            Ok(request) => self.answer(&request),
            Err(_) => replies::Refusal::Unreadable.into(),
        };
        Ok(response.map(Full::new))
    }
}
