//! The error codes of the API gateway that LS, DB증권 and KIS all run, each with a prefix of its own.
//! NH's codes have the same form, with other numbers.
//!
//! The HTTP status says little: passing faults can be 403 as well, and refusals 500 or 200. The
//! numbers are those of `docs/errors_and_rate_limits.md` in DBsecurities/dbsec-open-api.

use bearerd_proto::Error;
use serde_json::{Value, json};

use crate::http::JsonReply;
use crate::issuer::api::{ImitatedReply, Rejection};
use crate::issuer::issuance::{coded, refused};
use crate::issuer::variables::Variables;

const NO_KEY: u32 = 102;
const BAD_KEY: u32 = 103;
const NO_SECRET: u32 = 104;
const BAD_SECRET: u32 = 105;
const INVALID_TOKEN: u32 = 121;
const EXPIRED_TOKEN: u32 = 123;
const TOO_FAST: u32 = 201;

/// The code of a call that bearerd does not send. No broker has it, so no SDK takes it for a dead
/// token or a passing fault.
pub const BLOCKED: &str = "BEARERD403";

pub struct Codes {
    pub prefix: &'static str,
    /// The fields of a data call's code and message.
    pub fields: (&'static str, &'static str),
    /// The numbers that mean "too fast" at this broker alone.
    pub also_too_fast: &'static [u32],
    /// Those for a key that may not use the API, or not from this IP address.
    pub not_permitted: &'static [u32],
}

/// The number in `error_code`, or else in `field`, if that holds a code and nothing else.
pub fn number_of(json: &Value, prefix: &str, field: &str) -> Option<u32> {
    let code = json["error_code"].as_str().or_else(|| json[field].as_str())?;
    code.strip_prefix(prefix).filter(|digits| digits.len() == 5)?.parse().ok()
}

pub fn not_permitted() -> Error {
    Error::setup("the issuer does not let this key use its API from here")
        .remedy("check the key's permissions and allowed IP addresses")
}

impl Codes {
    fn number(&self, json: &Value) -> Option<u32> {
        number_of(json, self.prefix, self.fields.0)
    }

    fn code(&self, number: u32) -> String {
        format!("{}{number:05}", self.prefix)
    }

    fn is_too_fast(&self, number: u32) -> bool {
        number == TOO_FAST || self.also_too_fast.contains(&number)
    }

    pub fn rejection(&self, json: &Value) -> Option<Rejection> {
        match self.number(json)? {
            INVALID_TOKEN..=EXPIRED_TOKEN => Some(Rejection::DeadToken),
            number if self.is_too_fast(number) => Some(Rejection::TooFast),
            _ => None,
        }
    }

    pub fn failure(&self, reply: &JsonReply, variables: &Variables) -> Error {
        let Some(number) = self.number(&reply.json) else { return reply.unusable() };
        let error = match number {
            NO_KEY | BAD_KEY => refused("app key", &variables.key),
            NO_SECRET | BAD_SECRET => refused("secret", &variables.secret),
            _ if self.is_too_fast(number) => reply.too_often(),
            _ if self.not_permitted.contains(&number) => not_permitted(),
            _ => reply.unusable(),
        };
        coded(error, &self.code(number))
    }

    pub fn read_revocation(&self, reply: &JsonReply, variables: &Variables) -> Result<(), Error> {
        let ended = reply.number("code") == Some(200)
            || self.rejection(&reply.json) == Some(Rejection::DeadToken);
        if ended { Ok(()) } else { Err(self.failure(reply, variables)) }
    }

    /// Some SDKs log in again after a 401 or a 403, and try again after a 500.
    pub fn blocked(&self, message: &str) -> (u16, Value) {
        (400, json!({ self.fields.0: BLOCKED, self.fields.1: message }))
    }

    pub fn imitated(&self, reply: ImitatedReply) -> (u16, Value) {
        let of_call =
            |number, text| (500, json!({ self.fields.0: self.code(number), self.fields.1: text }));
        match reply {
            ImitatedReply::Revoked => {
                (200, json!({ "code": 200, "message": "접근토큰 폐기에 성공하였습니다" }))
            }
            ImitatedReply::BadKeys => (
                403,
                json!({ "error_code": self.code(BAD_KEY), "error_description": "유효하지 않은 AppKey입니다." }),
            ),
            ImitatedReply::DeadToken => of_call(INVALID_TOKEN, "유효하지 않은 token 입니다."),
            ImitatedReply::TooFast => of_call(TOO_FAST, "초당 거래건수를 초과하였습니다."),
        }
    }
}
