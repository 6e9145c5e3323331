//! What an authorization server's error reply means.

use bearerd_proto::{Error, ErrorCode};

use crate::http::JsonReply;

/// The only words of an error reply that are passed on. The rest can repeat what was sent.
const KNOWN_ERRORS: [&str; 15] = [
    "access_denied",
    "authorization_pending",
    "expired_token",
    "invalid_client",
    "invalid_client_metadata",
    "invalid_grant",
    "invalid_redirect_uri",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "server_error",
    "slow_down",
    "temporarily_unavailable",
    "unauthorized_client",
    "unsupported_grant_type",
];

/// Stands for any other word.
const UNKNOWN_ERROR: &str = "unknown_error";

/// Whether a healthy server turned the request down, so that waiting will hardly help.
pub fn is_refusal(error: &Error) -> bool {
    let passing = ["server_error", "slow_down", "temporarily_unavailable"];
    error.issuer_code.as_deref().is_some_and(|code| !passing.contains(&code))
}

fn known_error(reply: &JsonReply) -> Option<&'static str> {
    KNOWN_ERRORS.into_iter().find(|&known| reply.text("error") == Some(known))
}

pub fn names_oauth_error(reply: &JsonReply) -> bool {
    known_error(reply).is_some()
}

/// What may be said of an error reply.
pub fn describe(reply: &JsonReply) -> String {
    known_error(reply).map_or_else(|| format!("HTTP {}", reply.status.as_u16()), Into::into)
}

/// Only a clear word from a healthy server ends a grant: anything else may pass.
pub fn failure(reply: &JsonReply) -> Error {
    let known = known_error(reply).or(reply.text("error").map(|_| UNKNOWN_ERROR));
    let known = known.filter(|_| !reply.is_passing_failure());
    let mut error = match known {
        Some("invalid_client" | "unauthorized_client") => {
            Error::new(ErrorCode::BadCredentials, "the server does not accept this client")
                .remedy("check `client_id` in config.toml, and the value of the secret's variable")
        }
        Some("invalid_grant" | "access_denied" | "expired_token") => {
            Error::new(ErrorCode::LoginRequired, "the server did not accept the login")
                .remedy("log in again")
        }
        Some("invalid_scope") => {
            Error::setup("the server refuses the scopes").remedy("set `scopes` in config.toml")
        }
        Some("invalid_target") => Error::setup("the server refuses the resource")
            .remedy("set `resource = false` in config.toml"),
        Some(UNKNOWN_ERROR | "invalid_request" | "unsupported_grant_type") => {
            Error::new(ErrorCode::IssuerUnavailable, "the server turned the request down")
                .remedy("if that lasts, log in again")
        }
        _ => reply.unusable(),
    };
    if let Some(known) = known {
        error.message = format!("{known}: {}", error.message);
        error.issuer_code = Some(known.into());
    }
    error
}
