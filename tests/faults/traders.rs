//! The programs that place numbered orders, each behind a `bearerd run` of its own.

use std::fs;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use bearerd_proto::{Error, Result};
use fastrand::Rng;
use serde_json::{Value, json};

use super::brokers::{APIS, Brokerage, is_too_fast, token_in};
use super::leaks;
use super::ledger::Kind;
use super::order_oracle::{ORDER_TIME, TRANSIT};
use super::orders::{Answer, Order, Outcome};
use super::world::{World, lock};
use crate::issuers::program::{Connection, Program};
use crate::support::{Signal, signal, wait_until};

/// Two at each broker trade all the time.
pub const STEADY: usize = 2 * APIS.len();
/// A third is frozen for longer than an order may wait, again and again.
pub const TRADERS: usize = STEADY + APIS.len();
/// Keeps two traders inside the lowest limit.
pub const REST_MS: Range<u64> = 450..600;
const JSON: &str = "content-type: application/json\r\n";

pub struct Trader<'a> {
    world: &'a World,
    number: usize,
    broker: usize,
    /// The first that its gateway gave it, which it keeps as a careless program does.
    token: Option<String>,
}

/// An order whose answer has not been read.
struct Placed {
    number: usize,
    proven_token: Option<String>,
}

impl<'a> Trader<'a> {
    pub fn new(world: &'a World, number: usize) -> Self {
        Self { world, number, broker: number % APIS.len(), token: None }
    }

    /// Places one order, and succeeds if it ran.
    pub fn trade(&mut self) -> Result<()> {
        let mut connection = self.ready()?;
        let placed = self.place(&mut connection);
        self.settle(&mut connection, placed)
    }

    /// Freezes its gateway past the time of an order that lies unread, and sometimes of a burst that
    /// waits for turns. A fresh order is pipelined behind the old one just before the thaw.
    pub fn trade_through_a_freeze(&mut self, rng: &mut Rng) -> Result<()> {
        sleep(Duration::from_millis(rng.u64(..1500)));
        let mut connection = self.ready()?;
        let limit = self.brokerage().api.orders_per_second.min(20);
        let burst = if rng.bool() { rng.usize(limit..4 * limit) } else { 0 };
        let others: Result<Vec<_>> = (0..burst).map(|_| self.ready()).collect();
        let (trader, others) = (&*self, others?);
        thread::scope(|scope| {
            for mut other in others {
                let placed = trader.place(&mut other);
                scope.spawn(move || trader.settle(&mut other, placed));
            }
            sleep(Duration::from_millis(500));
            let pair = with_run_frozen(trader.world, trader.number, || {
                let old = trader.place(&mut connection);
                let thaw = Instant::now() + ORDER_TIME + TRANSIT * 5 / 4;
                wait_until("the thaw", || Instant::now() > thaw || trader.world.calm.load(SeqCst));
                [old, trader.place(&mut connection)]
            });
            pair.into_iter().for_each(|placed| _ = trader.settle(&mut connection, placed));
        });
        Ok(())
    }

