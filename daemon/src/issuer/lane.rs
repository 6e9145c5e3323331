//! What the daemon and a gateway must agree on about a call's lane.

use std::time::Duration;

use bearerd_proto::{Error, ErrorCode};

use super::api::Lane;

const ORDER_PATIENCE: Duration = Duration::from_secs(5);
const CALL_PATIENCE: Duration = Duration::from_secs(10);
pub const MAX_CALL_NAME_BYTES: usize = 256;
/// Past this many lanes, those at rest are dropped.
pub const MANY_LANES: usize = 512;

/// The time that a call on `lane` has in all, from its arrival.
pub fn patience(lane: &Lane) -> Duration {
    if lane.is_order { ORDER_PATIENCE } else { CALL_PATIENCE }
}

/// As much of a call's name as the daemon takes.
pub fn shortened(mut call: String) -> String {
    let end = (0..=MAX_CALL_NAME_BYTES.min(call.len())).rfind(|&end| call.is_char_boundary(end));
    call.truncate(end.unwrap_or(0));
    call
}

/// The most turns on `lane` that can be granted at once, if it has a limit.
pub fn burst(lane: &Lane) -> Option<usize> {
    let limits = [lane.per_second, lane.key_per_second].into_iter().flatten();
    limits.map(|per_second| per_second.floor().max(1.0) as usize).min()
}

/// The lane of a call that takes the keys and no token. Like a token request it is no data call,
/// and counting it would hold up the order that it prepares.
pub fn unlimited(lane: Lane) -> Lane {
    Lane {
        name: "keys only".into(),
        per_second: None,
        key_per_second: None,
        is_listed: true,
        ..lane
    }
}

/// For a call whose time ran out for another cause than the budget.
pub fn unsent(why: &str) -> Error {
    Error::new(ErrorCode::RateLimited, format!("{why}, so the call was not sent"))
        .remedy("try again")
        .retry_after(1)
}

/// For a call that the budget has no turn for in its time.
pub fn over_budget() -> Error {
    let mut error = unsent("the key's call budget is used up");
    error.over_budget = true;
    error
}
