//! Any reply, read by every issuer.

use bearerd_proto::{IssuedToken, Rules, printable};
use reqwest::StatusCode;
use reqwest::header::{DATE, HeaderValue, RETRY_AFTER};

use super::configured;
use crate::config::{self, Config};
use crate::http::JsonReply;

const GENERIC: &str = "[issuer.generic]\ntoken_url = 'https://issuer.test/token'";

/// `text` as `config.toml`, with the issuers' own checks.
pub fn config(text: &str) -> Config {
    config::parse("config.toml".as_ref(), text, configured::mistakes)
}

/// The lines of `input` are the status, `Date`, `Retry-After` and the body.
pub fn grants(input: &[u8]) -> Vec<(Rules, IssuedToken)> {
    let parts: Vec<_> = input.splitn(4, |&byte| byte == b'\n').collect();
    let [status, date, retry_after, body] = parts[..] else { return Vec::new() };
    let header = |(name, value)| Some((name, HeaderValue::from_bytes(value).ok()?));
    let reply = JsonReply {
        status: StatusCode::from_bytes(status).unwrap_or_default(),
        headers: [(DATE, date), (RETRY_AFTER, retry_after)]
            .into_iter()
            .filter_map(header)
            .collect(),
        json: serde_json::from_slice(body).unwrap_or_default(),
    };
    let config = config(GENERIC);
    let mut grants = Vec::new();
    for issuer in configured::all(&config) {
        configured::api_of(issuer.name()).rejection(reply.status.as_u16(), body);
        let token = issuer.read_token(&reply, &issuer.variables());
        let revocation = issuer.read_revocation(&reply, &issuer.variables());
        for error in token.as_ref().err().into_iter().chain(&revocation.err()) {
            assert_eq!(error.message, printable(&error.message));
        }
        if let Ok((token, expiry)) = token {
            let is_success = match issuer.name() {
                // Its code decides, whatever the status.
                "kiwoom" => reply.number("return_code") == Some(0),
                _ => reply.status.is_success(),
            };
            assert!(is_success);
            grants.push((
                issuer.rules(),
                IssuedToken { token: token.into(), expiry, date: reply.date() },
            ));
        }
    }
    grants
}
