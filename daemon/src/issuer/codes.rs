//! The error codes of the API gateway that LS, DB증권 and KIS all run, each with a prefix of its own.
//!
//! The HTTP status says little: passing faults can be 403 as well, and refusals 500 or 200.

use bearerd_proto::Error;
use serde_json::{Value, json};

use super::{Canned, Complaint, Variables, coded, refused};
use crate::http::Reply;

const BAD_KEY: u32 = 103;
const BAD_SECRET: u32 = 105;
const INVALID_TOKEN: u32 = 121;
const EXPIRED_TOKEN: u32 = 123;
const ISSUED_TOO_SOON: u32 = 133;
const TOO_FAST: u32 = 201;

pub struct Codes {
    pub prefix: &'static str,
    /// The fields of a data call's code and message.
    pub fields: (&'static str, &'static str),
}

impl Codes {
    /// The code's number, if the field holds a code and nothing else.
    fn number(&self, json: &Value) -> Option<u32> {
        let code = json["error_code"].as_str().or_else(|| json[self.fields.0].as_str())?;
        code.strip_prefix(self.prefix).filter(|digits| digits.len() == 5)?.parse().ok()
    }

    fn code(&self, number: u32) -> String {
        format!("{}{number:05}", self.prefix)
    }

    pub fn complaint(&self, json: &Value) -> Option<Complaint> {
        match self.number(json)? {
            INVALID_TOKEN..=EXPIRED_TOKEN => Some(Complaint::DeadToken),
            TOO_FAST => Some(Complaint::TooFast),
            _ => None,
        }
    }

    pub fn failure(&self, reply: &Reply, variables: &Variables) -> Error {
        let Some(number) = self.number(&reply.json) else { return reply.unusable() };
        let error = match number {
            BAD_KEY => refused("app key", &variables.key),
            BAD_SECRET => refused("secret", &variables.secret),
            ISSUED_TOO_SOON | TOO_FAST => reply.too_often(),
            _ => reply.unusable(),
        };
        coded(error, &self.code(number))
    }

    pub fn read_revocation(&self, reply: &Reply, variables: &Variables) -> Result<(), Error> {
        let ended = reply.number("code") == Some(200)
            || self.complaint(&reply.json) == Some(Complaint::DeadToken);
        if ended { Ok(()) } else { Err(self.failure(reply, variables)) }
    }

    pub fn canned(&self, reply: Canned) -> (u16, Value) {
        let of_call =
            |number, text| (500, json!({ self.fields.0: self.code(number), self.fields.1: text }));
        match reply {
            Canned::Revoked => {
                (200, json!({ "code": 200, "message": "접근토큰 폐기에 성공하였습니다" }))
            }
            Canned::BadKeys => (
                403,
                json!({ "error_code": self.code(BAD_KEY), "error_description": "유효하지 않은 AppKey입니다." }),
            ),
            Canned::DeadToken => of_call(INVALID_TOKEN, "유효하지 않은 token 입니다."),
            Canned::TooFast => of_call(TOO_FAST, "초당 거래건수를 초과하였습니다."),
        }
    }
}
