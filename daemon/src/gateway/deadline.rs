//! The time that a call has until it is sent, and what to say if that runs out.

use std::cell::Cell;

use bearerd_proto::{Error, ErrorCode, Result};
use tokio::time::timeout;

use super::inbound::ActiveRequest;
use crate::clock::{self, Countdown, Millis};
use crate::issuer::{Lane, lane};

/// Lets the daemon's own refusal of a turn arrive first, since that names the cause.
const DAEMON_GRACE: Millis = 150;
/// A call other than an order may get its turn at the very end of its time, on a busy machine.
pub const CALL_GRACE: Millis = 500;

/// What keeps a call from being sent: the cause and the remedy to give if its time runs out.
#[derive(Clone, Copy)]
pub struct Delay(&'static str, &'static str);

impl Delay {
    pub const ISSUER: Self = Self("the issuer sent no token in time", "see `bearerd status`");
    pub const DAEMON: Self = Self(
        "the daemon did not answer in time",
        "try later, or run `bearerd restart` on its machine",
    );
    pub const BROKER: Self =
        Self("no connection to the broker was made in time", "check the network");
    pub const OTHER_CALLS: Self = Self("earlier calls are still under way", "send fewer at once");
    const STALL: Self = Self("its time ran out in a sleep, a stop or a stall", "try again");

    pub fn error(self) -> Error {
        let cause = format!("a call was not sent: {}", self.0);
        Error::new(ErrorCode::NoAnswer, cause).remedy(self.1).retry_after(1)
    }
}

pub struct Deadline<'a> {
    pub active: &'a ActiveRequest,
    pub is_order: bool,
    pub delay: Cell<Delay>,
    /// Runs from the call's arrival, through connecting and a refused token. A sleep ends it too.
    limit: Countdown,
}

impl<'a> Deadline<'a> {
    pub fn new(lane: &Lane, active: &'a ActiveRequest) -> Self {
        let time = clock::millis(lane::patience(lane));
        let limit = match lane.is_order {
            true => Countdown::new(active.arrived, time),
            false => Countdown::new(clock::now(), time + CALL_GRACE),
        };
        Self { active, is_order: lane.is_order, delay: Cell::new(Delay::DAEMON), limit }
    }

    pub fn time_left(&self) -> Millis {
        self.limit.left(clock::now())
    }

    pub fn time_used(&self) -> Millis {
        self.limit.length() - self.time_left()
    }

    /// The outcome of `work`, if that comes while the call may still be sent.
    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if self.time_left() <= 0 {
            return Err(Delay::STALL.error());
        }
        let outcome = self.bounded(work).await?;
        if self.time_left() <= 0 { Err(Delay::STALL.error()) } else { Ok(outcome) }
    }

    /// The same for work that sends nothing, and so counts however late it is, if it needs no wait.
    pub async fn bounded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let left = self.time_left();
        let work = async {
            if self.is_order { work.await } else { self.active.unless_evicted(work).await }
        };
        match timeout(clock::duration(left + DAEMON_GRACE), work).await {
            Ok(outcome) => outcome,
            // A timer that fires so late was itself held up.
            Err(_) if left <= 0 || self.time_left() < -DAEMON_GRACE - CALL_GRACE => {
                Err(Delay::STALL.error())
            }
            Err(_) => Err(self.delay.get().error()),
        }
    }
}
