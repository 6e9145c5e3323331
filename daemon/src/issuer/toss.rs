//! 토스증권. A standard `client_credentials` server, where a new token kills the last.

use bearerd_proto::{Error, Expiry, Result, Rules};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::{Value, json};

use super::generic::{self, Standard};
use super::{Api, Canned, Complaint, Credentials, Door, Issuer, Lane, Origins, Variables};
use crate::http::Reply;

const TOKEN_PATH: &str = "/oauth2/token";
const DEAD_TOKEN: [&str; 2] = ["token-revoked", "expired-token"];

pub struct Toss;

impl Issuer for Toss {
    fn name(&self) -> &str {
        "toss"
    }

    fn variables(&self) -> Variables {
        Variables::usual("TOSS", "CLIENT_ID", "CLIENT_SECRET")
    }

    fn origins(&self) -> Origins {
        Origins::One("https://openapi.tossinvest.com".into())
    }

    fn rules(&self) -> Rules {
        Rules { min_interval_ms: 200, reissue_kills: true, ..Rules::default() }
    }

    fn api(&self) -> &'static dyn Api {
        &Self
    }

    fn token_request(&self, http: &Client, credentials: &Credentials) -> RequestBuilder {
        let (id, secret) = credentials.pair();
        http.post(credentials.url(TOKEN_PATH)).form(&[
            ("grant_type", "client_credentials"),
            ("client_id", id),
            ("client_secret", secret),
        ])
    }

    fn read_token<'a>(&self, reply: &'a Reply, variables: &Variables) -> Result<(&'a str, Expiry)> {
        if reply.status == StatusCode::FORBIDDEN {
            return Err(Error::setup(
                "the issuer refuses this IP address; add it to the key's allow-list",
            ));
        }
        generic::read_token(reply, variables)
    }

    fn revocation(&self, _: &Client, _: &Credentials, _: &str) -> Option<RequestBuilder> {
        None
    }

    fn read_revocation(&self, reply: &Reply, _: &Variables) -> Result<()> {
        Err(reply.unusable())
    }
}

impl Api for Toss {
    fn read_complaint(&self, status: u16, json: &Value) -> Option<Complaint> {
        let says_so = json["error"]["code"].as_str().is_some_and(|code| DEAD_TOKEN.contains(&code));
        Standard
            .read_complaint(status, json)
            .filter(|&complaint| complaint != Complaint::DeadToken || says_so)
    }

    fn lane(&self, call: &str, _: bool) -> Lane {
        let call = call.to_ascii_lowercase();
        Lane::shared(None, !call.starts_with("get ") && call.contains("/orders"))
    }

    fn door(&self, path: &str) -> Option<Door> {
        Door::among(path, &[(TOKEN_PATH, Door::Token)])
    }

    fn canned(&self, reply: Canned) -> (u16, Value) {
        match reply {
            Canned::DeadToken => (
                401,
                json!({ "error": { "code": DEAD_TOKEN[0], "message": "The token was revoked." } }),
            ),
            Canned::TooFast => (
                429,
                json!({ "error": { "code": "rate-limit-exceeded", "message": "Too many requests." } }),
            ),
            _ => Standard.canned(reply),
        }
    }
}
