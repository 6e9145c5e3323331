//! Asking for a turn in a key's call budget.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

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