    fn brokerage(&self) -> &'a Brokerage {
        &self.world.brokerages[self.broker]
    }

    /// A connection to a gateway that runs, and that has given this trader a token.
    fn ready(&mut self) -> Result<Connection> {
        let Brokerage { api, variables, .. } = self.brokerage();
        let [(key, _), (secret, _), ..] = variables;
        let running = lock(&self.world.programs[self.number]).is_some();
        if !running {
            let started = Program::start(self.world.command_with(variables));
            *lock(&self.world.programs[self.number]) = Some(started.map_err(Error::setup)?);
            self.token = None;
        }
        let program = lock(&self.world.programs[self.number]);
        let running = program.as_ref().ok_or_else(|| Error::setup("its run was killed"))?;
        let [key, secret] = [key, secret].map(|name| &running.variables[name]);
        let request = api.token_request.replace("SECRET", secret).replacen("KEY", key, 1);
        let mut connection = running.connect().map_err(|error| Error::setup(error.to_string()))?;
        drop(program);
        if self.token.is_none() {
            let form = "content-type: application/x-www-form-urlencoded\r\n";
            let kind = if request.starts_with('{') { JSON } else { form };
            let reply =
                connection.post(api.token_path, kind, &request).and_then(|()| connection.reply());
            let (_, body) = reply.map_err(|error| Error::setup(error.to_string()))?;
            self.token = Some(token_in(body.as_bytes()).ok_or_else(|| Error::setup(body))?);
        }
        Ok(connection)
    }

    fn place(&self, connection: &mut Connection) -> Placed {
        let (api, token) = (&self.brokerage().api, self.token.as_deref().unwrap());
        let mut ledger = self.world.ledger();
        let daemon_time = ledger.daemon_clock.now();
        let (book, now) = (&mut ledger.order_books[self.broker], Instant::now());
        let placed = Placed { number: book.orders.len(), proven_token: book.proven_token.clone() };
        let headers = format!("{JSON}authorization: Bearer {token}\r\n{}", api.order_headers);
        // A failure shows when the answer is read.
        let body = json!({ "number": placed.number }).to_string();
        let _ = connection.post(api.order_path, &headers, &body);
        book.orders.push(Order {
            trader: self.number,
            placed: now,
            written: Instant::now(),
            true_time: book.clock.now(),
            daemon_time,
            arrivals: Vec::new(),
            outcome: None,
        });
        placed
    }

    /// Reads the order's answer, and succeeds if it ran.
    fn settle(&self, connection: &mut Connection, placed: Placed) -> Result<()> {
        let (answer, text) = match connection.reply() {
            Ok((status, body)) => {
                (read_answer(placed.number, status, &body), format!("{status} {body}"))
            }
            Err(error) => (Answer::Nothing, error.to_string()),
        };
        leaks::check_reply(self.world, &text);
        let had_live_token = placed.proven_token.is_some_and(|it| self.brokerage().accepts(&it));
        let mut ledger = self.world.ledger();
        let daemon_time = ledger.daemon_clock.now();
        let order = &mut ledger.order_books[self.broker].orders[placed.number];
        order.outcome = Some(Outcome {
            at: Instant::now(),
            daemon_time,
            answer,
            text: text.clone(),
            had_live_token,
        });
        (order.runs() > 0).then_some(()).ok_or_else(|| Error::setup(text))
    }
}

fn read_answer(number: usize, status: u16, body: &str) -> Answer {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    match (status, json["number"].as_u64(), json["error_description"].as_str()) {
        (_, Some(echo), _) if echo == number as u64 => Answer::FromBroker,
        (503, None, Some(_)) => Answer::Unsent,
        (502, None, _) => Answer::MayHaveRun,
        (_, None, _) if is_too_fast(status, body) => Answer::OverBudget,
        _ => Answer::Unexpected,
    }
}

/// Does `work` while the `run` of `trader`, if it has one, is stopped.
pub fn with_run_frozen<T>(world: &World, trader: usize, work: impl FnOnce() -> T) -> T {
    // Held throughout, so that the pid stays that of our child.
    let program = lock(&world.programs[trader]);
    let Some(pid) = program.as_ref().map(|program| program.run.pid()) else { return work() };
    let is_busy = || fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") R ");
    world.ledger().begin(Kind::RunFreeze(trader));
    // No program can guard against a freeze between its last look at the clock and its write.
    wait_until("run to be idle", || !is_busy());
    signal(pid, Signal::STOP);
    let outcome = work();
    signal(pid, Signal::CONT);
    world.ledger().end(Kind::RunFreeze(trader));
    world.ledger().count("freezes of a run");
    outcome
}

/// Ends the `run` of `trader` as `kill -9` does, if it has one.
pub fn kill_run(world: &World, trader: usize) {
    let mut program = lock(&world.programs[trader]);
    let Some(Program { run, .. }) = program.take() else { return };
    world.ledger().begin(Kind::RunKill(trader));
    leaks::check_reply(world, &run.kill().stderr);
    world.ledger().end(Kind::RunKill(trader));
    world.ledger().count("kills of a run");
}
