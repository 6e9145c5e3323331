//! Shares out the process's file descriptors, so that an order always finds the two that it needs.
//!
//! Half are for callers' connections. A sixth are for calls other than orders, which take up to two
//! each, and a few for spare connections to brokers. The rest are left to orders.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode, Result};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use crate::errors::stopping;

/// A connection that is younger, or was used more recently, probably has a request on its way.
const LEAST_IDLE: Duration = Duration::from_millis(100);
const RECHECK: Duration = Duration::from_millis(10);
const MOST_SPARE_CONNECTIONS: usize = 32;

/// One for all the gateways of a process.
pub struct Descriptors {
    limit: Cell<usize>,
    inbound: RefCell<HashMap<u64, Rc<Inbound>>>,
    accepted: Cell<u64>,
    inbound_closed: Notify,
    call_permits: Arc<Semaphore>,
}

/// A caller's connection.
struct Inbound {
    activity: Cell<Activity>,
    /// Whether a request on it has been let in.
    is_trusted: Cell<bool>,
    /// Asks it to close. It does unless it has become busy.
    close: Notify,
    is_closing: Cell<bool>,
}

#[derive(Clone, Copy)]
enum Activity {
    /// Between requests, or in one that has proved nothing yet.
    Idle {
        since: Instant,
    },
    /// Its request is no order, has not been sent, and can be answered with a 503.
    Waiting {
        since: Instant,
    },
    Busy,
}

impl Descriptors {
    /// Calls wait until [`share_out`](Self::share_out).
    pub fn new() -> Rc<Self> {
        let (limit, inbound, accepted, inbound_closed) = Default::default();
        let call_permits = Arc::new(Semaphore::new(0));
        Rc::new(Self { limit, inbound, accepted, inbound_closed, call_permits })
    }

    pub fn share_out(&self, limit: usize) {
        self.limit.set(limit);
        self.call_permits.add_permits((limit / 12).max(1));
    }

    /// How many connections to its broker a gateway may keep that no call is waiting to use.
    pub(super) fn most_spare_connections(&self) -> usize {
        (self.limit.get() / 32).clamp(1, MOST_SPARE_CONNECTIONS)
    }

    pub(super) fn register(self: &Rc<Self>) -> InboundSlot {
        let number = self.accepted.replace(self.accepted.get() + 1);
        let (is_trusted, close, is_closing) = Default::default();
        let activity = Cell::new(Activity::Idle { since: Instant::now() });
        let inbound = Rc::new(Inbound { activity, is_trusted, close, is_closing });
        self.inbound.borrow_mut().insert(number, inbound.clone());
        InboundSlot { descriptors: self.clone(), number, inbound }
    }

    /// Returns once another connection can be accepted, which may be an order's. This is the only
    /// cause for which an idle connection is closed, since that can cross an order on its way in.
    pub(super) async fn make_room(&self) {
        while self.inbound.borrow().len() >= (self.limit.get() / 2).max(2) {
            if let Some(inbound) = self.most_expendable() {
                inbound.is_closing.set(true);
                inbound.close.notify_waiters();
            }
            let _ = timeout(RECHECK, self.inbound_closed.notified()).await;
        }
    }

    /// Idle connections go first, strangers' before others and the oldest first. Then goes the
    /// waiting call that came last, which is the least likely to get a turn.
    fn most_expendable(&self) -> Option<Rc<Inbound>> {
        let (now, all) = (Instant::now(), self.inbound.borrow());
        let rank = |inbound: &Inbound| match inbound.activity.get() {
            Activity::Idle { since } if now - since >= LEAST_IDLE => {
                Some((u8::from(inbound.is_trusted.get()), Duration::MAX - (now - since)))
            }
            Activity::Waiting { since } if now - since >= LEAST_IDLE => Some((2, now - since)),
            _ => None,
        };
        let ranked = all.values().filter_map(|inbound| Some((rank(inbound)?, inbound)));
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, inbound)| inbound.clone())
    }
}

/// Counts a caller's connection until it is dropped.
pub struct InboundSlot {
    descriptors: Rc<Descriptors>,
    number: u64,
    inbound: Rc<Inbound>,
}

impl InboundSlot {
    pub fn begin_request(&self) -> ActiveRequest {
        self.inbound.is_closing.set(false);
        self.inbound.activity.set(Activity::Idle { since: Instant::now() });
        let (descriptors, inbound) = (self.descriptors.clone(), self.inbound.clone());
        ActiveRequest { descriptors, inbound, call_permit: RefCell::default() }
    }

    /// Returns when the connection is idle and must make room.
    pub async fn evicted(&self) {
        loop {
            self.inbound.close.notified().await;
            let is_idle = matches!(self.inbound.activity.get(), Activity::Idle { .. });
            if is_idle && self.inbound.is_closing.get() {
                return;
            }
        }
    }
}

impl Drop for InboundSlot {
    fn drop(&mut self) {
        self.descriptors.inbound.borrow_mut().remove(&self.number);
        self.descriptors.inbound_closed.notify_waiters();
    }
}

/// A request, from its head to the end of its reply.
pub struct ActiveRequest {
    descriptors: Rc<Descriptors>,
    inbound: Rc<Inbound>,
    call_permit: RefCell<Option<OwnedSemaphorePermit>>,
}

impl ActiveRequest {
    /// From now on its connection is not closed to make room.
    pub fn protect(&self) {
        self.inbound.is_trusted.set(true);
        self.inbound.activity.set(Activity::Busy);
    }

    /// Waits for the descriptors of a call that is no order, and keeps them to the reply's end.
    pub async fn take_call_permit(&self) -> Result<()> {
        if self.call_permit.borrow().is_none() {
            let permit = self.descriptors.call_permits.clone().acquire_owned().await;
            self.call_permit.replace(Some(permit.map_err(|_| stopping())?));
        }
        Ok(())
    }

    /// The outcome of `wait`, unless the connection must make room first.
    pub async fn unless_shed<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        self.inbound.activity.set(Activity::Waiting { since: Instant::now() });
        let outcome = tokio::select! {
            biased;
            outcome = wait => outcome,
            () = self.inbound.close.notified() => {
                let cause = "a call was not sent: more are waiting than `run` has file descriptors for";
                Err(Error::new(ErrorCode::Busy, cause).remedy("send fewer at once, or raise `ulimit -Hn`").retry_after(1))
            }
        };
        self.inbound.activity.set(Activity::Busy);
        outcome
    }

    pub fn was_shed(&self) -> bool {
        self.inbound.is_closing.get()
    }
}

impl Drop for ActiveRequest {
    fn drop(&mut self) {
        self.inbound.is_closing.set(false);
        self.inbound.activity.set(Activity::Idle { since: Instant::now() });
    }
}
