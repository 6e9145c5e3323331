//! 키움증권. `return_code` tells success from failure, whatever the HTTP status.

use bearerd_proto::{Error, Expiry, Result, Rules, Token};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::{
    Api, Canned, Complaint, Credentials, Door, Issuer, Lane, Origins, Variables, coded,
    korean_time, refused,
};
use crate::http::Reply;

const TOKEN_PATH: &str = "/oauth2/token";
const REVOCATION_PATH: &str = "/oauth2/revoke";
const TIME_FORMAT: &str = "%Y%m%d%H%M%S";
const SUCCESS: i64 = 0;
const DEAD_TOKEN: i64 = 8005;
/// The codes that may come inside the message of a general one.
const DETAILED: [i64; 11] =
    [1700, 1701, 1702, 8001, 8002, DEAD_TOKEN, 8010, 8011, 8012, 8030, 8031];
/// How the ids of orders begin: for stocks and credit, for gold, and for American stocks.
const ORDERS: [&str; 3] = ["kt1000", "kt5000", "ust2000"];

pub struct Kiwoom;

impl Issuer for Kiwoom {
    fn name(&self) -> &str {
        "kiwoom"
    }

    fn variables(&self) -> Variables {
        Variables::usual("KIWOOM", "APP_KEY", "APP_SECRET")
    }

    fn origins(&self) -> Origins {
        Origins::ByMarket { real: "https://api.kiwoom.com", paper: "https://mockapi.kiwoom.com" }
    }

    fn rules(&self) -> Rules {
        Rules::default()
    }

    fn api(&self) -> &'static dyn Api {
        &Self
    }

    fn token_request(&self, http: &Client, credentials: &Credentials) -> RequestBuilder {
        let (key, secret) = credentials.pair();
        http.post(credentials.url(TOKEN_PATH)).json(
            &json!({ "grant_type": "client_credentials", "appkey": key, "secretkey": secret }),
        )
    }

    fn read_token<'a>(&self, reply: &'a Reply, variables: &Variables) -> Result<(&'a str, Expiry)> {
        let end = reply.text("expires_dt").and_then(|end| korean_time::parse(TIME_FORMAT, end));
        let token = reply.text("token").filter(|_| code(&reply.json) == Some(SUCCESS));
        token.zip(end.map(Expiry::At)).ok_or_else(|| failure(reply, variables))
    }

    fn revocation(
        &self,
        http: &Client,
        credentials: &Credentials,
        token: &str,
    ) -> Option<RequestBuilder> {
        let (key, secret) = credentials.pair();
        Some(
            http.post(credentials.url(REVOCATION_PATH))
                .json(&json!({ "appkey": key, "secretkey": secret, "token": token })),
        )
    }

    fn read_revocation(&self, reply: &Reply, variables: &Variables) -> Result<()> {
        if matches!(code(&reply.json), Some(SUCCESS | DEAD_TOKEN)) {
            Ok(())
        } else {
            Err(failure(reply, variables))
        }
    }
}

impl Api for Kiwoom {
    fn read_complaint(&self, _: u16, json: &Value) -> Option<Complaint> {
        match code(json)? {
            DEAD_TOKEN => Some(Complaint::DeadToken),
            1700..=1702 => Some(Complaint::TooFast),
            _ => None,
        }
    }

    /// No limit is published, so a call is paced only if `config.toml` gives it one.
    fn lane(&self, api_id: &str, _: bool) -> Lane {
        let name = api_id.to_ascii_lowercase();
        Lane {
            is_order: ORDERS.iter().any(|start| name.starts_with(start)),
            name,
            per_second: None,
            is_listed: false,
            key_per_second: None,
        }
    }

    fn door(&self, path: &str) -> Option<Door> {
        Door::among(path, &[(TOKEN_PATH, Door::Token), (REVOCATION_PATH, Door::Revocation)])
    }

    fn canned(&self, reply: Canned) -> (u16, Value) {
        let (status, code, message) = match reply {
            Canned::Revoked => (200, SUCCESS, "정상적으로 처리되었습니다"),
            Canned::BadKeys => {
                (200, 3, "인증에 실패했습니다[8001:App Key와 Secret Key 검증에 실패했습니다]")
            }
            Canned::DeadToken => (200, 3, "인증에 실패했습니다[8005:Token이 유효하지 않습니다]"),
            Canned::TooFast => (
                429,
                5,
                "허용된 요청 개수를 초과하였습니다[1700:허용된 요청 개수를 초과하였습니다]",
            ),
        };
        (status, json!({ "return_code": code, "return_msg": message }))
    }

    fn call_header(&self) -> Option<&'static str> {
        Some("api-id")
    }

    fn token_reply(&self, token: &Token, _: i64) -> Value {
        let (_, mut reply) = self.canned(Canned::Revoked);
        reply["token"] = token.access_token.as_str().into();
        reply["token_type"] = "bearer".into();
        reply["expires_dt"] = korean_time::write(TIME_FORMAT, token.expires_at).into();
        reply
    }
}

/// The most exact code in a reply. Only the general codes of a refused request hide another: a
/// failed order's message may hold any number, such as a price.
fn code(json: &Value) -> Option<i64> {
    let outer = &json["return_code"];
    let outer = outer.as_i64().or_else(|| outer.as_str()?.trim().parse().ok())?;
    let numbers =
        json["return_msg"].as_str().unwrap_or_default().split(|c: char| !c.is_ascii_digit());
    let mut detailed =
        numbers.filter_map(|digits| digits.parse().ok()).filter(|code| DETAILED.contains(code));
    let fits = |&code: &i64| if code == DEAD_TOKEN { outer == 3 } else { (1..=5).contains(&outer) };
    Some(detailed.find(fits).unwrap_or(outer))
}

fn failure(reply: &Reply, variables: &Variables) -> Error {
    let Some(code) = code(&reply.json).filter(|code| (1..10_000).contains(code)) else {
        return reply.unusable();
    };
    let error = match code {
        8001 | 8002 | 8011 | 8012 => {
            refused("key or the secret", &format!("{} and {}", variables.key, variables.secret))
        }
        8030 | 8031 => refused("key for this market", &variables.market),
        8010 => Error::setup(
            "the issuer ties a token to the IP address that got it; revoke it there, or wait \
             for it to expire",
        ),
        1700..=1702 => reply.too_often(),
        _ => reply.unusable(),
    };
    coded(error, &code.to_string())
}
