//! DB증권. It has LS's requests and codes, but sends the same token again, claiming a whole new day.

use bearerd_proto::{Expiry, Result, Rules, Token};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use super::dbsec_calls::CATALOGUE;
use super::dbsec_limits::published;
use super::ls::Ls;
use super::subscriptions::{self, Subscriptions};
use crate::http::JsonReply;
use crate::issuer::api::{
    Api, AuthEndpoint, ImitatedReply, Lane, Lanes, Rejection, method_and_path,
};
use crate::issuer::catalogue::Catalogue;
use crate::issuer::issuance::{Issuer, KeyPair, Origins};
use crate::issuer::variables::Variables;
use crate::issuer::websocket::Dialect;

const ORIGIN: &str = "https://openapi.dbsec.co.kr:8443";
const KEY_PER_SECOND: f64 = 20.0;

pub struct DbSec;

impl Issuer for DbSec {
    fn name(&self) -> &str {
        "dbsec"
    }

    fn variables(&self) -> Variables {
        Variables::usual("DBSEC", "APP_KEY", "APP_SECRET")
    }

    fn origins(&self) -> Origins {
        Origins::One(ORIGIN.into())
    }

    fn rules(&self) -> Rules {
        // Even a token that it refuses comes back until it is revoked.
        Rules { min_interval_ms: 60_000, revoke_before_reissue: true, ..Rules::default() }
    }

    fn token_request(&self, http: &Client, key_pair: &KeyPair) -> RequestBuilder {
        Ls.token_request(http, key_pair)
    }

    fn read_token<'a>(
        &self,
        reply: &'a JsonReply,
        variables: &Variables,
    ) -> Result<(&'a str, Expiry)> {
        Ls.read_token(reply, variables)
    }

    fn revocation(&self, http: &Client, key_pair: &KeyPair, token: &str) -> Option<RequestBuilder> {
        Ls.revocation(http, key_pair, token)
    }

    fn read_revocation(&self, reply: &JsonReply, variables: &Variables) -> Result<()> {
        Ls.read_revocation(reply, variables)
    }
}

impl Api for DbSec {
    fn websocket_origins(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("https://openapi.dbsec.co.kr:7070", ORIGIN),
            ("https://openapi.dbsec.co.kr:7071", ORIGIN),
            ("https://openapi.dbsec.co.kr:17070", ORIGIN),
        ]
    }

    fn catalogue(&self) -> Option<&'static Catalogue> {
        Some(&CATALOGUE)
    }

    /// pydbsec connects to the origin alone.
    fn websocket_paths(&self) -> &'static [&'static str] {
        &[subscriptions::PATH, "/"]
    }

    fn is_read_message(&self, message: &[u8]) -> bool {
        subscriptions::is_read(message)
    }

    fn websocket_dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&Subscriptions(&Self))
    }

    fn read_rejection(&self, status: u16, json: &Value) -> Option<Rejection> {
        Ls.read_rejection(status, json)
    }

    fn code_prefix(&self) -> Option<&'static str> {
        Ls.code_prefix()
    }

    /// An endpoint that is newer than our table is held to the key's limit alone.
    fn lane(&self, call: &str, _: bool) -> Lane {
        let (_, path) = method_and_path(call);
        let per_second = published(&path);
        Lane {
            is_order: CATALOGUE.is_order(call),
            name: path,
            per_second,
            is_listed: per_second.is_some(),
            key_per_second: Some(KEY_PER_SECOND),
        }
    }

    fn lanes(&self) -> Lanes {
        Lanes::Published(|name| {
            let advice = "write an endpoint's whole path in quotes, as \
                          \"/api/v1/trading/kr-stock/order\"";
            published(name).map(drop).ok_or_else(|| advice.into())
        })
    }

    fn auth_endpoint(&self, path: &str) -> Option<AuthEndpoint> {
        Ls.auth_endpoint(path)
    }

    fn imitated(&self, reply: ImitatedReply) -> (u16, Value) {
        Ls.imitated(reply)
    }

    /// DB증권 refuses orders with a 200 too, and pydbsec shows the message of no other status.
    fn blocked(&self, message: &str) -> (u16, Value) {
        (200, Ls.blocked(message).1)
    }

    fn token_reply(&self, token: &Token, now: i64) -> Value {
        Ls.token_reply(token, now)
    }
}
