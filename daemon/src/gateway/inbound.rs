//! The programs' connections, and their share of the process's file descriptors, which is limited
//! so that no flood of other calls or of idle connections keeps an order from being sent.
//!
//! Half are for these connections, a sixth for orders and a sixth for other calls. A twelfth is
//! for tunnels and websockets, and the rest for spare connections to brokers and the process itself.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode, Result};
use hyper::Request;
use hyper::body::{Body, Incoming};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use super::arrival::Arrivals;
use crate::clock::Moment;
use crate::errors::stopping;

/// A connection that is younger, or was used more recently, probably has a request on its way.
const LEAST_IDLE: Duration = Duration::from_millis(100);
const RECHECK: Duration = Duration::from_millis(10);
const MOST_SPARE_CONNECTIONS: usize = 32;
const MOST_TUNNELS: usize = 4096;

/// Shares out the file descriptors among all the listeners and accounts of a process.
pub struct Descriptors {
    limit: Cell<usize>,
    inbound: RefCell<Vec<Weak<Inbound>>>,
    inbound_closed: Notify,
    /// A permit for each descriptor that orders may use, and the same for other calls.
    for_orders: Arc<Semaphore>,
    for_other_calls: Arc<Semaphore>,
    for_tunnels: Arc<Semaphore>,
}

/// A program's connection. It counts against the descriptors until it is dropped.
pub struct Inbound {
    descriptors: Rc<Descriptors>,
    arrivals: Rc<Arrivals>,
    activity: Cell<Activity>,
    /// Whether a request on it has been admitted.
    is_trusted: Cell<bool>,
    /// Whether it has been asked to close, to make room, since its last request began or ended.
    is_evicted: Cell<bool>,
    eviction: Notify,
}

#[derive(Clone, Copy)]
enum Activity {
    /// Since then it has been between requests, or in one that has not been admitted yet.
    Idle(Instant),
    /// Since then its request has waited. That is no order, so it can be answered with a 503.
    Waiting(Instant),
    /// It is not closed to make room.
    Busy,
}

impl Descriptors {
    /// Calls wait until [`share_out`](Self::share_out).
    pub fn new() -> Rc<Self> {
        let (limit, inbound, inbound_closed) = Default::default();
        let [for_orders, for_other_calls, for_tunnels] =
            [0; 3].map(|none| Arc::new(Semaphore::new(none)));
        Rc::new(Self { limit, inbound, inbound_closed, for_orders, for_other_calls, for_tunnels })
    }

    pub fn share_out(&self, limit: usize) {
        self.limit.set(limit);
        self.for_orders.add_permits((limit / 6).max(2));
        self.for_other_calls.add_permits((limit / 6).max(2));
        self.for_tunnels.add_permits((limit / 12).clamp(1, MOST_TUNNELS));
    }

    /// The descriptor of a tunnel to another host, or of a websocket. Either can last for ever, so
    /// none is waited for.
    pub(super) fn reserve_tunnel(&self) -> Result<OwnedSemaphorePermit> {
        self.for_tunnels.clone().try_acquire_owned().map_err(|_| {
            let most = (self.limit.get() / 12).clamp(1, MOST_TUNNELS);
            let cause =
                format!("{most} websockets and connections to other hosts are open already");
            Error::new(ErrorCode::Busy, cause).remedy("close some, or raise `ulimit -Hn`")
        })
    }

    /// How many connections to its broker an account may keep that no call is waiting to use.
    pub(super) fn most_spare_connections(&self) -> usize {
        (self.limit.get() / 32).clamp(1, MOST_SPARE_CONNECTIONS)
    }

    pub(super) fn register(self: &Rc<Self>, arrivals: Rc<Arrivals>) -> Rc<Inbound> {
        let inbound = Rc::new(Inbound {
            descriptors: self.clone(),
            arrivals,
            activity: Cell::new(Activity::Idle(Instant::now())),
            is_trusted: Cell::new(false),
            is_evicted: Cell::new(false),
            eviction: Notify::new(),
        });
        self.inbound.borrow_mut().push(Rc::downgrade(&inbound));
        inbound
    }

    /// Returns once another connection can be accepted, which may be an order's. This is the only
    /// cause for which an idle connection is closed, since that can cross an order on its way in.
    pub(super) async fn make_room(&self) {
        while self.inbound.borrow().len() >= (self.limit.get() / 2).max(2) {
            if let Some(inbound) = self.most_expendable() {
                inbound.is_evicted.set(true);
                inbound.eviction.notify_waiters();
            }
            let _ = timeout(RECHECK, self.inbound_closed.notified()).await;
        }
    }

