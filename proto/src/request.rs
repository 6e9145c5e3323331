//! What a client can ask.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    CallFeedback, Error, ErrorCode, Evidence, LoginRequest, Offers, PaceRequest, Result, RunReport,
};

/// The `v` of every request.
pub const PROTOCOL_VERSION: u32 = 1;

/// One request. It has no `Debug`, since it can hold a token.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Request {
    /// Gets a working token.
    Token {
        /// An id or a name. Without it, the daemon's only account.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        account: Option<String>,
        /// A token that the API refused.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        refused: Option<String>,
    },
    /// [`Token`](Self::Token) for a caller that is never told of a refusal. If it has had this token of
    /// an MCP server before, the daemon first tries it on the server.
    Recheck {
        /// The server's URL.
        account: String,
    },
    /// Logs in to an MCP server. The reply is a [`LoginStep`](crate::LoginStep).
    Login(LoginRequest),
    /// Waits for the outcome of the latest login.
    AwaitLogin {
        /// The server's URL.
        account: String,
    },
    /// Passes on the address at which a browser on another machine ended.
    Redirect {
        /// The server's URL.
        account: String,
        /// The pasted address.
        url: String,
    },
    /// Stores a fixed token as a server's login, in place of an earlier pasted one.
    Paste {
        /// The server's URL.
        account: String,
        /// The token alone, in visible ASCII.
        token: String,
    },
    /// Lists the logins by their whole URLs. The reply is a [`Logins`](crate::Logins).
    Logins,
    /// Revokes a login, and clears its store.
    Logout {
        /// The server's URL.
        account: String,
    },
    /// Gets a working token, and then a line for each new one or each failure to get one.
    Watch {
        /// An id or a name. Without it, the daemon's only account.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        account: Option<String>,
    },
    /// Waits for a turn in the key's call budget. The reply is the token to make the call with, at once.
    Pace(PaceRequest),
    /// Tells the call budget what the issuer's reply said about its rate limit.
    Feedback(CallFeedback),
    /// Names a wrapped program, and logs its calls. The reply is a [`Recorded`](crate::Recorded).
    Record(RunReport),
    /// Asks whether a token is an unexpired one of this account, even if it has been replaced.
    Recognize {
        /// An id or a name.
        account: String,
        /// The token's text.
        token: String,
    },
    /// Asks which accounts the daemon has keys for. The reply is an [`Identified`](crate::Identified).
    Identify {
        /// With it, only those that it points to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        evidence: Option<Evidence>,
    },
    /// Asks whether an API's response says that the call did not run: the token was refused, or the
    /// call came too fast.
    Judge {
        /// An id or a name.
        account: String,
        /// The HTTP status.
        status: u16,
        /// The body, if it is short. A refusal is.
        #[serde(default)]
        body: String,
    },
    /// Reads a slot. The reply is a [`Stored`](crate::Stored).
    StoreLoad {
        /// The slot's name.
        name: String,
    },
    /// Replaces a slot's text, and replies once that is on disk.
    StoreSave {
        /// The slot's name.
        name: String,
        /// Any text, which the daemon never looks into.
        text: String,
    },
    /// Empties a slot.
    StoreClear {
        /// The slot's name.
        name: String,
    },
    /// Describes the daemon and its accounts.
    Status,
    /// Ends the account's token at the issuer.
    Revoke {
        /// An id or a name.
        account: String,
    },
    /// Drops the account's keys, names and cached token.
    Forget {
        /// An id or a name.
        account: String,
    },
    /// Stops the daemon once running issuances are saved.
    Stop {
        /// First passes the daemon's own keys to a holder, and leaves the holders running.
        #[serde(default)]
        keep_keys: bool,
    },
    /// Asks which of these secrets the daemon lacks, and gives it the names of the others.
    Offer(Offers),
    /// [`Offer`](Self::Offer), after which the connection carries
    /// [`Instruction`](crate::Instruction)s.
    Hold {
        /// What the sender can lend.
        #[serde(flatten)]
        offers: Offers,
        /// The sender's process id.
        pid: u32,
    },
    /// An operation that this version does not know.
    #[doc(hidden)]
    #[serde(other)]
    Unknown,
}

