//! The one error type, the same on the wire, in the library and in the commands.

use serde::{Deserialize, Serialize};

/// The result of anything that talks to the daemon.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The line is not a request.
    BadRequest,
    /// The request's `v` is not one that this daemon speaks.
    UnsupportedVersion,
    /// The daemon has no keys for that account.
    UnknownAccount,
    /// More than one account fits. Ask by id.
    AmbiguousAccount,
    /// The issuer refused the key or the secret.
    BadCredentials,
    /// The issuer could not be reached, or its reply was of no use.
    IssuerUnavailable,
    /// Issuing again now would be too often.
    RateLimited,
    /// The account was revoked or forgotten after the `epoch` that `pace` was given.
    TokenRevoked,
    /// A person must log in to the MCP server.
    LoginRequired,
    /// Stored data cannot be read. It was left as it is.
    StoreUnreadable,
    /// The change could not be stored.
    StoreUnwritable,
    /// The daemon is full or stopping, and closed the connection. Connect again.
    Busy,
    /// A variable, a path or a program is not set up as it must be.
    BadSetup,
    /// No daemon is listening. Found by the client.
    NoDaemon,
    /// The daemon did not answer, or not in this protocol. Found by the client.
    NoAnswer,
    /// The endpoint belongs to another OS user.
    WrongUser,
    /// A code from a newer daemon.
    #[serde(other)]
    Unknown,
}

/// What became of a request to the issuer that got no reply of any use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delivery {
    /// The issuer never saw it, so it counts against no limit.
    NotSent,
    /// The issuer gave a token, in a reply that lacks something else.
    Performed,
    /// The issuer may have acted on it.
    #[serde(other)]
    Unanswered,
}

/// A failure, with a message that says what to do. It never holds a key, a secret or a token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The kind of failure.
    pub code: ErrorCode,
    /// The cause and the remedy, for a person.
    pub message: String,
    /// What to do about it. It is also the end of `message`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// The environment variable that is at fault, if one is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    /// Seconds until asking again can give another answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u64>,
    /// The issuer's own code, such as `IGW00105`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issuer_code: Option<String>,
    /// Set if the failure is that of a request to the issuer which got no reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
    /// Whether `pace` gave no turn because the key's call budget is used up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub over_budget: bool,
}

impl Error {
    /// An error with nothing but a code and a message.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            remedy: None,
            variable: None,
            retry_after: None,
            issuer_code: None,
            delivery: None,
            over_budget: false,
        }
    }

    /// An [`ErrorCode::BadSetup`].
    pub fn setup(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::BadSetup, message)
    }

    /// The same error, with what to do about it in place of any earlier remedy.
    #[must_use]
    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        let remedy = remedy.into();
        Self { message: format!("{}; {remedy}", self.cause()), remedy: Some(remedy), ..self }
    }

    /// The message without the remedy.
    pub fn cause(&self) -> &str {
        let without = |remedy: &String| self.message.strip_suffix(remedy)?.strip_suffix("; ");
        self.remedy.as_ref().and_then(without).unwrap_or(&self.message)
    }

    /// The same error, with the variable that is at fault.
    #[must_use]
    pub fn variable(self, name: impl Into<String>) -> Self {
        Self { variable: Some(name.into()), ..self }
    }

    /// The same error, with the seconds to wait.
    #[must_use]
    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    /// The same error, with what became of the request.
    #[must_use]
    pub fn delivery(self, delivery: Delivery) -> Self {
        Self { delivery: Some(delivery), ..self }
    }

    /// Whether more lines follow this one on a `watch`, because the daemon tries again by itself.
    pub fn keeps_watch_open(&self) -> bool {
        matches!(self.code, ErrorCode::IssuerUnavailable | ErrorCode::RateLimited)
    }

    /// Whether `bearerd start`, run with the caller's environment, may cure this.
    pub fn start_may_help(&self) -> bool {
        use ErrorCode::{BadCredentials, NoDaemon, UnknownAccount};
        matches!(self.code, NoDaemon | UnknownAccount | BadCredentials)
    }
}
