//! Toss: a standard form, and a new token that kills the last.

use serde_json::{Value, json};

use super::Broker;
use super::ledger::{Call, Ledger, is_pair};

pub const BROKER: Broker = Broker {
    name: "toss",
    variables: ["TOSS_CLIENT_ID", "TOSS_CLIENT_SECRET"],
    bad_secret: "invalid_client",
    answer,
};

fn answer(ledger: &mut Ledger, call: &Call) -> (u16, Value) {
    if call.path() == "/oauth2/token" {
        issue(ledger, call)
    } else if ledger.takes(call) {
        ledger.quotes += 1;
        (200, json!({ "result": { "lastPrice": "71000" } }))
    } else {
        (401, json!({ "error": { "code": "token-revoked", "message": "폐기된 토큰입니다." } }))
    }
}

fn issue(ledger: &mut Ledger, call: &Call) -> (u16, Value) {
    ledger.attempts += 1;
    if call.form("grant_type") != "client_credentials" {
        return (400, json!({ "error": "unsupported_grant_type" }));
    }
    if !is_pair(&call.form("client_id"), &call.form("client_secret")) {
        return (401, json!({ "error": "invalid_client" }));
    }
    let (token, _) = ledger.grant(call.now, 0);
    (200, json!({ "access_token": token, "token_type": "Bearer", "expires_in": 86400 }))
}
