//! Turns within a key's rate limits: that of the call's lane, and that of the whole key.
//!
//! An order is told its time at once and has it reserved, so it can be refused at once, and goes
//! before other calls. Those queue, and take a turn only when it is due.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::Result;
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::history::{Among, History, Rate, Spacing};
use super::journal::Journal;
use crate::issuer::Lane;
use crate::issuer::lane::{MANY_LANES, over_budget, unsent};

/// An order whose turn is further off is refused.
const LONGEST_ORDER_WAIT: Duration = Duration::from_secs(2);
/// Timers that are due in the same millisecond fire in any order.
const TIMER_STEP: Duration = Duration::from_millis(1);

/// Grants the turns of every account.
pub struct Pacer {
    journal: Journal,
    /// By [`Journal::key`].
    counters: RefCell<HashMap<u64, Rc<Counter>>>,
    /// An order has given up its reserved turn.
    released: Notify,
}

/// What counts against one limit, and who waits for it.
struct Counter {
    journal_key: u64,
    history: RefCell<History>,
    /// Calls other than orders wait for this in the order in which they came.
    queue: Mutex<()>,
}

/// The limits that hold for one call: its lane's, and then the key's.
type Limits = [(Rc<Counter>, Rate)];

impl Pacer {
    /// One that counts the turns that earlier daemons have left in the file `journal`.
    pub fn open(journal: &Path) -> Self {
        Self {
            journal: Journal::open(journal),
            counters: RefCell::default(),
            released: Notify::new(),
        }
    }

    /// Waits for a turn on the account's `lane`, for `time_left` at most. Returns whether it had to
    /// wait.
    pub async fn turn(&self, account: &str, lane: &Lane, time_left: Duration) -> Result<bool> {
        let rates = [(Some(&*lane.name), lane.per_second), (None, lane.key_per_second)];
        let limit = |(name, per_second): (_, Option<f64>)| {
            per_second.map(|rate| (self.counter(Journal::key(account, name)), Rate::new(rate)))
        };
        let limits: Vec<_> = rates.into_iter().filter_map(limit).collect();
        let asked = Instant::now();
        let waited = if lane.is_order {
            self.wait_as_order(&limits, asked, time_left).await?
        } else {
            timeout(time_left, self.wait_in_queue(&limits)).await.map_err(|_| over_budget())?
        };
        // A busy disk can hold up the write, so the turn counts from after it.
        limits.iter().for_each(|(counter, _)| self.journal.record(counter.journal_key));
        let now = Instant::now();
        for (counter, rate) in &limits {
            counter.history.borrow_mut().grant(now, now - asked, *rate);
        }
        Ok(waited)
    }

    /// Reserves the first time that fits and waits for it, unless that is too far off.
    async fn wait_as_order(
        &self,
        limits: &Limits,
        asked: Instant,
        time_left: Duration,
    ) -> Result<bool> {
        let spacing_for = |(counter, rate): &(Rc<Counter>, Rate)| {
            counter.history.borrow().spacing_for_order(asked, *rate)
        };
        let spacing = limits.iter().map(spacing_for).max().unwrap_or(Spacing::Published);
        // An order never overtakes another of its lane.
        let ahead = limits.first().and_then(|(lane, _)| lane.history.borrow().last_reserved());
        let from = ahead.map_or(asked, |ahead| asked.max(ahead + TIMER_STEP));
        let mut due = free_in_all(limits, from, spacing, Among::AllTurns);
        if due == asked {
            return Ok(false);
        } else if due - asked > LONGEST_ORDER_WAIT {
            return Err(over_budget());
        } else if due - asked > time_left {
            return Err(unsent("too little of the order's time was left to wait for its turn"));
        }
        let _reservation = Reservation::new(self, limits, due);
        loop {
            sleep_until(due).await;
            // After a stall of this process, several reservations are due together.
            let now = Instant::now();
            due = free_in_all(limits, now, spacing, Among::GrantedTurns);
            if due == now {
                return Ok(true);
            }
        }
    }

    /// A call joins the key's queue only once its lane has room, so a full lane holds up no other.
    async fn wait_in_queue(&self, limits: &Limits) -> bool {
        let (mut places, mut waited) = (Vec::new(), false);
        if let Some(end) = self.journal.unknown_until().filter(|_| !limits.is_empty()) {
            sleep_until(end).await;
            waited = true;
        }
        for (index, (counter, _)) in limits.iter().enumerate() {
            waited |= counter.queue.try_lock().is_err();
            places.push(counter.queue.lock().await);
            loop {
                let now = Instant::now();
                let due = free_in_all(&limits[..=index], now, Spacing::WithMargin, Among::AllTurns);
                if due == now {
                    break;
                }
                let _ = timeout_at(due, self.released.notified()).await;
                waited = true;
            }
        }
        waited
    }

    fn counter(&self, journal_key: u64) -> Rc<Counter> {
        let mut counters = self.counters.borrow_mut();
        if counters.len() >= MANY_LANES && !counters.contains_key(&journal_key) {
            let now = Instant::now();
            counters.retain(|_, counter| {
                Rc::strong_count(counter) > 1 || !counter.history.borrow().is_at_rest(now)
            });
        }
        let new = || {
            let history = RefCell::new(History::of(self.journal.take_inherited(journal_key)));
            Rc::new(Counter { journal_key, history, queue: Mutex::default() })
        };
        counters.entry(journal_key).or_insert_with(new).clone()
    }
}

/// The first time from `from` on at which a turn fits under every limit.
fn free_in_all(limits: &Limits, mut from: Instant, spacing: Spacing, among: Among) -> Instant {
    loop {
        let each = limits
            .iter()
            .map(|(counter, rate)| counter.history.borrow().free_at(from, *rate, spacing, among));
        match each.max() {
            Some(later) if later > from => from = later,
            _ => return from,
        }
    }
}

/// Keeps an order's turn from other calls until the order takes it, or its caller has gone.
struct Reservation<'a> {
    pacer: &'a Pacer,
    limits: &'a Limits,
    due: Instant,
}

impl<'a> Reservation<'a> {
    fn new(pacer: &'a Pacer, limits: &'a Limits, due: Instant) -> Self {
        limits.iter().for_each(|(counter, _)| counter.history.borrow_mut().reserve(due));
        Self { pacer, limits, due }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.limits.iter().for_each(|(counter, _)| counter.history.borrow_mut().release(self.due));
        self.pacer.released.notify_waiters();
    }
}
