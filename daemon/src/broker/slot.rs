//! One token, and the one task that gets it.
//!
//! Callers only ask for a flight and wait for it to land. The slot's own task flies it, so a caller
//! that leaves cancels nothing. Whatever changes the token takes the slot's turn, so a late result
//! cannot undo a newer one.

use std::cell::RefCell;
use std::rc::Rc;

use bearerd_proto::{
    AccountState, AccountStatus, Error, ErrorCode, Grant, Request, Result, Token, decode_reply,
    encode_reply, mask,
};
use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::lease::{Lease, Trip};
use super::policy::{Decision, Policy, is_passing};
use crate::clock::{self, MINUTE, Millis, Moment, SECOND, duration};

/// Timers stop while a laptop sleeps, so the clock is read again this often.
const LONGEST_NAP: Millis = MINUTE;
const SAVE_RETRY: Millis = 5 * SECOND;
/// A caller sits through a second flight only for a second secret or the daily cut-off.
const MAX_FLIGHTS_PER_CALL: usize = 3;

/// A reply line, made once for each token.
pub type Reply = Rc<[u8]>;

/// Fails once this process is no longer the one daemon, and so must issue nothing.
pub type Guard = Rc<dyn Fn() -> Result<()>>;

/// Where a slot's tokens come from, and where they are kept.
pub trait Supplier: 'static {
    fn id(&self) -> &str;
    /// The id, as a log may show it.
    fn shown(&self) -> &str {
        self.id()
    }
    fn origin(&self) -> String;
    fn market(&self) -> Option<String>;
    /// Fails if there is nothing to ask the issuer with.
    fn check(&self, now: Moment) -> Result<()>;
    async fn issue(&self) -> Result<Grant>;
    async fn save(&self, policy: &Policy) -> Result<()>;
}

pub struct Slot<S> {
    pub supplier: S,
    state: RefCell<State>,
    turn: Mutex<()>,
    wake: Notify,
    landed: Notify,
    /// The token may have changed.
    news: Notify,
}

struct State {
    policy: Policy,
    reply: Option<Reply>,
    flying: bool,
    /// The issuer has killed the current token, and the next is not on disk yet.
    superseded: bool,
    last_flight: Result<()>,
    changed: bool,
    save_error: Option<Error>,
    closed: bool,
    issuances: u64,
    fetches: u64,
}

impl State {
    /// Returns whether the loop has news.
    fn observe(&mut self, now: Moment) -> bool {
        let changed = self.policy.observe(now);
        if changed {
            (self.changed, self.reply) = (true, None);
        }
        changed
    }
}

