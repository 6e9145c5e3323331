//! Asking for a turn in a key's call budget.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{CallRecord, Token};

/// Waits for a turn. The reply is the token to make the call with, at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PaceRequest {
    /// An id or a name.
    pub account: String,
    /// The issuer's name for the call, such as the TR code `t1102`.
    #[serde(default)]
    pub call: String,
    /// In place of `call`, for a caller that does not know how the issuer names its calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<HttpCall>,
    /// When the caller first asked, in Unix milliseconds. Its wait then counts from there,
    /// through a start, a crash or a freeze of the daemon.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked_at_ms: Option<u64>,
    /// The same as a span, for a caller whose clock may not be the daemon's. It cannot cover a
    /// freeze of the daemon, so such a caller also times the reply itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waited_ms: Option<u64>,
    /// A [`Recognition::epoch`](crate::Recognition::epoch). If the account has been revoked or
    /// forgotten since then, the reply is [`TokenRevoked`](crate::ErrorCode::TokenRevoked).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epoch: Option<String>,
    /// The broker has just refused this call as too fast. The turn comes a second later at the
    /// earliest, within the call's first time limit, and never for an order.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub after_too_fast: bool,
    /// The caller reports the call with `record`, so the daemon makes no record of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reported: bool,
    /// What to log of such a call once it has its turn, in case the report never comes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<Box<CallRecord>>,
    /// As [`RunReport::now_ms`](crate::RunReport::now_ms), for `record`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub now_ms: Option<i64>,
}

/// The reply to `pace`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    /// What to make the call with.
    #[serde(flatten)]
    pub token: Token,
    /// The call's whole time. A caller that has waited longer must not send it. An older daemon
    /// does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_limit_ms: Option<u64>,
}

/// What the reply to a call said about the broker's rate limit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallFeedback {
    /// An id or a name.
    pub account: String,
    /// As in [`PaceRequest`].
    #[serde(default)]
    pub call: String,
    /// The calls a second that the reply's headers allow. It replaces the built-in figure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stated_limit: Option<f64>,
    /// Whether the broker refused the call as too fast.
    #[serde(default)]
    pub too_fast: bool,
}

/// As much of an HTTP request as the daemon needs to name it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HttpCall {
    /// Such as `POST`.
    pub method: String,
    /// Without the query, which may hold a secret.
    pub path: String,
    /// Only those that [`Token::call_headers`](crate::Token::call_headers) lists: any other may
    /// hold a secret.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}
