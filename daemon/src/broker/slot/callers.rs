//! The callers' side of a slot: the cached token, and the wait for a flight when there is none.

use bearerd_proto::{Error, ErrorCode, Request, Result, Token, decode_reply, encode_reply};
use tokio::time::{sleep, timeout};

use super::{LONGEST_NAP, Reply, Slot, Supplier};
use crate::broker::lease::Lease;
use crate::broker::policy::{Decision, is_passing};
use crate::clock::{self, Millis, SECOND, duration};
use crate::errors::stopping;

/// A caller sits through a second flight only for a second secret or the daily cut-off.
const MAX_FLIGHTS_PER_CALL: usize = 3;

impl<S: Supplier> Slot<S> {
    /// The usable token, if there is one. It touches no disk and waits for nothing.
    pub fn cached(&self) -> Option<Reply> {
        let (now, state) = (clock::now(), &mut *self.state.borrow_mut());
        let changed = state.observe(now);
        let known =
            state.policy.usable(now).map(|lease| (lease.handed_out, lease.lead, lease.life));
        if changed || known.is_some_and(|(used, lead, life)| !used || life.left(now) <= lead) {
            self.wake.notify_one();
        }
        let lease = state.policy.hand_out(now).filter(|_| !state.superseded)?;
        state.fetches += 1;
        Some(state.reply.get_or_insert_with(|| self.encode(lease)).clone())
    }

    fn encode(&self, lease: &Lease) -> Reply {
        let token = Token {
            access_token: lease.token.clone(),
            token_type: "Bearer".into(),
            expires_at: lease.life.ends_at() / SECOND,
            id: self.supplier.id().into(),
            origin: self.supplier.origin(),
            market: self.supplier.market(),
            call_headers: self.supplier.call_headers(),
        };
        encode_reply(&token).into()
    }

    /// A usable token, issued if need be. `refused` is one that the API would not take.
    pub async fn token(&self, refused: Option<&str>) -> Result<Reply> {
        let answer = async {
            let Some(refused) = refused else { return self.obtain().await };
            self.refuse(refused).await;
            let reply = self.obtain().await;
            if reply.is_err() {
                // No issuance has stored the report, and a crash must not bring the token back.
                self.flush().await;
            }
            reply
        };
        timeout(Request::LONGEST_WAIT, answer).await.unwrap_or_else(|_| Err(no_token_yet()))
    }

    /// [`token`](Self::token), for the daemon's own use.
    pub async fn token_text(&self, refused: Option<&str>) -> Result<String> {
        decode_reply::<Token>(&self.token(refused).await?).map(|token| token.access_token)
    }

    /// Returns once `token` is not the one to serve, or the slot is closed.
    pub async fn until_other_than(&self, token: &str) {
        loop {
            let now = clock::now();
            let left = {
                let state = self.state.borrow();
                let lease =
                    state.policy.usable(now).filter(|lease| lease.token == token && !state.closed);
                let Some(lease) = lease else { return };
                lease.life.left(now)
            };
            let _ = timeout(duration(left.min(LONGEST_NAP)), self.news.notified()).await;
        }
    }

    /// Returns when the token may have changed.
    pub async fn news(&self) {
        self.news.notified().await;
    }

    pub fn is_closed(&self) -> bool {
        self.state.borrow().closed
    }

    pub fn is_usable(&self) -> bool {
        self.state.borrow().policy.usable(clock::now()).is_some()
    }

    pub fn is_contested(&self) -> bool {
        self.state.borrow().policy.is_contested(clock::now())
    }

    async fn refuse(&self, token: &str) {
        let now = clock::now();
        if self.state.borrow().policy.usable(now).is_some_and(|lease| lease.token == token) {
            self.update(|state, now| {
                state.policy.refused(token, state.flying, now, fastrand::f64())
            });
        }
        if self.state.borrow().flying {
            self.landed.notified().await;
        }
    }

    async fn obtain(&self) -> Result<Reply> {
        let mut flights = 0;
        loop {
            if let Some(reply) = self.cached() {
                return Ok(reply);
            }
            if flights == MAX_FLIGHTS_PER_CALL {
                return Err(self
                    .state
                    .borrow()
                    .last_flight
                    .clone()
                    .err()
                    .unwrap_or_else(no_token_yet));
            }
            if let Some(wait) = self.request_flight()? {
                sleep(duration(wait)).await;
                continue;
            }
            self.landed.notified().await;
            flights += 1;
            let last_flight = self.state.borrow().last_flight.clone();
            if let Err(error) = last_flight
                && is_passing(&error)
            {
                return self.cached().ok_or(error);
            }
        }
    }

    /// Starts or joins a flight, or returns how long to wait before asking again.
    fn request_flight(&self) -> Result<Option<Millis>> {
        let (now, mut state) = (clock::now(), self.state.borrow_mut());
        if state.flying {
            return Ok(None);
        }
        if state.closed {
            return Err(stopping());
        }
        self.supplier.check(now)?;
        match state.policy.decide(now) {
            Decision::Fail(error) => Err(error),
            Decision::Wait(wait) => Ok(Some(wait)),
            Decision::Issue => {
                state.flying = true;
                self.wake.notify_one();
                Ok(None)
            }
        }
    }
}

fn no_token_yet() -> Error {
    Error::new(ErrorCode::IssuerUnavailable, "the issuer has not sent a token yet; try again")
        .retry_after(1)
}
