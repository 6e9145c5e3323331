//! 토스증권. A standard `client_credentials` server, where a new token kills the last.

use bearerd_proto::{Error, Expiry, Result, Rules};
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::toss_calls::CATALOGUE;
use crate::http::JsonReply;
use crate::issuer::api::{
    Api, AuthEndpoint, ImitatedReply, Lane, Lanes, Rejection, method_and_path,
};
use crate::issuer::catalogue::Catalogue;
use crate::issuer::generic::{self, Standard};
use crate::issuer::issuance::{Issuer, KeyPair, Origins};
use crate::issuer::variables::Variables;
use crate::oauth::token_request::{self, Proof};

const ORIGIN: &str = "https://openapi.tossinvest.com";
const TOKEN_PATH: &str = "/oauth2/token";
const DEAD_TOKEN: [&str; 3] = ["token-revoked", "expired-token", "invalid-token"];
/// What a websocket can subscribe to. The personal ones only report on orders.
const CHANNELS: [&str; 6] = [
    "trade:kr",
    "trade:us",
    "orderbook:kr",
    "orderbook:us",
    "personal:order",
    "personal:conditional-order",
];

/// Each group's name, calls a second, and paths under `/api/v1`, where `*` is any one segment.
/// The first that fits counts. From Toss's API overview and OpenAPI document of September 2026.
type Group = (&'static str, f64, &'static str);
const ORDER_GROUPS: [Group; 2] = [
    ("order", 10.0, "orders orders/* orders/*/*"),
    ("conditional_order", 5.0, "conditional-orders conditional-orders/* conditional-orders/*/*"),
];
const READ_GROUPS: [Group; 14] = [
    ("market_data", 15.0, "prices orderbook trades price-limits"),
    ("market_data_chart", 20.0, "candles"),
    ("account", 1.0, "accounts"),
    ("asset", 5.0, "holdings"),
    ("order_history", 5.0, "orders orders/*"),
    ("order_info", 6.0, "buying-power sellable-quantity commissions"),
    ("conditional_order_history", 10.0, "conditional-orders conditional-orders/*"),
    ("stock", 5.0, "stocks stocks/*/warnings"),
    ("stock_all", 1.0, "stocks/all"),
    ("stock_trading_trend", 10.0, "stocks/*/*"),
    ("market_info", 3.0, "exchange-rate market-calendar/*"),
    ("ranking", 5.0, "rankings"),
    ("market_indicator_chart", 5.0, "market-indicators/*/candles"),
    ("market_indicator", 10.0, "market-indicators/prices market-indicators/*/investor-trading"),
];

pub struct Toss;

impl Issuer for Toss {
    fn name(&self) -> &str {
        "toss"
    }

    fn variables(&self) -> Variables {
        Variables::usual("TOSS", "CLIENT_ID", "CLIENT_SECRET")
    }

    fn origins(&self) -> Origins {
        Origins::One(ORIGIN.into())
    }

    fn rules(&self) -> Rules {
        Rules { min_interval_ms: 200, reissue_kills: true, ..Rules::default() }
    }

    fn token_request(&self, http: &Client, key_pair: &KeyPair) -> RequestBuilder {
        let (id, secret) = key_pair.pair();
        let request = http.post(key_pair.url(TOKEN_PATH));
        token_request::form(request, id, Proof::SecretInBody(secret), &token_request::fields(&[]))
    }

    fn read_token<'a>(
        &self,
        reply: &'a JsonReply,
        variables: &Variables,
    ) -> Result<(&'a str, Expiry)> {
        if reply.status == StatusCode::FORBIDDEN {
            return Err(Error::setup("the issuer refuses this IP address")
                .remedy("add it to the key's allow-list"));
        }
        generic::read_token(reply, variables)
    }

    fn revocation(&self, _: &Client, _: &KeyPair, _: &str) -> Option<RequestBuilder> {
        None
    }

    fn read_revocation(&self, reply: &JsonReply, _: &Variables) -> Result<()> {
        Err(reply.unusable())
    }
}

