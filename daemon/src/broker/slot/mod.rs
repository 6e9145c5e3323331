//! One token, and the one task that gets it.
//!
//! Callers only ask for a flight and wait for it to land. The slot's own task flies it, so a caller
//! that leaves cancels nothing. Whatever changes the token takes the slot's turn, so a late result
//! cannot undo a newer one.

mod callers;
mod flights;
mod status;

use std::cell::RefCell;
use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Grant, Result};
use tokio::sync::{Mutex, Notify};

use super::lease::Lease;
use super::policy::Policy;
use crate::clock::{self, MINUTE, Millis, Moment};

/// Timers stop while a laptop sleeps, so the clock is read again this often.
const LONGEST_NAP: Millis = MINUTE;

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
    /// See [`Token::call_headers`](bearerd_proto::Token::call_headers).
    fn call_headers(&self) -> Option<Vec<String>> {
        None
    }
    /// Fails if there is nothing to ask the issuer with.
    fn check(&self, now: Moment) -> Result<()>;
    /// `refused` is the last token, if it was reported dead before its end.
    async fn issue(&self, refused: Option<&str>) -> Result<Grant>;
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
        self.flush().await;
    }

    /// Stores what has changed, once any other save is done.
    pub async fn flush(&self) {
        let _turn = self.turn.lock().await;
        if self.state.borrow().changed || self.state.borrow().save_error.is_some() {
            self.save_current().await;
        }
    }
}

/// What a failed save means for the user.
pub fn in_memory_only(cause: &Error) -> Error {
    Error::new(
        ErrorCode::StoreUnwritable,
        format!("{cause}. Tokens are served from memory, and saving is retried"),
    )
}
