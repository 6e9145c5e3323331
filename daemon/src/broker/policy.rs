//! When to serve, issue, wait or fail, for one token. State and time go in and a decision comes
//! out: nothing here reads a clock or does I/O, so weeks can be simulated in milliseconds.

use bearerd_proto::{Error, ErrorCode, Grant, Result, Rules};
use serde::{Deserialize, Serialize};

use super::cool_down::CoolDown;
use super::lease::{Lease, SAME_TOKEN_OVERHANG, Skew, Trip};
use crate::clock::{Countdown, MINUTE, Millis, Moment, SECOND, seconds_to_wait};

pub const MAX_FORCED: usize = 3;
pub const FORCED_WINDOW: Millis = 10 * MINUTE;
/// A caller sits out this much of the issuer's minimum interval, and is turned away for more.
const LONGEST_INTERVAL_WAIT: Millis = 5 * SECOND;

/// What a caller without a usable token is to do.
pub enum Decision {
    Issue,
    Wait(Millis),
    Fail(Error),
}

/// What limits the next issuance. It holds no token, and is stored in the clear.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    interval: Option<Countdown>,
    backoff: Option<CoolDown>,
    /// One for each recent issuance that a refused token forced.
    forced: Vec<Countdown>,
    rival_seen: Option<Countdown>,
    skew: Skew,
}

#[derive(Clone)]
pub struct Policy {
    pub rules: Rules,
    pub lease: Option<Lease>,
    pub history: History,
    /// The error for one refused token too many.
    pub excess: fn() -> Error,
    lost_to_cutoff: bool,
}

impl Policy {
    pub fn new(rules: Rules, mut history: History) -> Self {
        // A damaged number must not hold back every issuance for years.
        history.interval.iter_mut().for_each(|wait| wait.limit(rules.min_interval_ms.into()));
        history
            .forced
            .iter_mut()
            .chain(&mut history.rival_seen)
            .for_each(|wait| wait.limit(FORCED_WINDOW));
        history.skew = Some(history.skew).filter(Skew::is_of_use).unwrap_or_default();
        Self { rules, lease: None, history, excess: rival, lost_to_cutoff: false }
    }

    /// The same rules, for a new grant that owes nothing to the old one.
    pub fn afresh(&self) -> Self {
        Self { excess: self.excess, ..Self::new(self.rules, History::default()) }
    }

    /// Takes up a stored lease, unless the clock has since been set back past its beginning.
    pub fn adopt(&mut self, mut lease: Lease, now: Moment) {
        lease.limit();
        lease.ended |= lease.life.ends_at().saturating_sub(now.wall) > lease.life.length() + MINUTE;
        self.lease = Some(lease);
        self.observe(now);
    }

    /// Takes in the time. Returns whether what is stored is now out of date.
    pub fn observe(&mut self, now: Moment) -> bool {
        let History { interval, backoff, forced, rival_seen, .. } = &mut self.history;
        let waits = interval.iter_mut().chain(rival_seen).chain(&mut *forced);
        for wait in waits.chain(backoff.iter_mut().map(|backoff| &mut backoff.wait)) {
            wait.settle(now);
        }
        forced.retain(|window| window.left(now) > 0);
        let Some(lease) = &mut self.lease else { return false };
        let moved = lease.life.settle(now);
        let expired = !lease.ended && lease.life.left(now) <= 0;
        lease.ended |= expired;
        moved || expired
    }

    pub fn usable(&self, now: Moment) -> Option<&Lease> {
        self.lease.as_ref().filter(|lease| lease.usable(now))
    }

    /// The lease to serve, which from now on is worth renewing.
    pub fn hand_out(&mut self, now: Moment) -> Option<&Lease> {
        let lease = self.lease.as_mut().filter(|lease| lease.usable(now))?;
        if self.rules.reissue_kills {
            lease.postpone_overdue_renewal(now);
        }
        lease.handed_out = true;
        Some(lease)
    }

    pub fn decide(&self, now: Moment) -> Decision {
        if let Some(error) = self.history.backoff.as_ref().and_then(|wait| wait.in_force(now)) {
            return Decision::Fail(error);
        }
        let interval = self.history.interval.map_or(0, |interval| interval.left(now));
        if interval > LONGEST_INTERVAL_WAIT {
            let message = "the issuer does not allow another token this soon; try again later";
            let error = Error::new(ErrorCode::RateLimited, message);
            return Decision::Fail(error.retry_after(seconds_to_wait(interval)));
        }
        let expired = self.lease.as_ref().filter(|lease| lease.life.left(now) <= 0);
        // Where one wasted attempt bars the next, no expiry is trusted to the second.
        let least = if self.rules.min_interval_ms > 0 && !self.rules.reissue_kills {
            SAME_TOKEN_OVERHANG
        } else {
            0
        };
        let overhang = expired.map_or(0, |lease| lease.life.left(now) + least.max(-lease.lead));
        let pause = self.history.skew.pause_left(self.rules, now.wall).unwrap_or(0);
        match interval.max(overhang).max(pause) {
            ..=0 => Decision::Issue,
            wait => Decision::Wait(wait),
        }
    }

