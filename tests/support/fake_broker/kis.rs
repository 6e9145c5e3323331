//! KIS: one request for a token a minute, the same token for six hours, and the secret
//! on every call.

use bearerd::clock::HOUR;
use serde_json::{Value, json};

use super::Broker;
use super::ledger::{Call, Ledger, in_korea, is_pair};

pub const BROKER: Broker = Broker {
    name: "kis",
    variables: ["KIS_APP_KEY", "KIS_APP_SECRET"],
    bad_secret: "EGW00105",
    answer,
};

fn answer(ledger: &mut Ledger, call: &Call) -> (u16, Value) {
    let has_keys = |secret| is_pair(&call.json("appkey"), &call.json(secret));
    let has_grant = call.json("grant_type") == "client_credentials";
    ledger.attempts += u64::from(call.path() == "/oauth2/tokenP");
    match call.path() {
        "/oauth2/tokenP" if has_grant && has_keys("appsecret") => issue(ledger, call),
        "/oauth2/revokeP" if has_keys("appsecret") => match ledger.revoke(&call.json("token")) {
            true => (200, json!({ "code": 200, "message": "접근토큰 폐기에 성공하였습니다" })),
            false => refusal("EGW00121"),
        },
        "/oauth2/Approval" if has_grant && has_keys("secretkey") => {
            (200, json!({ "approval_key": "approval-of-the-fake" }))
        }
        path if path.starts_with("/oauth2/") => refusal("EGW00105"),
        _ if !is_pair(call.header("appkey"), call.header("appsecret")) => failure("EGW00105"),
        _ if !ledger.takes(call) => failure("EGW00123"),
        _ if !ledger.admits(call.now, if ledger.is_virtual { 1 } else { 18 }) => {
            failure("EGW00201")
        }
        _ => {
            let output = json!({ "stck_prpr": "71000" });
            (200, json!({ "rt_cd": "0", "msg_cd": "MCA00000", "msg1": "정상", "output": output }))
        }
    }
}

fn issue(ledger: &mut Ledger, call: &Call) -> (u16, Value) {
    if ledger.granted_within_a_minute(call.now) {
        return refusal("EGW00133");
    }
    let (token, end) = ledger.grant(call.now, 6 * HOUR);
    let reply = json!({
        "access_token": token,
        "access_token_token_expired": in_korea(end, "%Y-%m-%d %H:%M:%S"),
        "token_type": "Bearer",
        "expires_in": 86400,
    });
    (200, reply)
}

fn refusal(code: &str) -> (u16, Value) {
    (403, json!({ "error_code": code, "error_description": "요청을 처리할 수 없습니다." }))
}

fn failure(code: &str) -> (u16, Value) {
    (500, json!({ "rt_cd": "1", "msg_cd": code, "msg1": "요청을 처리할 수 없습니다." }))
}
