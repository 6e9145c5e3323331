//! What an authorization server's error reply means.

use bearerd_proto::{Error, ErrorCode};
use reqwest::StatusCode;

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

/// Servers' own words that are not about the grant, each with OAuth's word for the same.
const SYNONYMS: [(&str, &str); 14] = [
    ("bad_client_secret", "invalid_client"),
    ("incorrect_client_credentials", "invalid_client"),
    ("invalid_client_id", "invalid_client"),
    ("bad_redirect_uri", "invalid_redirect_uri"),
    ("redirect_mismatch", "invalid_redirect_uri"),
    ("redirect_uri_mismatch", "invalid_redirect_uri"),
    ("invalid_resource", "invalid_target"),
    ("fatal_error", "server_error"),
    ("internal_error", "server_error"),
    ("request_timeout", "temporarily_unavailable"),
    ("service_unavailable", "temporarily_unavailable"),
    ("rate_limited", "slow_down"),
    ("ratelimited", "slow_down"),
    ("too_many_requests", "slow_down"),
];

/// Stands for any other word.
const UNKNOWN_ERROR: &str = "unknown_error";

/// Whether a healthy server turned the request down, so that waiting will hardly help.
pub fn is_refusal(error: &Error) -> bool {
    let passing = ["server_error", "slow_down", "temporarily_unavailable"];
    error.issuer_code.as_deref().is_some_and(|code| !passing.contains(&code))
}

/// OAuth's word for what a server `said`.
pub fn known_word(said: &str) -> Option<&'static str> {
    let mut words = KNOWN_ERRORS.map(|word| (word, word)).into_iter().chain(SYNONYMS);
    words.find(|(word, _)| word.eq_ignore_ascii_case(said)).map(|(_, known)| known)
}

pub fn known_error(reply: &JsonReply) -> Option<&'static str> {
    known_word(reply.text("error")?)
}

/// What may be said of an error reply.
pub fn describe(reply: &JsonReply) -> String {
    known_error(reply).map_or_else(|| format!("HTTP {}", reply.status.as_u16()), Into::into)
}

/// Whether the request may pass in another form: the server says so, or gives no reason.
pub fn faults_request(reply: &JsonReply) -> bool {
    let is_bare = reply.status == StatusCode::BAD_REQUEST && reply.text("error").is_none();
    let words = ["invalid_request", "invalid_scope", "invalid_target"];
    let is_named = known_error(reply).is_some_and(|word| words.contains(&word));
    is_bare || (is_named && !reply.is_passing_failure())
}

/// The error for a known `word` that says which setting to change.
pub fn about_settings(word: &str) -> Option<Error> {
    let (cause, remedy) = match word {
        "invalid_scope" => ("the server refuses the scopes", "set `scopes` in config.toml"),
        "invalid_target" => {
            ("the server refuses the resource", "set `resource = false` in config.toml")
        }
        "invalid_redirect_uri" => (
            "the server refuses the redirect URI",
            "set `redirect_host`, `redirect_port` and `redirect_path` in config.toml to one that \
             it takes",
        ),
        _ => return None,
    };
    Some(Error::setup(cause).remedy(remedy))
}

/// Any OAuth error from a healthy server ends a grant, unless it is known to pass or to be about
/// the request.
pub fn failure(reply: &JsonReply) -> Error {
    let is_worded = reply.text("error").is_some_and(|word| !word.is_empty());
    // With another status, as 404, it is not the token endpoint that speaks.
    let is_oauth = is_worded && matches!(reply.status.as_u16(), 200 | 400 | 401 | 403);
    let is_turned_down = is_worded || matches!(reply.status.as_u16(), 400 | 401);
    let known = known_error(reply).or(is_turned_down.then_some(UNKNOWN_ERROR));
    let Some(known) = known.filter(|_| !reply.is_passing_failure()) else {
        return reply.unusable();
    };
    let ended = || {
        Error::new(ErrorCode::LoginRequired, "the server did not accept the login")
            .remedy("log in again")
    };
    let mut error = match known {
        "invalid_client" | "unauthorized_client" => {
            Error::new(ErrorCode::BadCredentials, "the server does not accept this client").remedy(
                "check `client_id` and `client_secret_variable` in config.toml, and the value of \
                 the secret's variable",
            )
        }
        "invalid_grant" | "access_denied" | "expired_token" => ended(),
        UNKNOWN_ERROR if is_oauth => ended(),
        UNKNOWN_ERROR | "invalid_request" | "unsupported_grant_type" => {
            Error::new(ErrorCode::IssuerUnavailable, "the server turned the request down")
                .remedy("if that lasts, log in again")
        }
        word => about_settings(word).unwrap_or_else(|| reply.unusable()),
    };
    error.message = format!("{known}: {}", error.message);
    error.issuer_code = Some(known.into());
    error
}