impl<S: Supplier> Slot<S> {
    pub fn start(supplier: S, policy: Policy) -> Rc<Self> {
        let state = RefCell::new(State {
            policy,
            reply: None,
            flying: false,
            superseded: false,
            last_flight: Ok(()),
            changed: false,
            save_error: None,
            closed: false,
            issuances: 0,
            fetches: 0,
        });
        let (turn, wake, landed, news) = Default::default();
        let slot = Rc::new(Self { supplier, state, turn, wake, landed, news });
        tokio::task::spawn_local(slot.clone().run());
        slot
    }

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
        };
        encode_reply(&token).into()
    }

    /// A usable token, issued if need be. `refused` is one that the API would not take.
    pub async fn token(&self, refused: Option<&str>) -> Result<Reply> {
        let answer = async {
            if let Some(refused) = refused {
                self.refuse(refused).await?;
            }
            self.obtain().await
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

    pub fn is_closed(&self) -> bool {
        self.state.borrow().closed
    }

    pub fn is_usable(&self) -> bool {
        self.state.borrow().policy.usable(clock::now()).is_some()
    }

    async fn refuse(&self, token: &str) -> Result<()> {
        let flying = self.update(|state, now| {
            state.policy.refused(token, state.flying, now).map(|()| state.flying)
        })?;
        if flying {
            self.landed.notified().await;
        }
        Ok(())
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

    async fn run(self: Rc<Self>) {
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

    fn renewal_in(&self, state: &State, now: Moment) -> Option<Millis> {
        state.policy.renewal_in(now).filter(|_| !state.closed && self.supplier.check(now).is_ok())
    }

    async fn fly(&self) {
        let _turn = self.turn.lock().await;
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
        let answer = self.supplier.issue().await;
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

    async fn save_current(&self) {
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

    /// Changes the state, and has the loop store it and plan again.
    fn update<T>(&self, change: impl FnOnce(&mut State, Moment) -> T) -> T {
        let (now, mut state) = (clock::now(), self.state.borrow_mut());
        state.observe(now);
        state.changed = true;
        self.wake.notify_one();
        change(&mut state, now)
    }

    /// The supplier has changed. `stored` is a lease that it can now read.
    pub fn resupplied(&self, stored: Option<Lease>) {
        let mut state = self.state.borrow_mut();
        if let Some(lease) = stored.filter(|_| state.policy.lease.is_none() && !state.flying) {
            state.policy.adopt(lease, clock::now());
        }
        self.wake.notify_one();
    }

    /// The supplier's settings have changed.
    pub fn reconfigured(&self) {
        self.update(|state, _| state.policy.excuse_setup());
    }

    /// Has the loop store the state again.
    pub fn save_soon(&self) {
        self.update(|_, _| ());
    }

    /// Ends the usable token by `revoke`, between flights. Returns whether there was one.
    pub async fn revoke(&self, revoke: impl AsyncFnOnce(&str) -> Result<()>) -> Result<bool> {
        let _turn = self.turn.lock().await;
        let lease = self.state.borrow().policy.usable(clock::now()).cloned();
        let Some(lease) = lease else { return Ok(false) };
        revoke(&lease.token).await?;
        self.update(|state, _| state.policy.end_lease());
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
        state.issuances += 1;
        self.wake.notify_one();
        outcome.and(state.save_error.clone().map_or(Ok(()), |error| Err(in_memory_only(&error))))
    }

    /// Allows no new flight. Cached tokens are still served.
    pub fn close(&self) {
        self.state.borrow_mut().closed = true;
        self.wake.notify_one();
    }

    /// Returns once a closed slot's last flight has landed and its state is stored.
    pub async fn drain(&self) {
        while self.state.borrow().flying {
            self.landed.notified().await;
        }
        let _turn = self.turn.lock().await;
        if self.state.borrow().changed || self.state.borrow().save_error.is_some() {
            self.save_current().await;
        }
    }

    /// The slot's part of `status`.
    pub fn status(&self) -> AccountStatus {
        let (now, mut state) = (clock::now(), self.state.borrow_mut());
        state.observe(now);
        self.wake.notify_one();
        let (lease, lacking) = (state.policy.usable(now), self.supplier.check(now).err());
        AccountStatus {
            id: self.supplier.id().into(),
            market: self.supplier.market(),
            state: match (lease, lacking.as_ref().map(|error| error.code)) {
                (Some(_), _) => AccountState::Ready,
                _ if state.flying => AccountState::Issuing,
                (_, Some(ErrorCode::UnknownAccount)) => AccountState::NoKeys,
                (_, Some(ErrorCode::LoginRequired)) => AccountState::LoggedOut,
                (_, Some(_)) => AccountState::Refused,
                _ if matches!(state.policy.decide(now), Decision::Fail(_)) => {
                    AccountState::CoolingDown
                }
                _ => AccountState::Idle,
            },
            token: lease.map(|lease| mask(&lease.token)),
            expires_at: lease.map(|lease| lease.life.ends_at() / SECOND),
            renews_at: self.renewal_in(&state, now).map(|wait| (now.wall + wait) / SECOND),
            issuances: state.issuances,
            fetches: state.fetches,
            last_error: lacking.or_else(|| state.policy.last_error(now)),
            ..AccountStatus::default()
        }
    }

    /// Why the state is in memory only, if it is.
    pub fn save_error(&self) -> Option<Error> {
        self.state.borrow().save_error.as_ref().map(in_memory_only)
    }
}

fn no_token_yet() -> Error {
    Error::new(ErrorCode::IssuerUnavailable, "the issuer has not sent a token yet; try again")
        .retry_after(1)
}

pub fn stopping() -> Error {
    Error::new(ErrorCode::Busy, "the daemon is stopping; connect again")
}

/// What a failed save means for the user.
pub fn in_memory_only(cause: &Error) -> Error {
    Error::new(
        ErrorCode::StoreUnwritable,
        format!("{cause}. Tokens are served from memory, and saving is retried"),
    )
}
