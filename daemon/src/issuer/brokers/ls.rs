//! LS증권. One origin serves real and virtual accounts, and the key alone decides which this is.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bearerd_proto::{Expiry, Result, Rules, Token};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use super::codes::Codes;
use super::ls_calls::CATALOGUE;
use super::subscriptions::{self, Subscriptions};
use crate::http::JsonReply;
use crate::issuer::api::{
    Api, AuthEndpoint, ImitatedReply, Lane, Lanes, Rejection, standard_token_reply,
};
use crate::issuer::catalogue::Catalogue;
use crate::issuer::issuance::{Issuer, KeyPair, Origins};
use crate::issuer::variables::Variables;
use crate::issuer::websocket::Dialect;

const ORIGIN: &str = "https://openapi.ls-sec.co.kr:8080";
/// 07:00 KST.
const CUTOFF_AFTER_UTC_MIDNIGHT_MS: u32 = 22 * 3_600_000;
const TOKEN_PATH: &str = "/oauth2/token";
const REVOCATION_PATH: &str = "/oauth2/revoke";
const CODES: Codes = Codes {
    prefix: "IGW",
    fields: ("rsp_cd", "rsp_msg"),
    also_too_fast: &[],
    not_permitted: &[303, 40342],
};

/// Calls a second for each key and TR, as published for personal accounts in July 2026.
/// Any other has 1.
const LIMITS: [(f64, &str); 4] = [
    (
        10.0,
        "CFOAT00100 CFOAT00200 CFOAT00300 COSAT00301 COSAT00311 CSPAT00601 g3101 g3102 g3104 g3106 \
         g3190 o3139 t0167 t1101 t1102 t1511 t1906 t1950 t1956 t1971 t2111 t2112 t8402 t8403 t8450",
    ),
    (5.0, "CCENT00100 CCENT00200 CCENT00300 CIDBT00100 CIDBT00900 CIDBT01000 t8407"),
    (3.0, "CSPAT00701 CSPAT00801 t1104 t1105 t8434"),
    (
        2.0,
        "o3105 o3125 o3126 t0424 t0425 t1301 t1310 t1422 t1427 t1442 t1444 t1452 t1486 t1488 t1601 \
         t1951 t1958 t1959 t1960 t1961 t1964 t1966 t1969 t1972 t1973 t1974 t1988 t2210 t2212 t2301 \
         t2522 t4203 t8401 t8404 t8430 t8431 t8433 t8435 t8436 t8455 t8460 t8467 t9905 t9907 t9942 \
         t9943 t9944 t9945",
    ),
];

pub struct Ls;

impl Issuer for Ls {
    fn name(&self) -> &str {
        "ls"
    }

    fn variables(&self) -> Variables {
        Variables {
            origin: "LS_BASEURL".into(),
            ..Variables::usual("LS", "APPKEY", "APPSECRETKEY")
        }
    }

    fn origins(&self) -> Origins {
        Origins::One(ORIGIN.into())
    }

    fn rules(&self) -> Rules {
        Rules {
            daily_cutoff_ms: Some(CUTOFF_AFTER_UTC_MIDNIGHT_MS),
            reissue_kills: true,
            ..Rules::default()
        }
    }

    fn token_request(&self, http: &Client, key_pair: &KeyPair) -> RequestBuilder {
        http.post(key_pair.url(TOKEN_PATH)).form(&[
            ("grant_type", "client_credentials"),
            ("appkey", key_pair.key.expose()),
            ("appsecretkey", key_pair.secret.expose()),
            ("scope", "oob"),
        ])
    }

    fn read_token<'a>(
        &self,
        reply: &'a JsonReply,
        variables: &Variables,
    ) -> Result<(&'a str, Expiry)> {
        // The examples say `expires_in`, and the field table `expire_in`.
        let seconds = reply.number("expires_in").or_else(|| reply.number("expire_in"));
        reply
            .token("access_token")
            .zip(seconds.map(Expiry::In))
            .ok_or_else(|| CODES.failure(reply, variables))
    }

    fn revocation(&self, http: &Client, key_pair: &KeyPair, token: &str) -> Option<RequestBuilder> {
        Some(http.post(key_pair.url(REVOCATION_PATH)).form(&[
            ("appkey", key_pair.key.expose()),
            ("appsecretkey", key_pair.secret.expose()),
            ("token", token),
            ("token_type_hint", "access_token"),
        ]))
    }

    fn read_revocation(&self, reply: &JsonReply, variables: &Variables) -> Result<()> {
        CODES.read_revocation(reply, variables)
    }
}

impl Api for Ls {
    fn websocket_origins(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("https://openapi.ls-sec.co.kr:9443", ORIGIN),
            ("https://openapi.ls-sec.co.kr:29443", ORIGIN),
        ]
    }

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

    fn read_rejection(&self, _: u16, json: &Value) -> Option<Rejection> {
        CODES.rejection(json)
    }

    fn code_prefix(&self) -> Option<&'static str> {
        Some(CODES.prefix)
    }

    fn lane(&self, tr: &str, _: bool) -> Lane {
        static BY_NAME: LazyLock<BTreeMap<String, f64>> = LazyLock::new(|| {
            let each = |(limit, codes): (f64, &'static str)| {
                codes.split(' ').map(move |code| (code.to_ascii_lowercase(), limit))
            };
            LIMITS.into_iter().flat_map(each).collect()
        });
        let name = tr.to_ascii_lowercase();
        let listed = BY_NAME.get(&name).copied();
        Lane {
            name,
            per_second: Some(listed.unwrap_or(1.0)),
            is_listed: listed.is_some(),
            key_per_second: None,
            is_order: CATALOGUE.is_order(tr),
        }
    }

    fn lanes(&self) -> Lanes {
        Lanes::ByCode
    }

    fn auth_endpoint(&self, path: &str) -> Option<AuthEndpoint> {
        AuthEndpoint::among(
            path,
            &[(TOKEN_PATH, AuthEndpoint::Token), (REVOCATION_PATH, AuthEndpoint::Revocation)],
        )
    }

    fn imitated(&self, reply: ImitatedReply) -> (u16, Value) {
        CODES.imitated(reply)
    }

    fn blocked(&self, message: &str) -> (u16, Value) {
        CODES.blocked(message)
    }

    fn call_header(&self) -> Option<&'static str> {
        Some("tr_cd")
    }

    fn key_in_token(&self, token: &str) -> Option<String> {
        let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        Some(serde_json::from_slice::<Value>(&claims).ok()?["jti"].as_str()?.into())
    }

    fn token_reply(&self, token: &Token, now: i64) -> Value {
        let mut reply = standard_token_reply(token, now);
        reply["scope"] = "oob".into();
        reply
    }
}
