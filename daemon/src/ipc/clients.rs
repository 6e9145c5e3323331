//! Who is connected, and who is evicted when there is no room for another.
//!
//! Turning the newcomer away would let idle connections lock everyone out. So the client that has
//! been quiet for longest goes, and its library connects again when it next has something to ask.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::AbortHandle;
use tracing::debug;

/// What all clients' unfinished lines may take together.
const MAX_BUFFERED_BYTES: usize = 64 << 20;
/// A buffer up to this size is part of what any connection costs.
const UNCOUNTED_BYTES: usize = 4096;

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
    buffered_bytes: Cell<usize>,
}

struct Client {
    latest: Cell<(Activity, u64)>,
    evicted: Cell<bool>,
    buffered_bytes: Cell<usize>,
    task: OnceCell<AbortHandle>,
}

/// One client's entry in [`Clients`], removed when dropped.
pub struct ClientEntry {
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

    pub fn spawn<F: Future<Output = ()> + 'static>(
        self: &Rc<Self>,
        serve: impl FnOnce(ClientEntry) -> F,
    ) {
        let number = self.next_tick();
        let latest = Cell::new((Activity::Asking, number));
        let client = Rc::new(Client {
            latest,
            evicted: Cell::new(false),
            buffered_bytes: Cell::new(0),
            task: OnceCell::new(),
        });
        self.connected.borrow_mut().insert(number, client.clone());
        let entry = ClientEntry { number, client: client.clone(), clients: self.clone() };
        let _ = client.task.set(tokio::task::spawn_local(serve(entry)).abort_handle());
    }

    /// Evicts one client if `limit` are connected, and returns whether it did.
    pub fn make_room(&self, limit: usize) -> bool {
        let mut connected = self.connected.borrow_mut();
        if connected.len() < limit {
            return false;
        }
        // Strictly by activity, a limit filled with waiting clients would evict each caller before
        // it had asked.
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
        self.evict(&client);
        true
    }

    fn evict(&self, client: &Client) {
        self.count_buffer(client, 0);
        client.evicted.set(true);
        client.task.get().inspect(|task| task.abort());
    }

    fn count_buffer(&self, client: &Client, bytes: usize) {
        let before = client.buffered_bytes.replace(bytes);
        self.buffered_bytes.update(|all| all - before + bytes);
    }

    /// Evicts those who have sat longest on a long line, until the rest fit.
    fn free_memory(&self) {
        let mut connected = self.connected.borrow_mut();
        while self.buffered_bytes.get() > MAX_BUFFERED_BYTES {
            let large = connected.iter().filter(|(_, client)| client.buffered_bytes.get() > 0);
            let quietest =
                large.min_by_key(|(_, client)| client.latest.get()).map(|(&number, _)| number);
            let Some(client) = quietest.and_then(|number| connected.remove(&number)) else {
                return;
            };
            debug!("evicting a client, to bound the memory of unfinished lines");
            self.evict(&client);
        }
    }

    /// Gives callers whose issuance has just ended a moment to be answered.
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

impl ClientEntry {
    pub fn note(&self, activity: Activity) {
        self.client.latest.set((activity, self.clients.next_tick()));
    }

    /// The client's read buffer now takes `bytes`.
    pub fn note_buffer(&self, bytes: usize) {
        let bytes = if bytes > UNCOUNTED_BYTES && !self.is_evicted() { bytes } else { 0 };
        self.clients.count_buffer(&self.client, bytes);
        if bytes > 0 {
            self.note(Activity::Quiet);
            self.clients.free_memory();
        }
    }

    pub fn is_evicted(&self) -> bool {
        self.client.evicted.get()
    }
}

impl Drop for ClientEntry {
    fn drop(&mut self) {
        self.clients.count_buffer(&self.client, 0);
        self.clients.connected.borrow_mut().remove(&self.number);
    }
}
