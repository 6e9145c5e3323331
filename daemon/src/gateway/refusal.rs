//! Whether a reply may still turn out to refuse its call. Only such a reply is held back, since the
//! call may have to be sent again with a new token.

use hyper::StatusCode;
use serde::de::IgnoredAny;

use super::account::Account;

/// A refusal is one short JSON object. `start` is the body so far.
pub fn may_be(account: &Account, status: StatusCode, start: &[u8]) -> bool {
    if status.is_success() && !account.refuses_in_successes {
        return false;
    }
    match start.trim_ascii_start().first() {
        None => true,
        Some(b'{') => match serde_json::from_slice::<IgnoredAny>(start) {
            Ok(_) => account.api.rejection(status.as_u16(), start).is_some(),
            Err(error) => error.is_eof() && !(status.is_success() && has_data_block(start)),
        },
        Some(_) => false,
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