    /// The time until the loop is to renew unasked, if it is to at all.
    pub fn renewal_in(&self, now: Moment) -> Option<Millis> {
        let lease = self.lease.as_ref().filter(|lease| lease.handed_out)?;
        let History { interval, backoff, skew, .. } = &self.history;
        let waits = interval.iter().chain(backoff.iter().map(|backoff| &backoff.wait));
        let due =
            waits.map(|wait| wait.left(now)).fold(lease.life.left(now) - lease.lead, Millis::max);
        let due = due.max(0);
        Some(due + skew.pause_left(self.rules, now.wall + due).unwrap_or(0))
    }

    /// A caller says that the API refused `token`. While `flying`, its successor is
    /// already on its way.
    pub fn refused(&mut self, token: &str, flying: bool, now: Moment) -> Result<()> {
        if self.usable(now).is_none_or(|lease| lease.token != token) {
            return Ok(());
        }
        if !flying {
            if self.history.forced.len() >= MAX_FORCED {
                self.history.rival_seen = Some(Countdown::new(now, FORCED_WINDOW));
                return Err(
                    (self.excess)().retry_after(seconds_to_wait(self.history.forced[0].left(now)))
                );
            }
            self.history.forced.push(Countdown::new(now, FORCED_WINDOW));
        }
        self.end_lease();
        Ok(())
    }

    /// The token is dead. Nothing replaces it until someone asks.
    pub fn end_lease(&mut self) {
        if let Some(lease) = &mut self.lease {
            (lease.ended, lease.handed_out) = (true, false);
        }
    }

    /// The set-up may have been mended, so a complaint about it no longer holds anyone back.
    pub fn excuse_setup(&mut self) {
        self.history.backoff.take_if(|backoff| backoff.error.code == ErrorCode::BadSetup);
    }

    /// The loop leaves the token alone until it is handed out again.
    pub fn shelve(&mut self) {
        self.lease.iter_mut().for_each(|lease| lease.handed_out = false);
    }

    /// A request to the issuer begins or has just ended: it may count from either.
    pub fn attempting(&mut self, now: Moment) {
        let length = Millis::from(self.rules.min_interval_ms);
        self.history.interval = (length > 0).then(|| Countdown::new(now, length));
    }

    /// Takes in the issuer's answer. Returns the failure that the callers who waited for it share.
    pub fn landed(&mut self, answer: &Result<Grant>, trip: Trip, jitter: f64) -> Result<()> {
        let now = trip.received;
        self.attempting(now);
        let mut error = match answer.clone().and_then(|grant| self.granted(&grant, trip)) {
            Ok(()) => return Ok(()),
            Err(error) => error,
        };
        if !is_passing(&error) {
            return Err(error);
        }
        if self.usable(now).is_none() {
            self.end_lease();
        }
        // A caller that came back any sooner would only be turned away again.
        let interval = Millis::from(self.rules.min_interval_ms);
        if interval > LONGEST_INTERVAL_WAIT {
            error.retry_after = error.retry_after.max(Some(seconds_to_wait(interval)));
        }
        let backoff = CoolDown::passing(error, self.history.backoff.as_ref(), now, jitter);
        Err(self.history.backoff.insert(backoff).error.clone())
    }

    fn granted(&mut self, grant: &Grant, trip: Trip) -> Result<()> {
        let lease = Lease::new(grant, trip, self.rules, self.history.skew, self.lease.as_ref());
        self.history.skew =
            Skew::of(grant, trip).filter(Skew::is_of_use).unwrap_or(self.history.skew);
        let usable = lease.usable(trip.received);
        if usable || self.rules.reissue_kills || self.usable(trip.received).is_none() {
            self.lease = Some(lease);
        }
        // Our clock was off, and we asked inside the pause. Once is no failure: callers
        // wait it out.
        let in_pause = self.history.skew.pause_left(self.rules, trip.received.wall).is_some();
        self.lost_to_cutoff = !usable && in_pause && !self.lost_to_cutoff;
        if usable {
            self.history.backoff = None;
        } else if !self.lost_to_cutoff {
            let message = "the issuer sent a token that had already expired; try again later";
            return Err(Error::new(ErrorCode::IssuerUnavailable, message));
        }
        Ok(())
    }

    /// The failure that `status` shows.
    pub fn last_error(&self, now: Moment) -> Option<Error> {
        let rival =
            self.history.rival_seen.filter(|seen| seen.left(now) > 0).map(|_| (self.excess)());
        self.history.backoff.as_ref().map(|backoff| backoff.describe(now)).or(rival)
    }
}

/// Whether time may cure it. Any other failure is the keys', and their keeper holds its cool-down.
pub fn is_passing(error: &Error) -> bool {
    !matches!(
        error.code,
        ErrorCode::BadCredentials | ErrorCode::UnknownAccount | ErrorCode::LoginRequired
    )
}

fn rival() -> Error {
    Error::new(
        ErrorCode::RateLimited,
        "tokens keep being refused, so another program is probably issuing with the same key; \
         stop it, or have it get its token from bearerd",
    )
}
