//! Whether a reply may still turn out to refuse its call. Only such a reply is held back, since the
//! call may have to be sent again with a new token.

use hyper::StatusCode;
use serde::de::IgnoredAny;

use crate::issuer::{Api, ImitatedReply};

pub struct Refusals {
    api: &'static dyn Api,
    /// Some issuers refuse by a code in the body, whatever the status.
    come_as_success: bool,
}

impl Refusals {
    pub fn of(api: &'static dyn Api) -> Self {
        let sample = api.imitated(ImitatedReply::DeadToken).1.to_string();
        Self { api, come_as_success: api.rejection(200, sample.as_bytes()).is_some() }
    }

    /// A refusal is one short JSON object. `start` is the body so far.
    pub fn may_be(&self, status: StatusCode, start: &[u8]) -> bool {
        if status.is_success() && !self.come_as_success {
            return false;
        }
        match start.trim_ascii_start().first() {
            None => true,
            Some(b'{') => match serde_json::from_slice::<IgnoredAny>(start) {
                Ok(_) => self.api.rejection(status.as_u16(), start).is_some(),
                Err(error) => error.is_eof() && !(status.is_success() && has_data_block(start)),
            },
            Some(_) => false,
        }
    }
}

/// Whether a field of the unfinished object holds an array or an object with something in it, or
/// with its content still to come.
fn has_data_block(start: &[u8]) -> bool {
    let bare: Vec<_> = start.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    memchr::memmem::find_iter(&bare, b"\":").any(|at| match bare[at + 2..] {
        [b'[', b']', ..] | [b'{', b'}', ..] => false,
        [first, ..] => first == b'[' || first == b'{',
        [] => false,
    })
}
