//! Turns within a rate limit: at most so many calls in any one second, with a margin.
//!
//! A turn is granted when it is due and never reserved, so a caller that gives up costs nobody
//! anything. Orders go before other calls, and each kind goes in the order in which it came.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode, Result};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};

use crate::issuer::Lane;

/// Calls do not reach the issuer as evenly as they leave, so pacing exactly at the limit trips it.
const SECOND_WITH_MARGIN: Duration = Duration::from_millis(1120);
/// The part of the margin that an order may use rather than be refused. Without it, on a lane of
/// one call a second, an order that follows a quote would never have its turn in time.
const SPARE_MARGIN: Duration = Duration::from_millis(100);
/// An order that is late is worse than one that is refused.
const ORDER_PATIENCE: Duration = Duration::from_secs(1);
const CALL_PATIENCE: Duration = Duration::from_secs(10);
pub const MAX_CALL_NAME_BYTES: usize = 256;
/// Past this many lanes, those at rest are dropped.
const MANY_LANES: usize = 512;

/// The longest that a call on `lane` waits for its turn.
pub fn patience(lane: &Lane) -> Duration {
    if lane.is_order { ORDER_PATIENCE } else { CALL_PATIENCE }
}

/// As much of a call's name as the daemon takes.
pub fn shortened(mut call: String) -> String {
    let end = (0..=MAX_CALL_NAME_BYTES).rfind(|&end| call.is_char_boundary(end));
    call.truncate(end.unwrap_or(0));
    call
}

/// So many calls in so long, if `lane` has a limit.
fn allowance(lane: &Lane) -> Option<(usize, Duration)> {
    let per_second = lane.per_second?;
    let calls = per_second.floor().max(1.0);
    Some((calls as usize, SECOND_WITH_MARGIN.mul_f64(calls / per_second)))
}

/// The budgets of one key.
#[derive(Default)]
pub struct Pacer(RefCell<HashMap<String, Rc<Queue>>>);

/// Sorts orders first, and then by arrival.
type Ticket = (bool, u64);

#[derive(Default)]
struct Queue {
    /// When each recent turn stops counting, oldest first.
    spent: RefCell<VecDeque<Instant>>,
    waiting: RefCell<BTreeMap<Ticket, Rc<Notify>>>,
    arrivals: Cell<u64>,
}

impl Pacer {
    /// Waits for a turn on `lane`, for `limit` at most. Returns whether it had to wait.
    pub async fn turn(&self, lane: &Lane, limit: Duration) -> Result<bool> {
        let Some((calls, window)) = allowance(lane) else { return Ok(false) };
        let queue = self.queue(&lane.name);
        if queue.waiting.borrow().is_empty() && queue.take(calls, window, Duration::ZERO).is_ok() {
            return Ok(false);
        }
        if timeout(limit, queue.wait(calls, window, lane.is_order)).await.is_ok()
            || (lane.is_order && queue.take(calls, window, SPARE_MARGIN).is_ok())
        {
            return Ok(true);
        }
        let message = "the key's call budget is used up, so the call was not sent; try again";
        Err(Error::new(ErrorCode::RateLimited, message).retry_after(1))
    }

    /// Counts a turn that another pacer granted.
    pub fn note(&self, lane: &Lane) {
        let Some((calls, window)) = allowance(lane) else { return };
        let queue = self.queue(&lane.name);
        while queue.take(calls, window, Duration::ZERO).is_err() {
            queue.spent.borrow_mut().pop_front();
        }
    }

    fn queue(&self, name: &str) -> Rc<Queue> {
        let mut queues = self.0.borrow_mut();
        if let Some(queue) = queues.get(name) {
            return queue.clone();
        }
        if queues.len() >= MANY_LANES {
            let now = Instant::now();
            queues.retain(|_, queue| {
                Rc::strong_count(queue) > 1
                    || queue.spent.borrow().back().is_some_and(|&end| end > now)
            });
        }
        queues.entry(name.into()).or_default().clone()
    }
}

impl Queue {
    /// Takes a turn that is free within `early`, or says when one will be free.
    fn take(&self, calls: usize, window: Duration, early: Duration) -> Result<(), Instant> {
        let (now, mut spent) = (Instant::now(), self.spent.borrow_mut());
        while spent.front().is_some_and(|&end| end <= now) {
            spent.pop_front();
        }
        let in_the_way = spent.len().checked_sub(calls).map(|index| spent[index]);
        if let Some(free) = in_the_way.filter(|&free| free > now + early) {
            return Err(free);
        }
        spent.push_back(now + window);
        Ok(())
    }

    async fn wait(&self, calls: usize, window: Duration, is_order: bool) {
        let ticket = (!is_order, self.arrivals.replace(self.arrivals.get() + 1));
        let called = self.waiting.borrow_mut().entry(ticket).or_default().clone();
        let _place = Place { queue: self, ticket };
        loop {
            if self.waiting.borrow().keys().next() != Some(&ticket) {
                called.notified().await;
            } else if let Err(free) = self.take(calls, window, Duration::ZERO) {
                sleep_until(free).await;
            } else {
                return;
            }
        }
    }
}

/// Given up when the caller has its turn, or has gone.
struct Place<'a> {
    queue: &'a Queue,
    ticket: Ticket,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut waiting = self.queue.waiting.borrow_mut();
        waiting.remove(&self.ticket);
        waiting.values().next().inspect(|next| next.notify_one());
    }
}
