//! What the daemon answers: `{"ok":true,…}` or `{"ok":false,"error":{…}}`.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorCode, Result};
use crate::other_clock::end_on_own_clock;
use crate::text::mask;

/// A working token. Ask again for each use, since another may replace it at any time.
#[derive(Clone, Eq, Serialize, Deserialize)]
pub struct Token {
    /// The token's text.
    pub access_token: String,
    /// Always `Bearer`.
    pub token_type: String,
    /// When it stops being served, in Unix seconds.
    pub expires_at: i64,
    /// The same in seconds from the reply, for a caller whose clock may not be the daemon's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_in: Option<i64>,
    /// The id of the account that it belongs to.
    pub id: String,
    /// The origin that it is for. A client sends it to no other unasked.
    #[serde(default)]
    pub origin: String,
    /// The account's label: `real` or `virtual`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub market: Option<String>,
    /// The headers by which the issuer names a call, for [`HttpCall`](crate::HttpCall). `None` if
    /// its calls are not paced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_headers: Option<Vec<String>>,
    /// The header that takes the bare token, if the server's entry in `config.toml` names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_header: Option<String>,
}

impl Token {
    /// The value of an `Authorization` header.
    pub fn authorization(&self) -> String {
        format!("{} {}", self.token_type, self.access_token)
    }

    /// The name and the value of the header that carries the token.
    pub fn header(&self) -> (&str, String) {
        match &self.token_header {
            Some(name) => (name, self.access_token.clone()),
            None => ("Authorization", self.authorization()),
        }
    }

    /// The token with its end on the clock that showed `asked`, in Unix seconds, as it was asked for.
    /// Counted from the reply's arrival, a sleep in between would lengthen its life.
    #[must_use]
    pub fn on_own_clock(self, asked: i64) -> Self {
        Self { expires_at: end_on_own_clock(self.expires_at, self.expires_in, asked), ..self }
    }
}

/// A token stays the same as its time runs down.
impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        (&self.access_token, &self.token_type, self.expires_at, &self.id)
            == (&other.access_token, &other.token_type, other.expires_at, &other.id)
            && (&self.origin, &self.market, &self.call_headers, &self.token_header)
                == (&other.origin, &other.market, &other.call_headers, &other.token_header)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Token")
            .field("access_token", &mask(&self.access_token))
            .field("expires_at", &self.expires_at)
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

/// Refusals are short, so a longer body is none, and need not be looked at.
pub const LONGEST_REFUSAL: usize = 4096;

/// The reply to `judge`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    /// Whether the token was refused. If so, report it and send the call once more.
    pub refused: bool,
    /// Whether the broker refused the call as too fast. If so, ask for a new turn with
    /// [`after_too_fast`](crate::PaceRequest::after_too_fast), and send it again if you get one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub too_fast: bool,
}

/// The reply to `recognize`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recognition {
    /// When the token expires, in Unix seconds. `None` if it has, or is not the account's.
    pub until: Option<i64>,
    /// The same in seconds from the reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_in: Option<i64>,
    /// The same for all the account's tokens until it is next revoked or forgotten. `None` if
    /// `until` is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epoch: Option<String>,
}

impl Recognition {
    /// As [`Token::on_own_clock`].
    #[must_use]
    pub fn on_own_clock(self, now: i64) -> Self {
        Self { until: self.until.map(|end| end_on_own_clock(end, self.expires_in, now)), ..self }
    }
}

/// The reply to `revoke`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revoked {
    /// The account's id.
    pub id: String,
    /// False if there was no live token to end.
    pub revoked: bool,
}

/// The reply to `forget`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forgotten {
    /// The account's id.
    pub id: String,
}

/// The reply to `stop`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stopping {
    /// Why a login is in memory only, if one is. Unless a last save works, it ends with the daemon.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsaved: Option<Error>,
}

/// A reply with nothing but `"ok":true`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Done {}

#[derive(Serialize)]
struct Success<'a, T> {
    ok: bool,
    #[serde(flatten)]
    body: &'a T,
}

#[derive(Serialize, Deserialize)]
struct Outcome<E> {
    ok: bool,
    error: Option<E>,
}

/// The line for a success.
pub fn encode_reply<T: Serialize>(body: &T) -> Vec<u8> {
    line(&Success { ok: true, body })
}

/// The line for a failure.
pub fn encode_error(error: &Error) -> Vec<u8> {
    line(&Outcome { ok: false, error: Some(error) })
}

/// Reads a reply line.
pub fn decode_reply<T: DeserializeOwned>(line: &[u8]) -> Result<T> {
    // Replies begin this way, so a success is parsed once.
    if !line.starts_with(br#"{"ok":true"#) {
        let outcome: Outcome<Error> = serde_json::from_slice(line).map_err(|_| unreadable())?;
        if !outcome.ok {
            return Err(outcome.error.unwrap_or_else(unreadable));
        }
    }
    serde_json::from_slice(line).map_err(|_| unreadable())
}

fn unreadable() -> Error {
    Error::new(ErrorCode::NoAnswer, "the daemon's reply cannot be read")
        .remedy("run `bearerd restart`")
}

pub(crate) fn line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("messages are plain data with string keys");
    line.push(b'\n');
    line
}
