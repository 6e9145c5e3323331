//! When a login's access token ends.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD_INDIFFERENT;
use bearerd_proto::Expiry;
use jiff::Timestamp;
use serde_json::Value;

use crate::clock::{self, SECOND};
use crate::http::JsonReply;

/// A smaller number is no Unix time of this century, whatever its field is called.
const EARLIEST_TIME: i64 = 1_000_000_000;

/// The earliest end that `reply` or its `token` tells. With none, it serves until it is refused.
pub fn expiry(reply: &JsonReply, token: &str) -> Expiry {
    // Servers write 0 or -1 for a token that never ends.
    let stated = reply.number("expires_in").filter(|&seconds| seconds > 0);
    let time = |field| {
        reply
            .number(field)
            .or_else(|| Some(reply.text(field)?.parse::<Timestamp>().ok()?.as_second()))
    };
    let times = [time("expires_at"), time("expires_on"), jwt_end(token)].into_iter().flatten();
    // Both clocks are cut to the second, so up to one more has passed.
    let now = reply.date().unwrap_or(clock::now().wall / SECOND) + 1;
    let left = times.filter(|&time| time > EARLIEST_TIME).map(|time| time - now);
    // Without the server's clock, an end in the past more likely means that ours is wrong.
    let left = left.filter(|&seconds| seconds > 0 || reply.date().is_some());
    Expiry::In(left.chain(stated).min().unwrap_or(i64::MAX))
}

/// The signature is not checked: the claim can only shorten the token's use.
fn jwt_end(token: &str) -> Option<i64> {
    let [_, claims, _] = token.split('.').collect::<Vec<_>>()[..] else { return None };
    let claims: Value =
        serde_json::from_slice(&URL_SAFE_NO_PAD_INDIFFERENT.decode(claims).ok()?).ok()?;
    let end = &claims["exp"];
    end.as_f64().or_else(|| end.as_str()?.parse().ok()).map(|end| end as i64)
}
