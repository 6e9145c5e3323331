//! Times from a machine whose clock may not be ours.

/// Clocks that are this close count as one: rounding and a message's way explain the rest.
const SAME_CLOCK_MS: u64 = 2000;

/// What to add to a time of a clock that showed `theirs_ms` as ours showed `ours_ms`.
pub(crate) fn correction_ms(theirs_ms: i64, ours_ms: i64) -> i64 {
    if ours_ms.abs_diff(theirs_ms) > SAME_CLOCK_MS { ours_ms.saturating_sub(theirs_ms) } else { 0 }
}

/// `end`, which its sender says is `left` away, on the clock that shows `now`. All are in seconds.
pub(crate) fn end_on_own_clock(end: i64, left: Option<i64>, now: i64) -> i64 {
    let Some(own) = left.map(|left| now.saturating_add(left)) else { return end };
    if own.abs_diff(end) > SAME_CLOCK_MS / 1000 { own } else { end }
}
