//! A call's time, kept on the caller's own clock, since the daemon's may differ.

use std::time::{Duration, Instant, SystemTime};

use bearerd_proto::{Error, ErrorCode, Result, Token, Turn};

/// An order's. It holds for every call if the daemon is too old to state a limit.
const SHORTEST_LIMIT_MS: u64 = 5000;

/// Runs from when the caller asked. A steady clock stops while the machine sleeps, and the wall
/// clock can be set back, so the one that has run further counts.
pub(crate) struct Stopwatch {
    asked_at: SystemTime,
    started: Instant,
    head_start: Duration,
}

impl Stopwatch {
    pub fn since(asked_at: SystemTime) -> Self {
        let head_start = now().duration_since(asked_at).unwrap_or_default();
        Self { asked_at, started: Instant::now(), head_start }
    }

    pub fn waited_ms(&self) -> u64 {
        let wall = now().duration_since(self.asked_at).unwrap_or_default();
        wall.max(self.head_start + self.started.elapsed())
            .as_millis()
            .try_into()
            .unwrap_or(u64::MAX)
    }

    /// The turn's token, unless a frozen daemon or a stalled tunnel has made it late.
    pub fn take(&self, turn: Turn) -> Result<Token> {
        if self.waited_ms() <= turn.time_limit_ms.unwrap_or(SHORTEST_LIMIT_MS) {
            return Ok(turn.token);
        }
        Err(Error::new(ErrorCode::RateLimited, "the call's turn came too late, so it was not sent")
            .remedy("make it again if it is still wanted")
            .retry_after(1))
    }
}

#[expect(clippy::disallowed_methods, reason = "`clock` is the daemon's, and no client links it")]
pub(crate) fn now() -> SystemTime {
    SystemTime::now()
}
