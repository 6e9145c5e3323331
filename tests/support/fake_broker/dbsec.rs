//! DB증권: one request for a token a minute, and the same token until it ends, claiming a
//! day each time. It gives even a token that it refuses, until that is revoked.

use bearerd::clock::DAY;
use serde_json::{Value, json};

use super::Broker;
use super::ledger::{Call, Ledger, is_pair};

pub const BROKER: Broker = Broker {
    name: "dbsec",
    variables: ["DBSEC_APP_KEY", "DBSEC_APP_SECRET"],
    bad_secret: "IGW00105",
    answer,
};

fn answer(ledger: &mut Ledger, call: &Call) -> (u16, Value) {
    let has_keys = is_pair(&call.form("appkey"), &call.form("appsecretkey"));
    let has_grant = call.form("grant_type") == "client_credentials" && call.form("scope") == "oob";
    ledger.attempts += u64::from(call.path() == "/oauth2/token");
    match call.path() {
        "/oauth2/token" if has_keys && has_grant => issue(ledger, call),
        "/oauth2/revoke" if has_keys => match ledger.revoke(&call.form("token")) {
            true => (200, json!({ "code": "200", "message": "접근토큰 폐기에 성공하였습니다" })),
            false => failure("IGW00122"),
        },
        path if path.starts_with("/oauth2/") => refusal("IGW00105"),
        _ if !ledger.takes(call) => failure("IGW00121"),
        _ if !ledger.admits(call.now, 20) => failure("IGW00201"),
        _ => (200, json!({ "rsp_cd": "00000", "Out": { "Prpr": "71000" } })),
    }
}

fn issue(ledger: &mut Ledger, call: &Call) -> (u16, Value) {
    if ledger.granted_within_a_minute(call.now) {
        return refusal("IGW00201");
    }
    let refused = ledger.token.clone().filter(|_| ledger.is_refused);
    let (token, _) = match refused.filter(|&(_, end)| call.now < end) {
        Some(refused) => ledger.record_grant(call.now, refused),
        None => ledger.grant(call.now, DAY),
    };
    let reply = json!({
        "access_token": token,
        "scope": "oob",
        "token_type": "Bearer",
        "expires_in": 86400,
    });
    (200, reply)
}

fn refusal(code: &str) -> (u16, Value) {
    (403, json!({ "error_code": code, "error_description": "요청을 처리할 수 없습니다." }))
}

fn failure(code: &str) -> (u16, Value) {
    (500, json!({ "rsp_cd": code, "rsp_msg": "요청을 처리할 수 없습니다." }))
}
