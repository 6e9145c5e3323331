//! When to serve, issue, wait or fail, for one token. State and time go in and a decision comes
//! out: nothing here reads a clock or does I/O, so weeks can be simulated in milliseconds.

use bearerd_proto::{Delivery, Error, ErrorCode, IssuedToken, Result, Rules};
use serde::{Deserialize, Serialize};

use super::cool_down::CoolDown;
use super::lease::{Lease, RoundTrip, SAME_TOKEN_OVERHANG, Skew};
use crate::clock::{Countdown, MINUTE, Millis, Moment, SECOND, seconds_to_wait};

/// After this many issuances that a refused token forced, within the window, a key is contested.
pub const MAX_FORCED: usize = 3;
pub const FORCED_WINDOW: Millis = 10 * MINUTE;
/// A caller waits for this much of the issuer's minimum interval, and gets an error for more.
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
    /// The issuer's minimum interval, counted from the last request that it saw.
    interval: Option<Countdown>,
    /// After a failure that should pass.
    backoff: Option<CoolDown>,
    /// One for each recent issuance that a refused token forced.
    forced: Vec<Countdown>,
    /// The back-off between forced issuances, once there have been [`MAX_FORCED`] of them.
    contest: Option<CoolDown>,
    skew: Skew,
}

impl History {
    /// When the running interval between two requests to the issuer began, on the wall clock.
    pub fn last_attempt(&self) -> Option<Millis> {
        self.interval.map(|interval| interval.ends_at() - interval.length())
    }

    /// Whether it still holds back an issuance.
    pub fn has_wait(&self, now: Moment) -> bool {
        self.cool_down_error(now).is_some()
    }

    /// The failure behind a cool-down that is not over.
    pub fn cool_down_error(&self, now: Moment) -> Option<Error> {
        self.backoff.iter().chain(&self.contest).find_map(|it| it.in_force(now))
    }
}

/// All that decides when one credential's token is served and issued.
#[derive(Clone)]
pub struct Policy {
    pub rules: Rules,
    pub lease: Option<Lease>,
    pub history: History,
    /// What callers are told while the credential is contested.
    pub contest_error: fn() -> Error,
    /// The last token came in the pause around the daily cut-off, and was of no use.
    lost_to_cutoff: bool,
    /// The last renewal got no reply, and was repeated at once.
    repeated: bool,
}

impl Policy {
    pub fn new(rules: Rules, mut history: History) -> Self {
        // A damaged number must not hold back every issuance for years.
        history.interval.iter_mut().for_each(|wait| wait.limit(rules.min_interval_ms.into()));
        history.forced.iter_mut().for_each(|wait| wait.limit(FORCED_WINDOW));
        history.skew = Some(history.skew).filter(Skew::is_of_use).unwrap_or_default();
        Self {
            rules,
            lease: None,
            history,
            contest_error: rival,
            lost_to_cutoff: false,
            repeated: false,
        }
    }

    /// The same rules, with no token and no history, for a login that starts over.
    pub fn afresh(&self) -> Self {
        Self { contest_error: self.contest_error, ..Self::new(self.rules, History::default()) }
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
        let History { interval, backoff, forced, contest, .. } = &mut self.history;
        let cool_downs = backoff.iter_mut().chain(&mut *contest).map(|it| &mut it.wait);
        for wait in interval.iter_mut().chain(&mut *forced).chain(cool_downs) {
            wait.settle(now);
        }
        forced.retain(|window| window.left(now) > 0);
        contest.take_if(|_| forced.len() < MAX_FORCED);
        let Some(lease) = &mut self.lease else { return false };
        let moved = lease.life.settle(now);
        let expired = !lease.ended && lease.life.left(now) <= 0;
        lease.ended |= expired;
        moved || expired
    }

    /// The lease, if its token may be served.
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

