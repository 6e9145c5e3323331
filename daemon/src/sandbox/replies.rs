//! The sandbox's statuses and bodies. Codes that start with `IGW` are LS's own.

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, DATE, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::{Value, json};

use crate::clock::Millis;

pub(super) type Reply = Result<Response<Bytes>, Refusal>;

pub(super) enum Refusal {
    UnknownKey,
    WrongSecret,
    TokenInvalid,
    TokenNotFound,
    TokenExpired,
    TooFast,
    /// A mistake to which LS's own answer is not known.
    Malformed(&'static str),
    Unreadable,
    NoSuchPath,
}

impl From<Refusal> for Response<Bytes> {
    fn from(refusal: Refusal) -> Self {
        let keys = |code, text| {
            json(StatusCode::FORBIDDEN, &json!({"error_code": code, "error_description": text}))
        };
        let call = |status, code, text| json(status, &json!({"rsp_cd": code, "rsp_msg": text}));
        let token = |code, text| call(StatusCode::INTERNAL_SERVER_ERROR, code, text);
        let own = |status, text| call(status, "SANDBOX", text);
        match refusal {
            Refusal::UnknownKey => keys("IGW00103", "유효하지 않은 AppKey입니다."),
            Refusal::WrongSecret => keys("IGW00105", "유효하지 않은 AppSecret입니다."),
            Refusal::TokenInvalid => token("IGW00121", "유효하지 않은 token 입니다."),
            Refusal::TokenNotFound => token("IGW00122", "token을 찾을 수 없습니다."),
            Refusal::TokenExpired => token("IGW00123", "기간이 만료된 token 입니다."),
            Refusal::TooFast => token("IGW00201", "호출 거래건수를 초과하였습니다."),
            Refusal::Malformed(remedy) => own(StatusCode::BAD_REQUEST, remedy),
            Refusal::Unreadable => {
                own(StatusCode::PAYLOAD_TOO_LARGE, "send a whole body of at most 64 KiB")
            }
            Refusal::NoSuchPath => own(
                StatusCode::NOT_FOUND,
                "use POST /oauth2/token, /oauth2/revoke, /stock/market-data or /stock/order, or \
                 GET /stats",
            ),
        }
    }
}

pub(super) fn ok(body: &Value) -> Response<Bytes> {
    json(StatusCode::OK, body)
}

fn json(status: StatusCode, body: &Value) -> Response<Bytes> {
    let mut response = Response::new(body.to_string().into());
    *response.status_mut() = status;
    let kind = HeaderValue::from_static("application/json;charset=UTF-8");
    response.headers_mut().insert(CONTENT_TYPE, kind);
    response
}

/// `reply`, with the sandbox's time in `Date`.
pub(super) fn dated(reply: Reply, now: Millis) -> Response<Bytes> {
    let mut response = reply.unwrap_or_else(Into::into);
    let time = jiff::Timestamp::from_millisecond(now).expect("the clock is within year 9999");
    let date = time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
    response.headers_mut().insert(DATE, date.try_into().expect("a date is ASCII"));
    response
}
