//! The issuers' token endpoints: on the record, a little slow, and in whatever mood the
//! director sets.

use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use hyper::{Request, Response};
use serde_json::{Value, json};

use super::ledger::{Ledger, Mood};
use crate::support::{FakeLs, response};

/// A reply takes up to this long, so that kills also land between an issuance and its reply.
pub const LONGEST_REPLY_MS: u64 = 10;

/// Lets `answer` serve `front`, except where the mood of `account` spoils a request for a token.
pub fn serve(
    front: &FakeLs,
    ledger: Arc<Mutex<Ledger>>,
    account: usize,
    mut rng: Rng,
    mut answer: impl FnMut(&mut Ledger, &Request<Bytes>) -> Response<Bytes> + Send + 'static,
) {
    front.script_or_hang_up(move |request| {
        let mut ledger = super::world::lock(&ledger);
        if !request.uri().path().ends_with("/token") {
            return Ok(answer(&mut ledger, request));
        }
        let mood = ledger.books[account].mood;
        if mood == Mood::Nonsense {
            ledger.attempt(account, None, is_login(request));
            let reply = nonsense(request, &mut rng);
            // An OAuth error in any words is the server's refusal of the grant.
            let is_refresh = field(request, "refresh_token").is_some();
            if reply.status() == 400 && is_refresh {
                ledger.books[account].logged_in = None;
                ledger.count("logins that the server refused in its own words");
            }
            return Ok(reply);
        }
        let reply = answer(&mut ledger, request);
        drop(ledger);
        sleep(Duration::from_millis(rng.u64(..=LONGEST_REPLY_MS)));
        if mood == Mood::DropsReplies { Err("dropped".into()) } else { Ok(reply) }
    });
}

/// The sandbox's own answer.
pub fn as_ls(ledger: &mut Ledger, account: usize, request: &Request<Bytes>) -> Response<Bytes> {
    let reply = ledger.books[account].issuer.answer(request);
    let body: Value = serde_json::from_slice(reply.body()).unwrap();
    match body["access_token"].as_str() {
        Some(token) => ledger.attempt(account, Some(token), false),
        None => ledger.violation(format!("issuer {account} refused a request: {body}")),
    }
    reply
}

pub fn field(request: &Request<Bytes>, name: &str) -> Option<String> {
    let mut fields = url::form_urlencoded::parse(request.body());
    fields.find(|(key, _)| key == name).map(|(_, value)| value.into())
}

pub fn is_login(request: &Request<Bytes>) -> bool {
    field(request, "code").is_some()
}

pub fn json_reply(status: u16, body: &Value) -> Response<Bytes> {
    response(status, &[("content-type", "application/json")], body.to_string())
}

/// Several of these repeat the request, secret and all.
fn nonsense(request: &Request<Bytes>, rng: &mut Rng) -> Response<Bytes> {
    let echo = String::from_utf8_lossy(request.body()).into_owned();
    match rng.u8(..7) {
        0 => json_reply(500, &json!({ "error": echo, "rsp_cd": echo, "rsp_msg": echo })),
        1 => json_reply(400, &json!({ "error": echo, "error_description": echo })),
        2 => response(200, &[("content-type", "text/html")], format!("<html>{echo}")),
        3 => response(200, &[], r#"{"access_token":"cut-sho"#),
        4 => json_reply(200, &json!({ "access_token": [echo], "expires_in": 1200 })),
        5 => response(200, &[], vec![b'['; 2 << 20]),
        _ => response(302, &[("location", "/moved")], ""),
    }
}