    /// For a caller that has found no usable token.
    pub fn decide(&self, now: Moment) -> Decision {
        let cool_downs = self.history.backoff.iter().chain(&self.history.contest);
        let in_force = cool_downs.filter_map(|it| it.in_force(now));
        if let Some(error) = in_force.max_by_key(|error| error.retry_after) {
            return Decision::Fail(error);
        }
        let interval = self.history.interval.map_or(0, |interval| interval.left(now));
        if interval > LONGEST_INTERVAL_WAIT {
            let cause = "the issuer does not allow another token this soon";
            let error = Error::new(ErrorCode::RateLimited, cause).remedy("try again later");
            return Decision::Fail(error.retry_after(seconds_to_wait(interval)));
        }
        let expired = self.lease.as_ref().filter(|lease| lease.life.left(now) <= 0);
        // Asked a moment too soon, such an issuer gives the expiring token again, and then allows
        // no request for its whole interval.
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

    /// The time until the task is to renew unasked, if it is to at all.
    pub fn renewal_in(&self, now: Moment) -> Option<Millis> {
        let lease = self.lease.as_ref().filter(|lease| lease.handed_out)?;
        let History { interval, backoff, skew, .. } = &self.history;
        let waits = interval.iter().chain(backoff.iter().map(|backoff| &backoff.wait));
        let due =
            waits.map(|wait| wait.left(now)).fold(lease.life.left(now) - lease.lead, Millis::max);
        let due = due.max(0);
        Some(due + skew.pause_left(self.rules, now.wall + due).unwrap_or(0))
    }

    /// A caller says that the API refused `token`, which is then not served again. While `is_issuing`,
    /// its successor is already on its way. `jitter` is in `0..1`.
    pub fn refused(&mut self, token: &str, is_issuing: bool, now: Moment, jitter: f64) {
        let Some(lease) = self.lease.as_mut().filter(|it| it.usable(now) && it.token == token)
        else {
            return;
        };
        lease.refused = true;
        let issued = now.before(lease.life.length() - lease.life.left(now));
        self.end_lease();
        if is_issuing {
            return;
        }
        let History { forced, contest, .. } = &mut self.history;
        if forced.len() >= MAX_FORCED {
            forced.drain(..=forced.len() - MAX_FORCED);
            // Counted from the issuance, so that a token that lasted is replaced without a wait,
            // and service returns within a minute of the rival's last kill.
            let mut cool_down =
                CoolDown::transient((self.contest_error)(), contest.as_ref(), issued, jitter);
            cool_down.wait = Countdown::new(issued, cool_down.wait.length().min(MINUTE));
            *contest = Some(cool_down);
        }
        forced.push(Countdown::new(now, FORCED_WINDOW));
    }

    /// Whether tokens have been refused so often that the next issuance has to wait.
    pub fn is_contested(&self, now: Moment) -> bool {
        self.history.contest.as_ref().is_some_and(|contest| contest.wait.left(now) > 0)
    }

    /// The token, if it was reported dead before its end. Its issuer may still count it as live.
    pub fn refused_token(&self, now: Moment) -> Option<&str> {
        let lease =
            self.lease.as_ref().filter(|lease| lease.refused && lease.life.left(now) > 0)?;
        Some(&lease.token)
    }

    /// The token is dead. Nothing replaces it until someone asks.
    pub fn end_lease(&mut self) {
        if let Some(lease) = &mut self.lease {
            (lease.ended, lease.handed_out) = (true, false);
        }
    }

    /// The set-up may have been mended, so an error about it no longer delays the next issuance.
    pub fn clear_setup_backoff(&mut self) {
        self.history.backoff.take_if(|backoff| backoff.error.code == ErrorCode::BadSetup);
    }

    /// There is another route, so a failure to connect no longer delays the next issuance.
    pub fn clear_route_backoff(&mut self) {
        self.history.backoff.take_if(|backoff| backoff.error.delivery == Some(Delivery::NotSent));
    }

    /// The issuer has ended the token at our request.
    pub fn revoked(&mut self) {
        self.end_lease();
        self.lease.iter_mut().for_each(|lease| lease.refused = false);
    }

    /// The task leaves the token alone until it is handed out again.
    pub fn stop_renewing(&mut self) {
        self.lease.iter_mut().for_each(|lease| lease.handed_out = false);
    }

    /// A request to the issuer begins or has just ended. The issuer's interval may count from either.
    pub fn attempting(&mut self, now: Moment) {
        let length = Millis::from(self.rules.min_interval_ms);
        self.history.interval = (length > 0).then(|| Countdown::new(now, length));
    }

    /// Takes in the issuer's answer. Returns the failure that the callers who waited for it share.
    pub fn answered(
        &mut self,
        answer: &Result<IssuedToken>,
        trip: RoundTrip,
        jitter: f64,
    ) -> Result<()> {
        let now = trip.received;
        self.attempting(now);
        let is_repeat = std::mem::take(&mut self.repeated);
        let mut error = match answer.clone().and_then(|new_token| self.accept(&new_token, trip)) {
            Ok(()) => return Ok(()),
            Err(error) => error,
        };
        let delivery = error.delivery;
        // A caller can do something only about a request that was not sent: lend its own route.
        error.delivery.take_if(|delivery| *delivery != Delivery::NotSent);
        if delivery == Some(Delivery::NotSent) {
            self.history.interval = None;
        }
        if delivery == Some(Delivery::Performed) && self.rules.reissue_kills {
            self.end_lease();
        }
        if delivery == Some(Delivery::Unanswered) && self.rules.reissue_kills {
            // The issuer may have killed the token in service. Only a new one ends that doubt. If
            // the issuer is silent again, it is more likely down, and the token more likely alive.
            if !is_transient(&error) {
                self.end_lease();
            } else if !is_repeat && self.usable(now).is_some() {
                self.repeated = true;
                return Err(error);
            }
        }
        if !is_transient(&error) {
            return Err(error);
        }
        if self.usable(now).is_none() {
            self.end_lease();
        }
        // A caller that came back any sooner would only be turned away again.
        let interval = self.history.interval.map_or(0, |interval| interval.length());
        if interval > LONGEST_INTERVAL_WAIT {
            error.retry_after = error.retry_after.max(Some(seconds_to_wait(interval)));
        }
        let backoff = CoolDown::transient(error, self.history.backoff.as_ref(), now, jitter);
        Err(self.history.backoff.insert(backoff).error.clone())
    }

    /// Makes `new_token` the lease. It is an error if that has expired already.
    fn accept(&mut self, new_token: &IssuedToken, trip: RoundTrip) -> Result<()> {
        let lease = Lease::new(new_token, trip, self.rules, self.history.skew, self.lease.as_ref());
        self.history.skew =
            Skew::of(new_token, trip).filter(Skew::is_of_use).unwrap_or(self.history.skew);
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
            let cause = "the issuer sent a token that had already expired";
            return Err(Error::new(ErrorCode::IssuerUnavailable, cause).remedy("try again later"));
        }
        Ok(())
    }

    /// The failure that `status` shows.
    pub fn last_error(&self, now: Moment) -> Option<Error> {
        let History { backoff, contest, .. } = &self.history;
        backoff.as_ref().or(contest.as_ref()).map(|it| it.describe(now))
    }
}

/// Whether time may cure it. Any other failure is about a secret or a login, and the keyring or the
/// source remembers it.
pub fn is_transient(error: &Error) -> bool {
    !matches!(
        error.code,
        ErrorCode::BadCredentials | ErrorCode::UnknownAccount | ErrorCode::LoginRequired
    )
}

fn rival() -> Error {
    Error::new(
        ErrorCode::RateLimited,
        "tokens keep being refused, so another program is probably issuing with the same key",
    )
    .remedy("stop it, or have it get its token from bearerd")
}
