//! 키움증권. `return_code` tells success from failure, whatever the HTTP status.
//!
//! The codes and ids are those of `kiwoom_api_spec.json` in its own client, kwcli 1.0.3.

use std::ops::RangeInclusive;

use bearerd_proto::{Error, Expiry, Result, Rules, Token};
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};

use super::kiwoom_calls::CATALOGUE;
use super::korean_time;
use crate::http::JsonReply;
use crate::issuer::api::{Api, AuthEndpoint, ImitatedReply, Lane, Lanes, Rejection};
use crate::issuer::catalogue::Catalogue;
use crate::issuer::issuance::{Issuer, KeyPair, Origins, coded, refused};
use crate::issuer::variables::Variables;
use crate::issuer::websocket::{Answer, Dialect, Subject, text_of};

const REAL_ORIGIN: &str = "https://api.kiwoom.com";
const PAPER_ORIGIN: &str = "https://mockapi.kiwoom.com";
const TOKEN_PATH: &str = "/oauth2/token";
const REVOCATION_PATH: &str = "/oauth2/revoke";
const TIME_FORMAT: &str = "%Y%m%d%H%M%S";
const SUCCESS: i64 = 0;
/// The general code of every refused key, token or device.
const NOT_AUTHENTICATED: i64 = 3;
const DEAD_TOKEN: i64 = 8005;
const OTHER_ADDRESS: i64 = 8010;
const KEY_OF_OTHER_MARKET: i64 = 8030;
const TOKEN_OF_OTHER_MARKET: i64 = 8031;
const TOKEN_OR_DEVICE: i64 = 8103;
const UNKNOWN_DEVICE: [i64; 2] = [8040, 8050];
const BAD_KEYS: [i64; 5] = [8001, 8002, 8011, 8012, 8020];
const TOO_FAST: RangeInclusive<i64> = 1700..=1702;
/// None of Kiwoom's own codes, so that no client takes it for a reason to log in or try again.
const BLOCKED: i64 = 403;
/// The `trnm` of each message that a program may send. Those with `CNSR` list, run and stop the
/// user's saved searches, at home and in America.
const READ_MESSAGES: [&str; 10] = [
    "LOGIN", "PING", "REG", "REMOVE", "CNSRLST", "CNSRREQ", "CNSRCLR", "GCNSRLST", "GCNSRREQ",
    "GCNSRCLR",
];

pub struct Kiwoom;

impl Issuer for Kiwoom {
    fn name(&self) -> &str {
        "kiwoom"
    }

    fn variables(&self) -> Variables {
        Variables::usual("KIWOOM", "APP_KEY", "APP_SECRET")
    }

    fn origins(&self) -> Origins {
        Origins::ByMarket { real: REAL_ORIGIN, paper: PAPER_ORIGIN }
    }

    fn rules(&self) -> Rules {
        Rules::default()
    }

    fn token_request(&self, http: &Client, key_pair: &KeyPair) -> RequestBuilder {
        let (key, secret) = key_pair.pair();
        http.post(key_pair.url(TOKEN_PATH)).json(
            &json!({ "grant_type": "client_credentials", "appkey": key, "secretkey": secret }),
        )
    }

    fn read_token<'a>(
        &self,
        reply: &'a JsonReply,
        variables: &Variables,
    ) -> Result<(&'a str, Expiry)> {
        let end = reply.text("expires_dt").and_then(|end| korean_time::parse(TIME_FORMAT, end));
        let token = reply.text("token").filter(|_| code(&reply.json) == Some(SUCCESS));
        token.zip(end.map(Expiry::At)).ok_or_else(|| failure(reply, variables))
    }

    fn revocation(&self, http: &Client, key_pair: &KeyPair, token: &str) -> Option<RequestBuilder> {
        let (key, secret) = key_pair.pair();
        Some(
            http.post(key_pair.url(REVOCATION_PATH))
                .json(&json!({ "appkey": key, "secretkey": secret, "token": token })),
        )
    }

    fn read_revocation(&self, reply: &JsonReply, variables: &Variables) -> Result<()> {
        if matches!(code(&reply.json), Some(SUCCESS | DEAD_TOKEN)) {
            Ok(())
        } else {
            Err(failure(reply, variables))
        }
    }
}

