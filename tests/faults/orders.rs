//! The record of every numbered order: what its program was told, and what its broker saw.

use std::time::{Duration, Instant};

use bearerd::clock::Millis;
use bearerd::sandbox::Sandbox;

/// The records of the one account at a broker.
pub struct OrderBook {
    pub name: &'static str,
    /// The broker's clock, which has the true time.
    pub clock: Sandbox,
    pub orders_per_second: usize,
    /// It takes one request for a token a minute.
    pub issues_once_a_minute: bool,
    /// It runs orders, and closes the connection.
    pub drops_replies: bool,
    pub drops_next_reply: bool,
    /// How long a busy machine has held the fake up in all. It takes one request at a time.
    pub held_up: Duration,
    /// An order's number is its place here.
    pub orders: Vec<Order>,
    pub token_requests: Vec<TokenRequest>,
    /// The token of each order that ran.
    pub proven_tokens: Vec<String>,
}

pub struct TokenRequest {
    pub at: Instant,
    pub true_time: Millis,
    pub granted: bool,
}

pub struct Order {
    pub trader: usize,
    /// Of the trader's program.
    pub pid: u32,
    /// An earlier order went over its connection.
    pub on_kept_connection: bool,
    /// It reached the gateway between these two.
    pub placed: Instant,
    pub written: Instant,
    /// When it was placed.
    pub true_time: Millis,
    pub daemon_time: Millis,
    pub broker_held_up: Duration,
    pub arrivals: Vec<Arrival>,
    pub outcome: Option<Outcome>,
}

/// An order, as it reached the broker.
pub struct Arrival {
    pub at: Instant,
    pub broker_held_up: Duration,
    pub verdict: Verdict,
    pub reply_dropped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Ran,
    DeadToken,
    TooFast,
}

pub struct Outcome {
    pub at: Instant,
    pub daemon_time: Millis,
    pub answer: Answer,
    /// The reply as it came, for a report.
    pub text: String,
    /// An earlier order had run with a token that the broker still takes.
    pub had_live_token: bool,
}

/// What the program was told.
pub enum Answer {
    /// The broker's own reply to this very order.
    FromBroker,
    /// The gateway's imitation of "too fast".
    OverBudget,
    /// The refusal of a read-only run.
    Blocked,
    /// A 503 that names its cause.
    Unsent,
    /// A 502.
    MayHaveRun,
    /// The connection to the gateway broke.
    Nothing,
    /// Anything else, such as another order's reply.
    Unexpected,
}

impl Order {
    pub fn runs(&self) -> usize {
        self.arrivals.iter().filter(|arrival| arrival.verdict == Verdict::Ran).count()
    }
}
