//! NH투자증권. It alerts the owner at each issuance, and its real origin issues for both markets.
//! The secret is in the query of a token request, so that URL must appear in no message.

use bearerd_proto::{Error, Expiry, Result, Rules};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use url::Url;

use super::codes::{BLOCKED, not_permitted, number_of};
use super::nh_calls::CATALOGUE;
use super::subscriptions::{self, Subscriptions};
use crate::http::JsonReply;
use crate::issuer::api::{Api, AuthEndpoint, ImitatedReply, Lane, Rejection};
use crate::issuer::catalogue::Catalogue;
use crate::issuer::issuance::{Issuer, KeyPair, Origins, coded, refused};
use crate::issuer::variables::Variables;
use crate::issuer::websocket::Dialect;

const REAL: &str = "https://api.nhplug.com:8443";
const PAPER: &str = "https://moapi.nhplug.com:8443";
const TOKEN_PATH: &str = "/oauth2/token";
const CALLS_PER_SECOND: f64 = 5.0;

const CODE_PREFIX: &str = "IGW";
const BAD_KEY: u32 = 40031;
const BAD_SECRET: u32 = 40032;
const INVALID_TOKEN: u32 = 40043;
const EXPIRED_TOKEN: u32 = 40044;
const NOT_PERMITTED: u32 = 40301;
const TOO_FAST: u32 = 42902;
const ALL_TOO_FAST: [u32; 3] = [42901, TOO_FAST, 42903];

pub struct Nh;

fn code_number(json: &Value) -> Option<u32> {
    number_of(json, CODE_PREFIX, "rsp_cd")
}

fn code(number: u32) -> String {
    format!("{CODE_PREFIX}{number:05}")
}

fn failure(reply: &JsonReply, variables: &Variables) -> Error {
    let Some(number) = code_number(&reply.json) else { return reply.unusable() };
    let error = match number {
        BAD_KEY => refused("app key", &variables.key),
        BAD_SECRET => refused("secret", &variables.secret),
        NOT_PERMITTED => not_permitted(),
        _ if ALL_TOO_FAST.contains(&number) => reply.too_often(),
        _ => reply.unusable(),
    };
    coded(error, &code(number))
}

impl Issuer for Nh {
    fn name(&self) -> &str {
        "nh"
    }

    fn variables(&self) -> Variables {
        Variables::usual("NHPLUG", "APP_KEY", "APP_SECRET")
    }

    fn origins(&self) -> Origins {
        Origins::ByMarket { real: REAL, paper: PAPER }
    }

    /// Only its own paper origin sends the secret elsewhere. Any other, such as a fake, issues too.
    fn token_origin(&self, origin: &Url) -> Url {
        let is_paper = origin.origin().ascii_serialization() == PAPER;
        if is_paper { REAL.parse().expect("a constant") } else { origin.clone() }
    }

    fn rules(&self) -> Rules {
        // Nobody says whether a new token kills the old. To assume so never serves a dead one.
        Rules { min_interval_ms: 1000, reissue_kills: true, ..Rules::default() }
    }

    fn token_request(&self, http: &Client, key_pair: &KeyPair) -> RequestBuilder {
        let ((key, secret), mut url) = (key_pair.pair(), key_pair.url(TOKEN_PATH));
        url.query_pairs_mut().extend_pairs([
            ("appkey", key),
            ("appsecretkey", secret),
            ("grant_type", "client_credentials"),
            ("scope", "oob"),
        ]);
        let request = http.post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        request.header(CONTENT_LENGTH, 0)
    }

    fn read_token<'a>(
        &self,
        reply: &'a JsonReply,
        variables: &Variables,
    ) -> Result<(&'a str, Expiry)> {
        // Its schema makes the field optional, and its SDK then assumes a day.
        let expiry = Expiry::In(reply.number("expires_in").unwrap_or(86_400));
        Ok((reply.token("access_token").ok_or_else(|| failure(reply, variables))?, expiry))
    }

    fn revocation(&self, _: &Client, _: &KeyPair, _: &str) -> Option<RequestBuilder> {
        None
    }

    fn read_revocation(&self, reply: &JsonReply, _: &Variables) -> Result<()> {
        Err(reply.unusable())
    }
}

impl Api for Nh {
    fn catalogue(&self) -> Option<&'static Catalogue> {
        Some(&CATALOGUE)
    }

    fn websocket_paths(&self) -> &'static [&'static str] {
        &[subscriptions::PATH]
    }

    fn is_read_message(&self, message: &[u8]) -> bool {
        subscriptions::is_read(message)
    }

    fn websocket_dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&Subscriptions(&Self))
    }

    fn read_rejection(&self, status: u16, json: &Value) -> Option<Rejection> {
        match (status, code_number(json)) {
            // A code in a success means what that endpoint says, and the call may have run.
            (200..300, _) | (_, Some(BAD_KEY | BAD_SECRET | NOT_PERMITTED)) => None,
            (401, _) | (_, Some(INVALID_TOKEN | EXPIRED_TOKEN)) => Some(Rejection::DeadToken),
            (429, _) => Some(Rejection::TooFast),
            (_, number) => ALL_TOO_FAST.contains(&number?).then_some(Rejection::TooFast),
        }
    }

    fn lane(&self, call: &str, _: bool) -> Lane {
        Lane::shared(Some(CALLS_PER_SECOND), CATALOGUE.is_order(call))
    }

    /// Its SDK knows no revocation. Should there be one, no program may end the shared token by it.
    fn auth_endpoint(&self, path: &str) -> Option<AuthEndpoint> {
        AuthEndpoint::among(
            path,
            &[(TOKEN_PATH, AuthEndpoint::Token), ("/oauth2/revoke", AuthEndpoint::Revocation)],
        )
    }

    fn imitated(&self, reply: ImitatedReply) -> (u16, Value) {
        let (status, number, text) = match reply {
            ImitatedReply::Revoked => return (200, json!({ "code": 200 })),
            ImitatedReply::BadKeys => (403, BAD_KEY, "유효하지 않은 AppKey입니다."),
            ImitatedReply::DeadToken => (401, INVALID_TOKEN, "유효하지 않은 token 입니다."),
            ImitatedReply::TooFast => (429, TOO_FAST, "API 호출 거래건수를 초과하였습니다."),
        };
        (status, json!({ "error_code": code(number), "error_description": text }))
    }

    /// Its SDK takes any 200 for a success.
    fn blocked(&self, message: &str) -> (u16, Value) {
        (400, json!({ "error_code": BLOCKED, "error_description": message }))
    }

    fn key_headers(&self) -> Option<[&'static str; 2]> {
        Some(["x-client-id", "x-client-secret"])
    }

    fn issues_at_real_origin(&self) -> bool {
        true
    }

    fn websocket_origins(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("https://api.nhplug.com:7070", REAL),
            ("https://api.nhplug.com:7080", REAL),
            ("https://moapi.nhplug.com:17070", PAPER),
        ]
    }

    /// Its SDK refuses any base URL but NH's own.
    fn fixed_base_url(&self, is_virtual: bool) -> Option<&'static str> {
        Some(if is_virtual { PAPER } else { REAL })
    }
}