impl Api for Toss {
    fn websocket_origins(&self) -> &'static [(&'static str, &'static str)] {
        &[("https://openapi-ws.tossinvest.com", ORIGIN)]
    }

    fn websocket_paths(&self) -> &'static [&'static str] {
        &["/ws/v1"]
    }

    /// A program sends `PING`, or the list of all its subscriptions. One entry may be just an id.
    fn is_read_message(&self, message: &[u8]) -> bool {
        #[derive(Deserialize)]
        struct Entry {
            r#type: Option<String>,
            id: Option<Value>,
        }
        let is_listed = |entry: &Entry| {
            entry.r#type.as_deref().map_or(entry.id.is_some(), |it| CHANNELS.contains(&it))
        };
        let entries = serde_json::from_slice::<Vec<Entry>>(message);
        message.trim_ascii() == b"PING" || entries.is_ok_and(|all| all.iter().all(is_listed))
    }

    fn read_rejection(&self, status: u16, json: &Value) -> Option<Rejection> {
        let says_so = json["error"]["code"].as_str().is_some_and(|code| DEAD_TOKEN.contains(&code));
        Standard
            .read_rejection(status, json)
            .filter(|&rejection| rejection != Rejection::DeadToken || says_so)
    }

    /// A path that is newer than our table shares a lane with its like, which has no limit until
    /// a reply states one.
    fn lane(&self, call: &str, _: bool) -> Lane {
        let (method, path) = method_and_path(call);
        let path = path.strip_prefix("/api/v1").unwrap_or(&path).trim_start_matches('/');
        let is_order = CATALOGUE.is_order(call);
        let groups: &[Group] = if is_order { &ORDER_GROUPS } else { &READ_GROUPS };
        let group = groups.iter().find(|(.., paths)| paths.split(' ').any(|one| fits(one, path)));
        let unlisted = || format!("{method} /{}", path.split('/').next().unwrap_or_default());
        Lane {
            name: group.map_or_else(unlisted, |&(name, ..)| name.into()),
            per_second: group.map(|&(_, limit, _)| limit),
            is_listed: group.is_some(),
            is_order,
            key_per_second: None,
        }
    }

    fn lanes(&self) -> Lanes {
        Lanes::Published(|name| {
            let names: Vec<_> =
                ORDER_GROUPS.iter().chain(&READ_GROUPS).map(|&(name, ..)| name).collect();
            let advice = || format!("name one of its groups: {}", names.join(", "));
            names.contains(&name).then_some(()).ok_or_else(advice)
        })
    }

    fn stated_limit(&self, headers: &HeaderMap) -> Option<f64> {
        let stated: u16 = headers.get("x-ratelimit-limit")?.to_str().ok()?.trim().parse().ok()?;
        // At 0 no call would be sent, and so no reply could ever raise it.
        (stated > 0).then_some(stated.into())
    }

    fn catalogue(&self) -> Option<&'static Catalogue> {
        Some(&CATALOGUE)
    }

    /// The status of an order that Toss declines. Its 403 tells of an IP address that is not allowed.
    fn blocked(&self, message: &str) -> (u16, Value) {
        let error =
            json!({ "requestId": "bearerd", "code": "blocked-by-bearerd", "message": message });
        (422, json!({ "error": error }))
    }

    fn auth_endpoint(&self, path: &str) -> Option<AuthEndpoint> {
        AuthEndpoint::among(path, &[(TOKEN_PATH, AuthEndpoint::Token)])
    }

    fn imitated(&self, reply: ImitatedReply) -> (u16, Value) {
        match reply {
            ImitatedReply::DeadToken => (
                401,
                json!({ "error": { "code": DEAD_TOKEN[0], "message": "The token was revoked." } }),
            ),
            ImitatedReply::TooFast => (
                429,
                json!({ "error": { "code": "rate-limit-exceeded", "message": "Too many requests." } }),
            ),
            _ => Standard.imitated(reply),
        }
    }
}

fn fits(pattern: &str, path: &str) -> bool {
    let mut segments = path.split('/');
    let mut takes =
        |wanted: &str| segments.next().is_some_and(|next| wanted == "*" || wanted == next);
    pattern.split('/').all(&mut takes) && segments.next().is_none()
}
