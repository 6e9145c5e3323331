//! Who is connected, and who must leave when there is no room for another.
//!
//! Turning the newcomer away would let idle connections lock everyone out. So the client that has
//! been quiet for longest goes, and its library connects again when it next has something to ask.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::AbortHandle;
use tracing::debug;

/// What a client is doing, from the first to be evicted to the last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Quiet,
    /// Just accepted, or waiting for its reply.
    Asking,
    /// Lending keys, without which nothing can be issued.
    Holding,
}

#[derive(Default)]
pub struct Clients {
    connected: RefCell<HashMap<u64, Rc<Client>>>,
    /// Counts events, to order them without reading a clock.
    tick: Cell<u64>,
}

struct Client {
    latest: Cell<(Activity, u64)>,
    evicted: Cell<bool>,
    task: OnceCell<AbortHandle>,
}

/// One client's place, given up when dropped.
pub struct Seat {
    number: u64,
    client: Rc<Client>,
    clients: Rc<Clients>,
}

impl Clients {
    fn next_tick(&self) -> u64 {
        self.tick.replace(self.tick.get() + 1)
    }

    pub fn count(&self) -> usize {
        self.connected.borrow().len()
    }

    pub fn spawn<F: Future<Output = ()> + 'static>(self: &Rc<Self>, serve: impl FnOnce(Seat) -> F) {
        let number = self.next_tick();
        let latest = Cell::new((Activity::Asking, number));
        let client = Rc::new(Client { latest, evicted: Cell::new(false), task: OnceCell::new() });
        self.connected.borrow_mut().insert(number, client.clone());
        let seat = Seat { number, client: client.clone(), clients: self.clone() };
        let _ = client.task.set(tokio::task::spawn_local(serve(seat)).abort_handle());
    }

    /// Evicts one client if `limit` are connected, and returns whether it did.
    pub fn make_room(&self, limit: usize) -> bool {
        let mut connected = self.connected.borrow_mut();
        if connected.len() < limit {
            return false;
        }
        // Strictly by activity, a full house of waiters would evict each caller before it had asked.
        let stale_before = self.tick.get().saturating_sub(limit as u64 / 2);
        let rank = |client: &Client| {
            let (activity, tick) = client.latest.get();
            (activity == Activity::Holding, tick >= stale_before, activity, tick)
        };
        let quietest =
            connected.iter().min_by_key(|(_, client)| rank(client)).map(|(&number, _)| number);
        let Some(client) = quietest.and_then(|number| connected.remove(&number)) else {
            return false;
        };
        debug!("evicting a client, to stay under the descriptor limit");
        client.evicted.set(true);
        client.task.get().inspect(|task| task.abort());
        true
    }

    /// Gives callers whose flights have just landed a moment to be answered.
    pub async fn finish_replies(&self) {
        let asking = |client: &Rc<Client>| client.latest.get().0 == Activity::Asking;
        for _ in 0..100 {
            if !self.connected.borrow().values().any(asking) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

impl Seat {
    pub fn note(&self, activity: Activity) {
        self.client.latest.set((activity, self.clients.next_tick()));
    }

    pub fn is_evicted(&self) -> bool {
        self.client.evicted.get()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.clients.connected.borrow_mut().remove(&self.number);
    }
}
