//! An authorization server that rotates refresh tokens and detects their reuse, and its MCP server.

use std::time::Instant;

use bearerd::clock::SECOND;
use bytes::Bytes;
use hyper::{Method, Request, Response};
use serde_json::{Value, json};

use super::issuers::{field, is_login, json_reply};
use super::ledger::{LIFETIME, Ledger};
use crate::support::{OAuth, response};

/// How every refresh token begins.
pub const REFRESH_STEM: &str = "refreshTokenOfTheFaultRun";

pub struct Authority {
    pub account: usize,
    pub origin: String,
    /// Whether a refresh token works until its successor has been used. If not, reuse
    /// ends the login.
    pub lenient: bool,
    /// The attempt whose refresh token was exchanged for the live one.
    pub previous: Option<usize>,
}

impl Authority {
    pub fn answer(&mut self, ledger: &mut Ledger, request: &Request<Bytes>) -> Response<Bytes> {
        let origin = &self.origin;
        let body = match request.uri().path() {
            "/.well-known/oauth-authorization-server" => OAuth::metadata(origin),
            "/register" => {
                let mut client: Value = serde_json::from_slice(request.body()).unwrap();
                client["client_id"] = "the-client".into();
                client
            }
            "/token" if is_login(request) => self.grant(ledger, None),
            "/token" => match self.check_refresh(ledger, request) {
                Some(used) => self.grant(ledger, Some(used)),
                None => return json_reply(400, &json!({ "error": "invalid_grant" })),
            },
            _ => return response(404, &[], ""),
        };
        json_reply(200, &body)
    }

    /// The attempt that gave the request's refresh token, if that is still good.
    fn check_refresh(&self, ledger: &mut Ledger, request: &Request<Bytes>) -> Option<usize> {
        let token = field(request, "refresh_token").unwrap_or_default();
        let number = token.strip_prefix(&format!("{REFRESH_STEM}-{}-", self.account));
        let Some(used) = number.and_then(|number| number.parse().ok()) else {
            ledger.violation(format!("issuer {} got a foreign refresh token", self.account));
            return None;
        };
        let book = &mut ledger.books[self.account];
        let live = book.live_refresh?;
        if used == live {
            return Some(used);
        }
        book.lost_rotations.push((live, Instant::now()));
        if self.lenient && self.previous == Some(used) {
            ledger.count("lost rotations that the server forgave");
            return Some(used);
        }
        (book.live_refresh, book.logged_in) = (None, None);
        ledger.count("lost rotations that ended a login");
        None
    }

    fn grant(&mut self, ledger: &mut Ledger, used: Option<usize>) -> Value {
        let number = ledger.books[self.account].attempts.len();
        let token = format!("accessOfTheFaultRun-{}-{number}", self.account);
        ledger.attempt(self.account, Some(&token), used.is_none());
        (self.previous, ledger.books[self.account].live_refresh) = (used, Some(number));
        json!({
            "access_token": token,
            "refresh_token": format!("{REFRESH_STEM}-{}-{number}", self.account),
            "token_type": "Bearer",
            "expires_in": LIFETIME / SECOND,
        })
    }
}

/// The MCP server of `account`. A host's call says when it was made, so its token can be judged.
pub fn as_mcp_server(
    ledger: &mut Ledger,
    account: usize,
    (url, issuer): (&str, &str),
    request: &Request<Bytes>,
) -> Response<Bytes> {
    if request.uri().path().starts_with("/.well-known/oauth-protected-resource") {
        return json_reply(200, &json!({ "resource": url, "authorization_servers": [issuer] }));
    }
    if request.method() != Method::POST {
        return response(405, &[], "");
    }
    let message: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    let asked = message["params"]["arguments"]["asked"].as_i64().unwrap_or(0);
    let header = request.headers().get("authorization").and_then(|value| value.to_str().ok());
    let token = header.and_then(|header| header.strip_prefix("Bearer "));
    if !token.is_some_and(|token| ledger.check_token(account, token, asked)) {
        return response(401, &[("www-authenticate", "Bearer")], "");
    }
    let result = match message["method"].as_str() {
        _ if message["id"].is_null() => return response(202, &[], ""),
        Some("initialize") => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "server", "version": "1" },
        }),
        _ => json!({ "content": [] }),
    };
    json_reply(200, &json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
}
