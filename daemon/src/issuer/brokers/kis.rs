//! 한국투자증권 (KIS). It messages the owner at each issuance, and every data call carries the secret.

use bearerd_proto::{Expiry, Result, Rules, Token};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::codes::Codes;
use super::kis_calls::CATALOGUE;
use super::korean_time;
use crate::http::JsonReply;
use crate::issuer::api::{Api, AuthEndpoint, ImitatedReply, Lane, Rejection, standard_token_reply};
use crate::issuer::catalogue::Catalogue;
use crate::issuer::issuance::{Issuer, KeyPair, Origins};
use crate::issuer::variables::Variables;

const TOKEN_PATH: &str = "/oauth2/tokenP";
const REVOCATION_PATH: &str = "/oauth2/revokeP";
const APPROVAL_PATH: &str = "/oauth2/Approval";
const HASH_PATH: &str = "/uapi/hashkey";
const END_FIELD: &str = "access_token_token_expired";
const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";
const CODES: Codes = Codes {
    prefix: "EGW",
    fields: ("msg_cd", "msg1"),
    // A second token within a minute, and the limit of the account system behind the gateway.
    also_too_fast: &[133, 215],
    not_permitted: &[206, 207],
};

pub struct Kis;

impl Issuer for Kis {
    fn name(&self) -> &str {
        "kis"
    }

    fn variables(&self) -> Variables {
        Variables::usual("KIS", "APP_KEY", "APP_SECRET")
    }

    fn origins(&self) -> Origins {
        Origins::ByMarket {
            real: "https://openapi.koreainvestment.com:9443",
            paper: "https://openapivts.koreainvestment.com:29443",
        }
    }

    fn rules(&self) -> Rules {
        Rules { min_interval_ms: 60_000, ..Rules::default() }
    }

    fn token_request(&self, http: &Client, key_pair: &KeyPair) -> RequestBuilder {
        let (key, secret) = key_pair.pair();
        http.post(key_pair.url(TOKEN_PATH)).json(
            &json!({ "grant_type": "client_credentials", "appkey": key, "appsecret": secret }),
        )
    }

    fn read_token<'a>(
        &self,
        reply: &'a JsonReply,
        variables: &Variables,
    ) -> Result<(&'a str, Expiry)> {
        // For six hours the same token comes back, and only this field then tells its real end.
        let end = reply
            .text(END_FIELD)
            .and_then(|end| korean_time::parse(TIME_FORMAT, end))
            .map(Expiry::At);
        let expiry = end.or_else(|| reply.number("expires_in").map(Expiry::In));
        reply.token("access_token").zip(expiry).ok_or_else(|| CODES.failure(reply, variables))
    }

    fn revocation(&self, http: &Client, key_pair: &KeyPair, token: &str) -> Option<RequestBuilder> {
        let (key, secret) = key_pair.pair();
        Some(
            http.post(key_pair.url(REVOCATION_PATH))
                .json(&json!({ "appkey": key, "appsecret": secret, "token": token })),
        )
    }

    fn read_revocation(&self, reply: &JsonReply, variables: &Variables) -> Result<()> {
        CODES.read_revocation(reply, variables)
    }
}

impl Api for Kis {
    fn read_rejection(&self, _: u16, json: &Value) -> Option<Rejection> {
        CODES.rejection(json)
    }

    fn code_prefix(&self) -> Option<&'static str> {
        Some(CODES.prefix)
    }

    fn lane(&self, tr_id: &str, is_virtual: bool) -> Lane {
        Lane::shared(Some(if is_virtual { 1.0 } else { 18.0 }), CATALOGUE.is_order(tr_id))
    }

    fn catalogue(&self) -> Option<&'static Catalogue> {
        Some(&CATALOGUE)
    }

    /// KIS refuses an order with a 200, and some of its clients try again after any other status.
    fn blocked(&self, message: &str) -> (u16, Value) {
        let (_, mut body) = CODES.blocked(message);
        body["rt_cd"] = "1".into();
        (200, body)
    }

    fn auth_endpoint(&self, path: &str) -> Option<AuthEndpoint> {
        AuthEndpoint::among(
            path,
            &[
                (TOKEN_PATH, AuthEndpoint::Token),
                (REVOCATION_PATH, AuthEndpoint::Revocation),
                (APPROVAL_PATH, AuthEndpoint::Approval),
            ],
        )
    }

    fn imitated(&self, reply: ImitatedReply) -> (u16, Value) {
        let (status, mut body) = CODES.imitated(reply);
        if matches!(reply, ImitatedReply::DeadToken | ImitatedReply::TooFast) {
            body["rt_cd"] = "1".into();
        }
        (status, body)
    }

    fn call_header(&self) -> Option<&'static str> {
        Some("tr_id")
    }

    fn token_reply(&self, token: &Token, now: i64) -> Value {
        let mut reply = standard_token_reply(token, now);
        reply[END_FIELD] = korean_time::write(TIME_FORMAT, token.expires_at).into();
        reply
    }

    fn key_headers(&self) -> Option<[&'static str; 2]> {
        Some(["appkey", "appsecret"])
    }

    fn needs_no_token(&self, path: &str) -> bool {
        path == HASH_PATH
    }

    fn approval_request(&self, key_pair: &KeyPair) -> Option<Value> {
        let (key, secret) = key_pair.pair();
        Some(json!({ "grant_type": "client_credentials", "appkey": key, "secretkey": secret }))
    }

    /// Some clients tell a paper account by this word in the base URL.
    fn path_prefix(&self, is_virtual: bool) -> &'static str {
        if is_virtual { "/openapivts" } else { "" }
    }
}
