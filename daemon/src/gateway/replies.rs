//! The replies that the gateway makes itself.

use bearerd_proto::{Error, ErrorCode};
use bytes::Bytes;
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use serde_json::{Value, json};

use super::body::Reply;
use crate::issuer::{Api, ImitatedReply};

pub fn json(status: StatusCode, body: &Value) -> Reply {
    let mut reply = Reply::new(Bytes::from(body.to_string()).into());
    *reply.status_mut() = status;
    let kind = HeaderValue::from_static("application/json;charset=UTF-8");
    reply.headers_mut().insert(CONTENT_TYPE, kind);
    reply
}

/// In the broker's own words, which the program knows how to read.
pub fn imitated(api: &dyn Api, which: ImitatedReply) -> Reply {
    of_broker(api.imitated(which))
}

/// For a call that a read-only run does not send.
pub fn blocked(api: &dyn Api, message: &str) -> Reply {
    of_broker(api.blocked(message))
}

fn of_broker((status, body): (u16, Value)) -> Reply {
    json(StatusCode::from_u16(status).expect("issuers give valid statuses"), &body)
}

/// For what no broker has words for.
pub fn own(status: StatusCode, message: &str) -> Reply {
    json(status, &json!({ "error": "bearerd", "error_description": message }))
}

/// For a call that was sent, and has no reply to pass on. The user is told too, through `warn`.
pub fn may_have_run(cause: &str, warn: impl FnOnce(&str)) -> Reply {
    let message = format!("{cause}; the call may have run, and was not sent again");
    warn(&message);
    own(StatusCode::BAD_GATEWAY, &message)
}

/// For a request that was not sent.
pub fn unsent(api: &dyn Api, error: &Error) -> Reply {
    let mut reply = match error.code {
        _ if error.over_budget => imitated(api, ImitatedReply::TooFast),
        ErrorCode::TokenRevoked => imitated(api, ImitatedReply::DeadToken),
        ErrorCode::BadRequest => own(StatusCode::BAD_REQUEST, &error.message),
        _ => own(StatusCode::SERVICE_UNAVAILABLE, &error.message),
    };
    reply.headers_mut().extend(error.retry_after.map(|seconds| (RETRY_AFTER, seconds.into())));
    reply
}