#[derive(Serialize)]
struct Envelope<'a> {
    v: u32,
    #[serde(flatten)]
    request: &'a Request,
}

/// What every request has.
#[derive(Deserialize)]
struct Head<'a> {
    v: u32,
    #[serde(borrow)]
    op: Cow<'a, str>,
}

/// The fields of [`Request::Token`].
#[derive(Deserialize)]
struct Fetch {
    account: Option<String>,
    refused: Option<String>,
}

impl Request {
    /// The longest that the daemon lets a caller wait for an issuer.
    pub const LONGEST_WAIT: Duration = Duration::from_secs(25);

    /// The longest that a login waits for the user.
    pub const LONGEST_LOGIN: Duration = Duration::from_secs(600);

    /// How long a watcher waits for a line. Sockets refuse a much longer time-out.
    pub const FOR_EVER: Duration = Duration::from_secs(24 * 24 * 3600);

    /// Whether it has its connection to itself, so that anything more on it means that the caller has gone.
    pub fn is_long_wait(&self) -> bool {
        matches!(self, Self::AwaitLogin { .. } | Self::Pace(_))
    }

    /// How long a client waits for the reply before it calls the daemon hung.
    pub fn patience(&self) -> Duration {
        let grace = Duration::from_secs(5);
        match self {
            Self::Status | Self::Stop { .. } | Self::Offer(_) => grace,
            Self::AwaitLogin { .. } => Self::LONGEST_LOGIN + grace,
            // Each of these is several requests to the server.
            Self::Login(_) | Self::Paste { .. } | Self::Logout { .. } => 4 * Self::LONGEST_WAIT,
            _ => Self::LONGEST_WAIT + grace,
        }
    }

    /// The line to send, with its newline.
    pub fn encode(&self) -> Vec<u8> {
        crate::reply::line(&Envelope { v: PROTOCOL_VERSION, request: self })
    }

    /// Reads a line. The error never repeats any of it: a confused client may have sent a secret.
    pub fn decode(line: &[u8]) -> Result<Self> {
        match Self::parse(line) {
            Some(Self::Unknown) => Err(bad_request("unknown `op`")
                .remedy("check its spelling, or run `bearerd restart` if you have upgraded")),
            request => request.ok_or_else(|| explain(line)),
        }
    }

    /// serde copies every field of a tagged enum before it reads one, so the two requests that come
    /// with each call are read as plain structs.
    fn parse(line: &[u8]) -> Option<Self> {
        // serde would take an array for a struct too.
        let text = str::from_utf8(line).ok().filter(|text| text.trim_start().starts_with('{'))?;
        let Head { v: PROTOCOL_VERSION, op } = serde_json::from_str(text).ok()? else {
            return None;
        };
        let request = match &*op {
            "token" => serde_json::from_str(text)
                .map(|Fetch { account, refused }| Self::Token { account, refused }),
            "pace" => serde_json::from_str(text).map(Self::Pace),
            _ => serde_json::from_str(text),
        };
        request.ok()
    }
}

/// Why a line is no request.
fn explain(line: &[u8]) -> Error {
    let value: Value = match serde_json::from_slice(line) {
        Ok(value) => value,
        Err(error) => {
            return bad_request(&format!("not JSON ({error})")).remedy("send one object a line");
        }
    };
    match value.get("v").and_then(Value::as_u64) {
        None => bad_request(r#"a request is an object with a version, as {"v":1,"op":"status"}"#),
        Some(version) if version != u64::from(PROTOCOL_VERSION) => Error::new(
            ErrorCode::UnsupportedVersion,
            format!(r#"this daemon speaks "v":{PROTOCOL_VERSION}"#),
        )
        .remedy("use that, or upgrade bearerd"),
        Some(_) => bad_request("`op` or one of its fields is missing, repeated or of a wrong type"),
    }
}

fn bad_request(message: &str) -> Error {
    Error::new(ErrorCode::BadRequest, message)
}
