//! The one clock. Times are milliseconds, so that the policy is plain arithmetic.
//!
//! Neither of the machine's clocks will do alone: the wall clock can be set back, and the monotonic
//! one stops while a laptop sleeps. A [`Countdown`] is over when either says so.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Deserializer, Serialize};

/// A span, or a time on one of the clocks.
pub type Millis = i64;

/// One second.
pub const SECOND: Millis = 1000;
/// One minute.
pub const MINUTE: Millis = 60 * SECOND;
/// One hour.
pub const HOUR: Millis = 60 * MINUTE;
/// One day.
pub const DAY: Millis = 24 * HOUR;

/// A reading of both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// Since the Unix epoch.
    pub wall: Millis,
    /// Since this process first asked.
    pub monotonic: Millis,
}

impl Moment {
    /// What both clocks read `span` earlier.
    pub fn before(self, span: Millis) -> Self {
        Self { wall: self.wall - span, monotonic: self.monotonic - span }
    }
}

/// Reads both clocks.
pub fn now() -> Moment {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    #[expect(clippy::disallowed_methods)]
    let wall = jiff::Timestamp::now().as_millisecond();
    Moment { wall, monotonic: millis(START.elapsed()) }
}

/// `duration` in milliseconds.
pub fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

/// `span` as a `Duration`; zero if it is negative.
pub fn duration(span: Millis) -> Duration {
    Duration::from_millis(span.try_into().unwrap_or(0))
}

/// `span` in whole seconds, rounded up, so that one who waits that long has waited enough.
pub fn seconds_to_wait(span: Millis) -> u64 {
    span.max(0).unsigned_abs().div_ceil(SECOND.unsigned_abs())
}

/// Reads a stored time or span. One that no clock gave is cut to where sums cannot overflow.
pub fn stored<'de, D: Deserializer<'de>>(from: D) -> Result<Millis, D::Error> {
    const FURTHEST: Millis = 1 << 53;
    Ok(Millis::deserialize(from)?.clamp(-FURTHEST, FURTHEST))
}

/// A span that runs out. It can be stored, and never lasts longer than its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Countdown {
    #[serde(deserialize_with = "stored")]
    ends_at: Millis,
    #[serde(deserialize_with = "stored")]
    length: Millis,
    /// Unknown for one that another process started, until it is settled.
    #[serde(skip)]
    ends_monotonic: Option<Millis>,
}

impl Countdown {
    /// A countdown of `length` that began at `start`.
    pub fn new(start: Moment, length: Millis) -> Self {
        let ends_monotonic = Some(start.monotonic + length);
        Self { ends_at: start.wall + length, length, ends_monotonic }
    }

    /// The time left by the clock that leaves less; zero or below once it is over.
    pub fn left(&self, now: Moment) -> Millis {
        let monotonic = self.ends_monotonic.map_or(self.length, |end| end - now.monotonic);
        self.ends_at.saturating_sub(now.wall).min(monotonic)
    }

    /// Its end on the wall clock.
    pub fn ends_at(&self) -> Millis {
        self.ends_at
    }

    /// Its whole length.
    pub fn length(&self) -> Millis {
        self.length
    }

    /// Cuts a stored one to the `longest` that its kind can be.
    pub fn limit(&mut self, longest: Millis) {
        self.length = self.length.min(longest);
    }

    /// Takes in a restart, a sleep or a step of the clock for good, so that a later step back
    /// cannot undo it. Returns whether its end on the wall clock has moved.
    pub fn settle(&mut self, now: Moment) -> bool {
        let by_wall = self.ends_at.saturating_sub(now.wall);
        let agrees = |end: Millis| by_wall.abs_diff(end - now.monotonic) <= SECOND.unsigned_abs();
        if self.ends_monotonic.is_some_and(agrees) {
            return false;
        }
        let left = self.left(now);
        (self.ends_at, self.ends_monotonic) = (now.wall + left, Some(now.monotonic + left));
        left != by_wall
    }
}