    /// Idle connections go first, untrusted before trusted and the oldest first. Then goes the
    /// waiting call that came last, which is the least likely to get a turn.
    fn most_expendable(&self) -> Option<Rc<Inbound>> {
        let (now, all) = (Instant::now(), self.inbound.borrow());
        let rank = |inbound: &Inbound| match inbound.activity.get() {
            Activity::Idle(since) if now - since >= LEAST_IDLE => {
                Some((u8::from(inbound.is_trusted.get()), Duration::MAX - (now - since)))
            }
            Activity::Waiting(since) if now - since >= LEAST_IDLE => Some((2, now - since)),
            _ => None,
        };
        let open = all.iter().filter_map(Weak::upgrade);
        let ranked = open.filter_map(|inbound| Some((rank(&inbound)?, inbound)));
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, inbound)| inbound)
    }
}

impl Inbound {
    /// To be called as soon as hyper hands `request` over, or its arrival cannot be dated.
    pub fn begin(self: &Rc<Self>, request: &Request<Incoming>) -> ActiveRequest {
        self.become_idle();
        let arrived = self.arrivals.of(request.body().size_hint().exact());
        ActiveRequest { arrived, inbound: self.clone(), descriptor: Cell::default() }
    }

    /// Returns when the connection must close to make room, with no request to answer first.
    pub async fn evicted_while_idle(&self) {
        while !(self.is_evicted.get() && matches!(self.activity.get(), Activity::Idle(_))) {
            self.eviction.notified().await;
        }
    }

    /// It is not closed to make room, until its next request begins or ends.
    pub fn protect(&self) {
        self.is_trusted.set(true);
        self.activity.set(Activity::Busy);
    }

    /// From now on its requests come inside TLS.
    pub fn note_encrypted(&self) {
        self.arrivals.is_encrypted.set(true);
    }

    fn become_idle(&self) {
        self.is_evicted.set(false);
        self.activity.set(Activity::Idle(Instant::now()));
    }
}

impl Drop for Inbound {
    fn drop(&mut self) {
        self.descriptors.inbound.borrow_mut().retain(|other| other.strong_count() > 0);
        self.descriptors.inbound_closed.notify_waiters();
    }
}

/// A request, from its head to the end of its reply.
pub struct ActiveRequest {
    /// When it arrived, at the earliest.
    pub arrived: Moment,
    inbound: Rc<Inbound>,
    /// For its connection to the broker.
    descriptor: Cell<Option<OwnedSemaphorePermit>>,
}

impl ActiveRequest {
    /// From now on its connection is not closed to make room.
    pub fn protect(&self) {
        self.inbound.protect();
    }

    /// Waits for the two descriptors of a call. That of its connection to the broker is kept to the
    /// reply's end. The result stands for the other, with which it asks the daemon for its turn.
    pub async fn reserve_descriptors(&self, is_order: bool) -> Result<OwnedSemaphorePermit> {
        let Descriptors { for_orders, for_other_calls, .. } = &*self.inbound.descriptors;
        let share = if is_order { for_orders } else { for_other_calls };
        // Second tries that each kept one while they waited could block each other.
        self.descriptor.take();
        let mut both = share.clone().acquire_many_owned(2).await.map_err(|_| stopping())?;
        self.descriptor.set(both.split(1));
        Ok(both)
    }

    /// The outcome of `wait`, unless the connection must close to make room first.
    pub async fn unless_evicted<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        self.inbound.activity.set(Activity::Waiting(Instant::now()));
        let outcome = tokio::select! {
            biased;
            outcome = wait => outcome,
            () = self.inbound.eviction.notified() => Err(out_of_descriptors()),
        };
        self.inbound.activity.set(Activity::Busy);
        outcome
    }

    pub fn was_evicted(&self) -> bool {
        self.inbound.is_evicted.get()
    }

    /// hyper does not notice this while a pipelined request lies in its buffer.
    pub fn has_program_gone(&self) -> bool {
        self.inbound.arrivals.socket.is_closed_by_peer()
    }
}

impl Drop for ActiveRequest {
    fn drop(&mut self) {
        self.inbound.become_idle();
    }
}

fn out_of_descriptors() -> Error {
    let cause = "a call was not sent: more are waiting than `run` has file descriptors for";
    let remedy = "send fewer at once, or raise `ulimit -Hn`";
    Error::new(ErrorCode::Busy, cause).remedy(remedy).retry_after(1)
}
