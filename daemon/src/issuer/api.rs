//! An issuer's data API, as far as pacing and the gateway of `run` need to know.

use std::collections::BTreeMap;

use bearerd_proto::{LONGEST_REFUSAL, Token};
use memchr::memmem;
use reqwest::header::HeaderMap;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::catalogue::Catalogue;
pub(super) use super::catalogue::method_and_path;
use super::issuance::KeyPair;
use super::websocket::Dialect;

/// A reply that says that the call did not run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rejection {
    DeadToken,
    TooFast,
}

/// A path that takes the key and the secret instead of a token.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AuthEndpoint {
    Token,
    Revocation,
    /// Gives a key for websockets.
    Approval,
}

impl AuthEndpoint {
    /// An issuer's server may be lax about case and slashes, so this is too.
    pub(super) fn among(path: &str, auth_endpoints: &[(&str, Self)]) -> Option<Self> {
        let is = |endpoint: &str| {
            path.trim_matches('/').eq_ignore_ascii_case(endpoint.trim_matches('/'))
        };
        auth_endpoints.iter().find(|(endpoint, _)| is(endpoint)).map(|&(_, endpoint)| endpoint)
    }
}

/// A reply that `run`'s gateway gives in the issuer's own words.
#[derive(Clone, Copy)]
pub enum ImitatedReply {
    Revoked,
    BadKeys,
    DeadToken,
    TooFast,
}

/// How an issuer divides its calls among budgets, and so what `[limits.NAME]` may set.
pub enum Lanes {
    /// `default` is the only setting.
    One,
    /// Any call's code names a lane, and `default` is the limit of each that has no other.
    ByCode,
    /// Only those that the issuer publishes can be set, and `default` is the limit of all calls
    /// together. The function takes a name, and fails with what to write instead.
    Published(fn(&str) -> Result<(), String>),
}

/// The budget that a call counts against.
#[derive(Default)]
pub struct Lane {
    /// Calls with the same name share it, and `config.toml` overrides it by this name.
    pub name: String,
    /// `None` if no limit is known.
    pub per_second: Option<f64>,
    /// Whether that figure is published for this very lane, and not one for all the rest.
    pub is_listed: bool,
    pub is_order: bool,
    /// The limit on all of the key's calls together, where one holds beside this lane's own.
    pub key_per_second: Option<f64>,
}

impl Lane {
    /// The name of the lane of an issuer that has one budget for all calls. [`Lanes`] says what
    /// it means in `config.toml` for the others.
    pub const SHARED: &str = "default";

    pub(super) fn shared(per_second: Option<f64>, is_order: bool) -> Self {
        Self { name: Self::SHARED.into(), per_second, is_order, ..Self::default() }
    }
}

/// An issuer's data calls: their limits, their refusals and what they carry.
pub trait Api: Sync {
    /// Whether a reply says that the call did not run, and why.
    fn read_rejection(&self, status: u16, json: &Value) -> Option<Rejection>;
    /// The lane of the call that `call_name` names.
    fn lane(&self, call: &str, is_virtual: bool) -> Lane;
    fn auth_endpoint(&self, path: &str) -> Option<AuthEndpoint>;
    /// The HTTP status and the body.
    fn imitated(&self, reply: ImitatedReply) -> (u16, Value);

    /// What each of its calls does. Without a catalogue, GET and HEAD are the reads.
    fn catalogue(&self) -> Option<&'static Catalogue> {
        None
    }

    /// The status and the body that refuse a call for good. Its SDKs must show `message`, and
    /// neither try again nor log in again.
    fn blocked(&self, message: &str) -> (u16, Value) {
        (403, json!({ "error": "access_denied", "error_description": message }))
    }

    fn lanes(&self) -> Lanes {
        Lanes::One
    }

    /// How the code of every rejection begins, if they have that in common.
    fn code_prefix(&self) -> Option<&'static str> {
        None
    }

    /// The header that names a call, in lower case. Without one, the method and the path do.
    fn call_header(&self) -> Option<&'static str> {
        None
    }

    /// The limit of the call's lane, if a reply's headers state it.
    fn stated_limit(&self, _headers: &HeaderMap) -> Option<f64> {
        None
    }

    /// What its token endpoint would say of `token`, at `now` in Unix seconds.
    fn token_reply(&self, token: &Token, now: i64) -> Value {
        standard_token_reply(token, now)
    }

    /// The headers in which each data call carries the key and the secret, if it does.
    fn key_headers(&self) -> Option<[&'static str; 2]> {
        None
    }

    /// The app key that `token` was issued for, if its text tells that.
    fn key_in_token(&self, _token: &str) -> Option<String> {
        None
    }

    /// Whether programs ask the real origin for a paper account's token too.
    fn issues_at_real_origin(&self) -> bool {
        false
    }

    /// Each origin of its websockets, written with `https`, and the API's origin that it goes with.
    fn websocket_origins(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The paths of its websockets. A read-only run opens no other.
    fn websocket_paths(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether a program's message on a websocket is known to change nothing at the broker.
    fn is_read_message(&self, _message: &[u8]) -> bool {
        false
    }

    /// `None` if no message on its websockets carries the token.
    fn websocket_dialect(&self) -> Option<&'static dyn Dialect> {
        None
    }

    /// Whether a call to `path` carries the key and the secret alone.
    fn needs_no_token(&self, _path: &str) -> bool {
        false
    }

    /// The body for its [`AuthEndpoint::Approval`].
    fn approval_request(&self, _key_pair: &KeyPair) -> Option<Value> {
        None
    }

    /// What `run` puts in the base-URL variable if the broker's clients would refuse the gateway's
    /// own URL. They then come through the proxy.
    fn fixed_base_url(&self, _is_virtual: bool) -> Option<&'static str> {
        None
    }

    /// A path that the gateway's URL begins with, and that it drops.
    fn path_prefix(&self, _is_virtual: bool) -> &'static str {
        ""
    }
}

impl dyn Api {
    /// What the issuer calls a request. `header` gives the value of one of its headers.
    pub fn call_name<'a>(
        &self,
        method: &str,
        path: &str,
        header: impl FnOnce(&str) -> Option<&'a str>,
    ) -> String {
        match self.call_header() {
            Some(name) => header(name).unwrap_or_default().trim().into(),
            None => format!("{method} {path}"),
        }
    }

    pub fn rejection(&self, status: u16, body: &[u8]) -> Option<Rejection> {
        // Every reply comes through here, and parsing it would be a third of the gateway's work.
        let body = if body.len() <= LONGEST_REFUSAL { body } else { b"" };
        let lacks = |text: &str| memmem::find(body, text.as_bytes()).is_none();
        if self.code_prefix().is_some_and(|prefix| lacks(prefix) && lacks(r"\u00")) {
            return None;
        }
        let fields: Option<BTreeMap<String, &RawValue>> = serde_json::from_slice(body).ok();
        // The blocks of a success are data, not worth building.
        let is_data = |text: &str| (200..300).contains(&status) && text.starts_with(['[', '{']);
        let kept = fields.into_iter().flatten().filter(|(_, value)| !is_data(value.get()));
        let parsed =
            kept.filter_map(|(name, value)| Some((name, value.get().parse::<Value>().ok()?)));
        self.read_rejection(status, &parsed.collect())
    }
}

pub(super) fn standard_token_reply(token: &Token, now: i64) -> Value {
    json!({
        "access_token": token.access_token,
        "token_type": "Bearer",
        "expires_in": (token.expires_at - now).max(1),
    })
}
