//! One call's lane, its time limit, and its wait for a turn.

use std::cell::Cell;
use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, HttpCall, PaceRequest, Result, Token};
use hyper::http::request::Parts;
use tokio::time::timeout;

use super::account::Account;
use super::inbound::ActiveRequest;
use super::upstream::Connection;
use crate::clock::{self, Countdown, Millis};
use crate::issuer::{Lane, lane};

/// Lets the daemon's own refusal of a turn arrive first, since that names the cause.
const DAEMON_GRACE: Millis = 150;
/// A call other than an order may get its turn at the very end of its time, on a busy machine.
const CALL_GRACE: Millis = 500;
/// A call that leaves later than this after its turn would use up the margin, and needs another.
const TURN_LIFE: Millis = 100;

/// What keeps a call from being sent: the cause and the remedy to give if its time runs out.
#[derive(Clone, Copy)]
pub struct Delay(&'static str, &'static str);

impl Delay {
    pub const ISSUER: Self = Self("the issuer sent no token in time", "see `bearerd status`");
    const DAEMON: Self = Self("the daemon did not answer in time", "run `bearerd restart`");
    const BROKER: Self = Self("no connection to the broker was made in time", "check the network");
    const OTHER_CALLS: Self = Self("earlier calls are still under way", "send fewer at once");
    const STALL: Self = Self("its time ran out in a sleep, a stop or a stall", "try again");

    fn error(self) -> Error {
        let cause = format!("a call was not sent: {}", self.0);
        Error::new(ErrorCode::NoAnswer, cause).remedy(self.1).retry_after(1)
    }
}

pub struct Call<'a> {
    pub account: &'a Rc<Account>,
    pub active: &'a ActiveRequest,
    pub lane: Lane,
    /// What the daemon is told when it is asked for a turn.
    pub pace: PaceRequest,
    pub delay: Cell<Delay>,
    /// Runs from its arrival, through connecting and a refused token. A sleep ends it too.
    time_limit: Countdown,
}

impl<'a> Call<'a> {
    pub fn new(account: &'a Rc<Account>, head: &Parts, active: &'a ActiveRequest) -> Self {
        let Account { api, identity, .. } = &**account;
        let (method, path) = (head.method.as_str(), head.uri.path());
        let header = |name: &str| head.headers.get(name)?.to_str().ok();
        let call = lane::shortened(api.call_name(method, path, header));
        let mut lane = api.lane(&call, identity.is_virtual());
        let mut pace = PaceRequest { account: identity.id.clone(), call, ..PaceRequest::default() };
        if api.needs_no_token(path) {
            // The daemon knows such a call by its path, and not by its name.
            pace.request =
                Some(HttpCall { method: method.into(), path: path.into(), ..HttpCall::default() });
            lane = lane::unlimited(lane);
        }
        let lane = lane.configured(account.limits.as_ref(), &identity.issuer);
        let time = clock::millis(lane::patience(&lane));
        let time_limit = match lane.is_order {
            true => Countdown::new(active.arrived, time),
            false => Countdown::new(clock::now(), time + CALL_GRACE),
        };
        Self { account, active, lane, pace, delay: Cell::new(Delay::DAEMON), time_limit }
    }

    pub fn time_left(&self) -> Millis {
        self.time_limit.left(clock::now())
    }

    /// The outcome of `work`, if that comes while the call may still be sent.
    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let left = self.time_left();
        if left <= 0 {
            return Err(Delay::STALL.error());
        }
        let work = async {
            if self.lane.is_order { work.await } else { self.active.unless_evicted(work).await }
        };
        match timeout(clock::duration(left + DAEMON_GRACE), work).await {
            Ok(Ok(_)) if self.time_left() <= 0 => Err(Delay::STALL.error()),
            Ok(outcome) => outcome,
            // A timer that fires so late was itself held up.
            Err(_) if self.time_left() < -DAEMON_GRACE - CALL_GRACE => Err(Delay::STALL.error()),
            Err(_) => Err(self.delay.get().error()),
        }
    }

    /// Waits for the call's turn. Gives the token, and a connection to send on at once.
    pub async fn turn(&self) -> Result<(Connection, Token)> {
        let Account { daemon, upstream, .. } = &**self.account;
        self.delay.set(Delay::OTHER_CALLS);
        let mut _place_in_lane = None;
        if let Some(queue) = self.account.queue_of(&self.lane) {
            let limit = clock::duration(self.time_left() - CALL_GRACE / 2);
            _place_in_lane = match timeout(limit, queue.acquire_owned()).await {
                Ok(permit) => permit.ok(),
                Err(_) if daemon.is_pacing() => return Err(lane::over_budget()),
                Err(_) => return Err(Delay::OTHER_CALLS.error()),
            };
        }
        let _descriptor = self.active.reserve_descriptors(self.lane.is_order).await?;
        let _waiting = upstream.announce(self.lane.is_order);
        loop {
            // Nothing slow may stand between the turn and the send, so connecting comes first.
            self.delay.set(Delay::BROKER);
            upstream.prepare(self.lane.is_order).await?;
            self.delay.set(Delay::DAEMON);
            let token = tokio::select! {
                biased;
                token = self.ask_for_turn() => token?,
                never = upstream.keep_prepared() => match never {},
            };
            if let Some(connection) = upstream.take(self.lane.is_order) {
                return Ok((connection, token));
            }
            // The broker has closed the spare connection, or an order has taken it.
            let turn = Countdown::new(clock::now(), TURN_LIFE);
            self.delay.set(Delay::BROKER);
            let connection = upstream.connect().await?;
            if turn.left(clock::now()) > 0 || lane::burst(&self.lane).is_none() {
                return Ok((connection, token));
            }
            upstream.keep(connection);
        }
    }

    async fn ask_for_turn(&self) -> Result<Token> {
        let waited_ms = || (self.time_limit.length() - self.time_left()).try_into().ok();
        let request = || PaceRequest { waited_ms: waited_ms(), ..self.pace.clone() };
        self.account.daemon.turn(request).await.inspect_err(|error| {
            if error.code == ErrorCode::TokenRevoked {
                self.account.admitted.end_epoch(self.pace.epoch.as_deref());
            }
        })
    }
}
