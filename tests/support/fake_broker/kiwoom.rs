//! Kiwoom: the same token until it ends, and failures with HTTP 200 and the real code
//! in the message.

use bearerd::clock::DAY;
use serde_json::{Value, json};

use super::Broker;
use super::ledger::{Call, Ledger, in_korea, is_pair};

pub const BROKER: Broker = Broker {
    name: "kiwoom",
    variables: ["KIWOOM_APP_KEY", "KIWOOM_APP_SECRET"],
    bad_secret: "8001",
    answer,
};

fn answer(ledger: &mut Ledger, call: &Call) -> (u16, Value) {
    let has_keys = is_pair(&call.json("appkey"), &call.json("secretkey"));
    let mut body = json!({ "return_code": 0, "return_msg": "정상적으로 처리되었습니다" });
    ledger.attempts += u64::from(call.path() == "/oauth2/token");
    match call.path() {
        "/oauth2/token" if has_keys && call.json("grant_type") == "client_credentials" => {
            let (token, end) = ledger.grant(call.now, DAY);
            (body["token"], body["token_type"]) = (token.into(), "bearer".into());
            body["expires_dt"] = in_korea(end, "%Y%m%d%H%M%S").into();
        }
        "/oauth2/revoke" if has_keys && ledger.revoke(&call.json("token")) => {}
        path if path.starts_with("/oauth2/") && !has_keys => body = failure(8001),
        _ if !ledger.takes(call) => body = failure(8005),
        _ => {
            ledger.quotes += 1;
            body["cur_prc"] = "71000".into();
        }
    }
    (200, body)
}

fn failure(code: u32) -> Value {
    json!({ "return_code": 3, "return_msg": format!("인증에 실패했습니다[{code}:검증에 실패했습니다]") })
}