impl Api for Kiwoom {
    fn websocket_origins(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("https://api.kiwoom.com:10000", REAL_ORIGIN),
            ("https://mockapi.kiwoom.com:10000", PAPER_ORIGIN),
        ]
    }

    fn websocket_dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&Self)
    }

    fn websocket_paths(&self) -> &'static [&'static str] {
        &["/api/dostk/websocket", "/api/us/websocket"]
    }

    fn is_read_message(&self, message: &[u8]) -> bool {
        // Unlike a `Value`, this refuses a message that has the field twice.
        #[derive(Deserialize)]
        struct Message {
            trnm: String,
        }
        let is_listed = |message: Message| READ_MESSAGES.contains(&message.trnm.as_str());
        message.trim_ascii() == b"PING" || serde_json::from_slice(message).is_ok_and(is_listed)
    }

    fn read_rejection(&self, status: u16, json: &Value) -> Option<Rejection> {
        match (code(json), status) {
            (Some(DEAD_TOKEN | OTHER_ADDRESS | TOKEN_OF_OTHER_MARKET | TOKEN_OR_DEVICE), _) => {
                Some(Rejection::DeadToken)
            }
            (Some(code), _) if TOO_FAST.contains(&code) => Some(Rejection::TooFast),
            // With any other code, the call may have run, or a new token would not help.
            (None | Some(NOT_AUTHENTICATED), 401) => Some(Rejection::DeadToken),
            (_, 429) => Some(Rejection::TooFast),
            _ => None,
        }
    }

    /// No limit is published, so a call is paced only if `config.toml` gives it one.
    fn lane(&self, api_id: &str, _: bool) -> Lane {
        let is_order = CATALOGUE.is_order(api_id);
        Lane { name: api_id.to_ascii_lowercase(), is_order, ..Lane::default() }
    }

    fn lanes(&self) -> Lanes {
        Lanes::ByCode
    }

    fn catalogue(&self) -> Option<&'static Catalogue> {
        Some(&CATALOGUE)
    }

    /// Kiwoom refuses an order with a 200, so that is where its clients look for the message.
    fn blocked(&self, message: &str) -> (u16, Value) {
        (200, json!({ "return_code": BLOCKED, "return_msg": message }))
    }

    fn auth_endpoint(&self, path: &str) -> Option<AuthEndpoint> {
        AuthEndpoint::among(
            path,
            &[(TOKEN_PATH, AuthEndpoint::Token), (REVOCATION_PATH, AuthEndpoint::Revocation)],
        )
    }

    fn imitated(&self, reply: ImitatedReply) -> (u16, Value) {
        let (status, code, message) = match reply {
            ImitatedReply::Revoked => (200, SUCCESS, "정상적으로 처리되었습니다"),
            ImitatedReply::BadKeys => {
                (200, 3, "인증에 실패했습니다[8001:App Key와 Secret Key 검증에 실패했습니다]")
            }
            ImitatedReply::DeadToken => {
                (200, 3, "인증에 실패했습니다[8005:Token이 유효하지 않습니다]")
            }
            ImitatedReply::TooFast => (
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
        let (_, mut reply) = self.imitated(ImitatedReply::Revoked);
        reply["token"] = token.access_token.as_str().into();
        reply["token_type"] = "bearer".into();
        reply["expires_dt"] = korean_time::write(TIME_FORMAT, token.expires_at).into();
        reply
    }
}

/// The first message logs the connection in, and no later one has a token.
impl Dialect for Kiwoom {
    fn token_path(&self) -> &'static [&'static str] {
        &["token"]
    }

    fn answer_mark(&self) -> &'static str {
        "\"LOGIN\""
    }

    fn read_request(&self, json: &Value) -> (Subject, bool) {
        let action = text_of(&json["trnm"]);
        let is_login = action == "LOGIN";
        (Subject { action, ..Subject::default() }, is_login)
    }

    /// A refusal has the code 805004, and the exact one in its message, as `[CODE=8005, MESSAGE=…]`.
    fn read_answer(&self, json: &Value) -> Option<Answer> {
        let ((subject, is_login), message) =
            (self.read_request(json), text_of(&json["return_msg"]));
        let exact = message.split_once("CODE=").and_then(|(_, rest)| rest.split([',', ']']).next());
        let exact = exact.map(|code| json!({ "return_code": code }));
        let rejection = self.read_rejection(200, exact.as_ref().unwrap_or(json));
        is_login.then(|| Answer { subject, refuses_token: rejection == Some(Rejection::DeadToken) })
    }

    fn logs_in(&self) -> bool {
        true
    }
}

/// The most exact code in a reply. The general codes of a refused request, 1 to 5, have it in their
/// message, as `[8005:…]`. Any other number there may be a price.
fn code(json: &Value) -> Option<i64> {
    let general = &json["return_code"];
    let general = general.as_i64().or_else(|| general.as_str()?.trim().parse().ok())?;
    let message = json["return_msg"].as_str().filter(|_| (1..=5).contains(&general));
    let message = message.unwrap_or_default();
    let marked =
        || message.split(['[', ']']).skip(1).find_map(|part| part.split_once(':')?.0.parse().ok());
    // The message of this one is about nothing but authentication, however it is written.
    let of_authentication = || {
        let numbers = message.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
        numbers.filter(|_| general == NOT_AUTHENTICATED).find(|code| (8000..=8200).contains(code))
    };
    Some(marked().or_else(of_authentication).unwrap_or(general))
}

fn failure(reply: &JsonReply, variables: &Variables) -> Error {
    let Some(code) = code(&reply.json).filter(|code| (1..10_000).contains(code)) else {
        return reply.unusable();
    };
    let error = match code {
        _ if BAD_KEYS.contains(&code) => {
            refused("key or the secret", &format!("{} and {}", variables.key, variables.secret))
        }
        KEY_OF_OTHER_MARKET | TOKEN_OF_OTHER_MARKET => {
            refused("key for this market", &variables.market)
        }
        OTHER_ADDRESS => Error::setup("the issuer ties a token to the IP address that got it")
            .remedy("revoke it there, or wait for it to expire"),
        _ if code == TOKEN_OR_DEVICE || UNKNOWN_DEVICE.contains(&code) => {
            Error::setup("the issuer does not accept this device")
                .remedy("register it and its IP address for the key")
        }
        _ if TOO_FAST.contains(&code) => reply.too_often(),
        _ => reply.unusable(),
    };
    coded(error, &code.to_string())
}
