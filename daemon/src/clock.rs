//! The one clock. Times are milliseconds, so that the policy is plain arithmetic.
//!
//! Neither of the machine's clocks will do alone: the wall clock can be set back, and the monotonic
//! one stops while a laptop sleeps. A [`Deadline`] has passed when either says so.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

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

impl Moment {
    /// The deadline `span` from this moment.
    pub fn after(self, span: Millis) -> Deadline {
        Deadline(Self { wall: self.wall + span, monotonic: self.monotonic + span })
    }

    /// The deadline at a wall-clock time.
    pub fn until(self, wall: Millis) -> Deadline {
        self.after(wall - self.wall)
    }

    /// The time since `earlier`, by the clock that saw more of it.
    pub fn since(self, earlier: Self) -> Millis {
        (self.wall - earlier.wall).max(self.monotonic - earlier.monotonic)
    }
}

/// A time to come, on both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadline(Moment);

impl Deadline {
    /// The time left; zero or less once it has passed.
    pub fn left(self, now: Moment) -> Millis {
        -now.since(self.0)
    }

    /// Whether either clock has reached it.
    pub fn passed(self, now: Moment) -> bool {
        self.left(now) <= 0
    }

    /// Its wall-clock time.
    pub fn wall(self) -> Millis {
        self.0.wall
    }

    /// The deadline `span` later.
    #[must_use]
    pub fn plus(self, span: Millis) -> Self {
        self.0.after(span)
    }

    /// Takes in a sleep or a step of the clock for good, so that a step back cannot undo it.
    /// Returns whether there was one.
    pub fn settle(&mut self, now: Moment) -> bool {
        let drift = (self.0.wall - now.wall) - (self.0.monotonic - now.monotonic);
        let stepped = drift.abs() > SECOND;
        if stepped {
            *self = now.after(self.left(now));
        }
        stepped
    }
}
