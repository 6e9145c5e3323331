//! A wait after a failure, during which callers get that failure and the issuer hears nothing.

use bearerd_proto::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::clock::{Countdown, HOUR, MINUTE, Millis, Moment, SECOND, seconds_to_wait};

/// An issuer that asks for a longer wait is tried again after this one.
const LONGEST_RETRY_AFTER: Millis = HOUR;

/// The wait doubles with each failure in a row.
#[derive(Clone, Serialize, Deserialize)]
pub struct CoolDown {
    #[serde(deserialize_with = "stored_wait")]
    pub wait: Countdown,
    pub error: Error,
    failures: u32,
}

fn stored_wait<'de, D: Deserializer<'de>>(from: D) -> Result<Countdown, D::Error> {
    let mut wait = Countdown::deserialize(from)?;
    wait.limit(LONGEST_RETRY_AFTER);
    Ok(wait)
}

impl CoolDown {
    /// After a failure that should pass. `jitter` is in `0..1`.
    pub fn transient(error: Error, previous: Option<&Self>, now: Moment, jitter: f64) -> Self {
        Self::doubling(error, previous, now, |doublings| {
            let usual = ((5 * SECOND) << doublings).min(MINUTE);
            (usual as f64 * (0.8 + 0.4 * jitter)) as Millis
        })
    }

    /// After the issuer refused a secret. Brokers lock keys that keep failing.
    pub fn refusal(error: Error, previous: Option<&Self>, now: Moment) -> Self {
        Self::doubling(error, previous, now, |doublings| (MINUTE << doublings).min(15 * MINUTE))
    }

    fn doubling(
        error: Error,
        previous: Option<&Self>,
        now: Moment,
        length: impl FnOnce(u32) -> Millis,
    ) -> Self {
        let failures = previous.map_or(0, |previous| previous.failures).min(16);
        let asked = Millis::try_from(error.retry_after.unwrap_or(0)).unwrap_or(Millis::MAX);
        let length = length(failures).max(asked.saturating_mul(SECOND).min(LONGEST_RETRY_AFTER));
        let error = error.retry_after(seconds_to_wait(length));
        Self { wait: Countdown::new(now, length), error, failures: failures + 1 }
    }

    /// The failure with the time still to wait, unless the wait is over.
    pub fn in_force(&self, now: Moment) -> Option<Error> {
        let left = self.wait.left(now);
        (left > 0).then(|| self.error.clone().retry_after(seconds_to_wait(left)))
    }

    /// The failure, for `status`.
    pub fn describe(&self, now: Moment) -> Error {
        self.in_force(now).unwrap_or_else(|| {
            let mut error = self.error.clone();
            error.retry_after = None;
            error
        })
    }
}
