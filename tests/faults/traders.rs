//! The programs that place numbered orders, each behind a `bearerd run` of its own.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use bearerd_proto::{Error, Result};
use fastrand::Rng;
use serde_json::{Value, json};

use super::brokers::is_too_fast;
use super::leaks;
use super::order_oracle::{ORDER_TIME, TRANSIT};
use super::orders::{Answer, Order, Outcome};
use super::runs::{self, JSON, Wrapped};
use super::world::World;
use crate::issuers::program::Connection;
use crate::support::wait_until;

/// Keeps two traders inside the lowest limit.
pub const REST_MS: Range<u64> = 450..600;

pub struct Trader<'a>(Wrapped<'a>);

/// An order whose answer has not been read.
struct Placed {
    number: usize,
    proven_token: Option<String>,
}

impl<'a> Trader<'a> {
    pub fn new(world: &'a World, number: usize) -> Self {
        Self(Wrapped::new(world, number))
    }

    /// Places one order, and succeeds if it ran or was blocked. Half the connections are `kept`.
    pub fn trade(&mut self, kept: &mut Option<Connection>, rng: &mut Rng) -> Result<()> {
        let old = kept.take().filter(|_| self.0.is_running());
        let is_kept = old.is_some();
        let mut connection = old.map_or_else(|| self.0.ready(), Ok)?;
        let placed = self.place(&mut connection, is_kept);
        self.settle(&mut connection, placed)?;
        *kept = rng.bool().then_some(connection);
        Ok(())
    }

    /// Freezes its gateway past the time of an order that lies unread, and sometimes of a burst that
    /// waits for turns. A fresh order is pipelined behind the old one just before the thaw.
    pub fn trade_through_a_freeze(&mut self, rng: &mut Rng) -> Result<()> {
        sleep(Duration::from_millis(rng.u64(..1500)));
        let mut connection = self.0.ready()?;
        let limit = self.0.brokerage().api.orders_per_second.min(20);
        let burst = if rng.bool() { rng.usize(limit..4 * limit) } else { 0 };
        let others: Result<Vec<_>> = (0..burst).map(|_| self.0.ready()).collect();
        let (trader, others) = (&*self, others?);
        thread::scope(|scope| {
            for mut other in others {
                let placed = trader.place(&mut other, false);
                scope.spawn(move || trader.settle(&mut other, placed));
            }
            sleep(Duration::from_millis(500));
            let pair = runs::with_frozen(trader.0.world, trader.0.number, || {
                let old = trader.place(&mut connection, false);
                let thaw = Instant::now() + ORDER_TIME + TRANSIT * 5 / 4;
                wait_until("the thaw", || {
                    Instant::now() > thaw || trader.0.world.calm.load(SeqCst)
                });
                [old, trader.place(&mut connection, true)]
            });
            pair.into_iter().for_each(|placed| _ = trader.settle(&mut connection, placed));
        });
        Ok(())
    }

    fn place(&self, connection: &mut Connection, on_kept_connection: bool) -> Placed {
        let (api, token) = (&self.0.brokerage().api, self.0.token.as_deref().unwrap());
        let mut ledger = self.0.world.ledger();
        let daemon_time = ledger.daemon_clock.now();
        let (book, now) = (&mut ledger.order_books[self.0.role.broker], Instant::now());
        let proven_token = book.proven_tokens.last().cloned();
        let placed = Placed { number: book.orders.len(), proven_token };
        let headers = format!("{JSON}authorization: Bearer {token}\r\n{}", api.order_headers);
        // A failure shows when the answer is read.
        let body = json!({ "number": placed.number }).to_string();
        let _ = connection.post(api.order_path, &headers, &body);
        book.orders.push(Order {
            trader: self.0.number,
            pid: self.0.pid,
            on_kept_connection,
            placed: now,
            written: Instant::now(),
            true_time: book.clock.now(),
            daemon_time,
            broker_held_up: book.held_up,
            arrivals: Vec::new(),
            outcome: None,
        });
        placed
    }

    /// Reads the order's answer, and succeeds if it ran or was blocked.
    fn settle(&self, connection: &mut Connection, placed: Placed) -> Result<()> {
        let (answer, text) = match connection.reply() {
            Ok((status, body)) => {
                (read_answer(placed.number, status, &body), format!("{status} {body}"))
            }
            Err(error) => (Answer::Nothing, error.to_string()),
        };
        leaks::check_reply(self.0.world, &text);
        let had_live_token = placed.proven_token.is_some_and(|it| self.0.brokerage().accepts(&it));
        let mut ledger = self.0.world.ledger();
        let daemon_time = ledger.daemon_clock.now();
        let order = &mut ledger.order_books[self.0.role.broker].orders[placed.number];
        let is_done = order.runs() > 0 || matches!(answer, Answer::Blocked);
        order.outcome = Some(Outcome {
            at: Instant::now(),
            daemon_time,
            answer,
            text: text.clone(),
            had_live_token,
        });
        is_done.then_some(()).ok_or_else(|| Error::setup(text))
    }
}

fn read_answer(number: usize, status: u16, body: &str) -> Answer {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    match (status, json["number"].as_u64(), json["error_description"].as_str()) {
        (_, Some(echo), _) if echo == number as u64 => Answer::FromBroker,
        (_, None, _) if body.contains("Blocked by bearerd") => Answer::Blocked,
        (503, None, Some(_)) => Answer::Unsent,
        (502, None, _) => Answer::MayHaveRun,
        (_, None, _) if is_too_fast(status, body) => Answer::OverBudget,
        _ => Answer::Unexpected,
    }
}
