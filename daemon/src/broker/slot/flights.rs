//! The slot's own task, and whatever else takes its turn to change the token and store it.

use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Grant, Result, mask};
use tokio::time::timeout;
use tracing::{info, warn};

use super::{LONGEST_NAP, Slot, State, Supplier, in_memory_only};
use crate::broker::lease::Trip;
use crate::broker::policy::Policy;
use crate::clock::{self, Millis, Moment, SECOND, duration};

const SAVE_RETRY: Millis = 5 * SECOND;

impl<S: Supplier> Slot<S> {
    pub(super) async fn run(self: Rc<Self>) {
        loop {
            let (flying, changed, closed, nap) = self.plan();
            self.news.notify_waiters();
            if flying {
                Box::pin(self.fly()).await;
            } else if closed {
                return;
            } else if changed {
                let _turn = self.turn.lock().await;
                Box::pin(self.save_current()).await;
            } else if let Some(nap) = nap {
                let _ = timeout(duration(nap.min(LONGEST_NAP)), self.wake.notified()).await;
                let mut state = self.state.borrow_mut();
                state.changed |= state.save_error.is_some();
            } else {
                self.wake.notified().await;
            }
        }
    }

    fn plan(&self) -> (bool, bool, bool, Option<Millis>) {
        let (now, mut state) = (clock::now(), self.state.borrow_mut());
        state.observe(now);
        let renewal = self.renewal_in(&state, now);
        state.flying |= renewal == Some(0);
        let retry = state.save_error.as_ref().map(|_| SAVE_RETRY);
        (state.flying, state.changed, state.closed, renewal.into_iter().chain(retry).min())
    }

    pub(super) fn renewal_in(&self, state: &State, now: Moment) -> Option<Millis> {
        state.policy.renewal_in(now).filter(|_| !state.closed && self.supplier.check(now).is_ok())
    }

    async fn fly(&self) {
        let _turn = self.turn.lock().await;
        if !self.state.borrow().flying {
            // A new grant had the turn, and has called this flight off.
            return;
        }
        // Saved first, so that a crash in flight neither serves a killed token nor asks again too soon.
        let mut ahead = self.update(|state, now| {
            state.policy.attempting(now);
            state.policy.clone()
        });
        if ahead.rules.reissue_kills {
            ahead.end_lease();
        }
        self.save(&ahead).await;

        let sent = clock::now();
        let answer = self.supplier.issue(ahead.refused_token(sent)).await;
        let (trip, jitter) = (Trip { sent, received: clock::now() }, fastrand::f64());

        let mut landed = self.update(|state, _| {
            state.superseded = answer.is_ok() && state.policy.rules.reissue_kills;
            state.policy.clone()
        });
        let _ = landed.landed(&answer, trip, jitter);
        self.save(&landed).await;

        let mut state = self.state.borrow_mut();
        state.last_flight = state.policy.landed(&answer, trip, jitter);
        (state.flying, state.superseded, state.reply) = (false, false, None);
        if self
            .supplier
            .check(trip.received)
            .is_err_and(|error| error.code == ErrorCode::BadCredentials)
        {
            state.policy.shelve();
        }
        state.issuances += u64::from(answer.is_ok());
        match (&state.last_flight, &state.policy.lease) {
            (Err(error), _) => warn!(account = self.supplier.shown(), "no token: {error}"),
            (Ok(()), lease) => info!(
                account = self.supplier.shown(),
                token = lease.as_ref().map(|lease| mask(&lease.token)),
                seconds = lease.as_ref().map(|lease| lease.life.length() / SECOND),
                "issued"
            ),
        }
        self.landed.notify_waiters();
    }

    pub(super) async fn save_current(&self) {
        let policy = self.state.borrow().policy.clone();
        self.save(&policy).await;
    }

    async fn save(&self, policy: &Policy) {
        self.state.borrow_mut().changed = false;
        let error = self.supplier.save(policy).await.err();
        let mut state = self.state.borrow_mut();
        if let (Some(error), None) = (&error, &state.save_error) {
            warn!(account = self.supplier.shown(), "{error}");
        }
        state.save_error = error;
    }

    /// Ends the token that the issuer counts as live by `revoke`, between flights. Returns whether there was one.
    pub async fn revoke(&self, revoke: impl AsyncFnOnce(&str) -> Result<()>) -> Result<bool> {
        let _turn = self.turn.lock().await;
        let (now, policy) = (clock::now(), self.state.borrow().policy.clone());
        let usable = policy.usable(now).map(|lease| lease.token.as_str());
        let Some(token) = usable.or(policy.refused_token(now)) else { return Ok(false) };
        revoke(token).await?;
        self.update(|state, _| {
            state.policy.end_lease();
            state.policy.lease.iter_mut().for_each(|lease| lease.refused = false);
        });
        self.save_current().await;
        Ok(true)
    }

    /// Puts the first token of a new grant in place, between flights. `obtain` also says when it asked.
    /// It is an error if the token could not be stored, though it is served all the same.
    pub async fn replace(
        &self,
        obtain: impl AsyncFnOnce() -> Result<(Grant, Moment)>,
    ) -> Result<()> {
        let _turn = self.turn.lock().await;
        if self.state.borrow().closed {
            return Err(Error::new(
                ErrorCode::LoginRequired,
                "the daemon stopped during the login; log in again",
            ));
        }
        let (grant, sent) = obtain().await?;
        let mut policy = self.state.borrow().policy.afresh();
        let outcome =
            policy.landed(&Ok(grant), Trip { sent, received: clock::now() }, fastrand::f64());
        self.save(&policy).await;
        let mut state = self.state.borrow_mut();
        (state.policy, state.reply) = (policy, None);
        // Whoever asked meanwhile waits for a flight that has not begun, and that nobody needs now.
        if std::mem::take(&mut state.flying) {
            state.last_flight = outcome.clone();
            self.landed.notify_waiters();
        }
        state.issuances += 1;
        self.wake.notify_one();
        outcome.and(state.save_error.clone().map_or(Ok(()), |error| Err(in_memory_only(&error))))
    }
}
