//! NH: the keys in the query of a token request, and in the headers of every call. Whether a new
//! token kills the old is not known, so here it does.

use serde_json::{Value, json};

use super::Broker;
use super::ledger::{Call, Ledger, is_pair};

pub const BROKER: Broker = Broker {
    name: "nh",
    variables: ["NHPLUG_APP_KEY", "NHPLUG_APP_SECRET"],
    bad_secret: "IGW40032",
    answer,
};

fn answer(ledger: &mut Ledger, call: &Call) -> (u16, Value) {
    match call.path() {
        "/oauth2/token" => issue(ledger, call),
        _ if !is_pair(call.header("x-client-id"), call.header("x-client-secret")) => {
            refusal(403, "IGW40031")
        }
        _ if !ledger.takes(call) => refusal(401, "IGW40043"),
        _ if !ledger.admits(call.now, 5) => refusal(429, "IGW42902"),
        _ => {
            let output = json!({ "stck_prpr": "71000" });
            (
                200,
                json!({ "rsp_cd": "00000", "rsp_msg": "조회가 완료되었습니다.", "Output_0": output }),
            )
        }
    }
}

fn issue(ledger: &mut Ledger, call: &Call) -> (u16, Value) {
    ledger.attempts += 1;
    if !is_pair(&call.query("appkey"), &call.query("appsecretkey")) {
        return refusal(403, "IGW40032");
    }
    if call.query("grant_type") != "client_credentials" || call.query("scope") != "oob" {
        return refusal(400, "IGW40037");
    }
    let (token, _) = ledger.grant(call.now, 0);
    let reply = json!({
        "access_token": token,
        "scope": "oob",
        "token_type": "Bearer",
        "expires_in": 86400,
    });
    (200, reply)
}

fn refusal(status: u16, code: &str) -> (u16, Value) {
    (status, json!({ "error_code": code, "error_description": "요청을 처리할 수 없습니다." }))
}
