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

impl Refusal {
    /// Its HTTP status, its code and its text.
    pub fn parts(&self) -> (StatusCode, &'static str, &'static str) {
        let keys = |code, text| (StatusCode::FORBIDDEN, code, text);
        let call = |code, text| (StatusCode::INTERNAL_SERVER_ERROR, code, text);
        let own = |status, text| (status, "SANDBOX", text);
        match self {
            Self::UnknownKey => keys("IGW00103", "유효하지 않은 AppKey입니다."),
            Self::WrongSecret => keys("IGW00105", "유효하지 않은 AppSecret입니다."),
            Self::TokenInvalid => call("IGW00121", "유효하지 않은 token 입니다."),
            Self::TokenNotFound => call("IGW00122", "token을 찾을 수 없습니다."),
            Self::TokenExpired => call("IGW00123", "기간이 만료된 token 입니다."),
            Self::TooFast => call("IGW00201", "호출 거래건수를 초과하였습니다."),
            Self::Malformed(remedy) => own(StatusCode::BAD_REQUEST, *remedy),
            Self::Unreadable => {
                own(StatusCode::PAYLOAD_TOO_LARGE, "send a whole body of at most 64 KiB")
            }
            Self::NoSuchPath => own(
                StatusCode::NOT_FOUND,
                "use POST /oauth2/token, /oauth2/revoke, /stock/market-data, /stock/order or \
                 /stock/accno, GET /stats, or a websocket at /websocket",
            ),
        }
    }
}

impl From<Refusal> for Response<Bytes> {
    fn from(refusal: Refusal) -> Self {
        let (status, code, text) = refusal.parts();
        let body = match refusal {
            Refusal::UnknownKey | Refusal::WrongSecret => {
                json!({"error_code": code, "error_description": text})
            }
            _ => json!({"rsp_cd": code, "rsp_msg": text}),
        };
        json(status, &body)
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
