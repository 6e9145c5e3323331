//! The call log, judged against what the brokers saw and the programs were told.
//!
//! A row does not hold its order's number. So each needs an order of its own, of the same program,
//! that was open at its time and that its outcome is true of.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use bearerd::clock::Millis;
use bearerd_proto::CallOutcome;

use super::calls::Row;
use super::ledger::{Event, Kind, Ledger};
use super::order_oracle::TRANSIT;
use super::orders::{Answer, Order};
use super::roles::{Job, ROLES};

/// A run whose report has failed tries again within 2 s.
const REPORT_TIME: Duration = Duration::from_secs(2).saturating_add(TRANSIT);

/// What the log may say of one order.
struct Expected<'a> {
    number: usize,
    order: &'a Order,
    times: RangeInclusive<Millis>,
    outcomes: Vec<CallOutcome>,
    needs_a_row: bool,
}

pub fn judge(ledger: &mut Ledger, rows: &[Row]) {
    let mut programs = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for book in &ledger.order_books {
        for (number, order) in book.orders.iter().enumerate() {
            // The log has no pid for a far program.
            let pid = (ROLES[order.trader].job != Job::TradeFar).then_some(order.pid);
            let expected = Expected::of(number, order, &ledger.events);
            programs.entry((book.name, pid)).or_default().0.push(expected);
        }
    }
    rows.iter().for_each(|row| programs.entry((&row.account, row.pid)).or_default().1.push(row));
    let (mut found, mut figures) = (Vec::new(), Vec::new());
    for ((broker, _), (mut orders, rows)) in programs {
        // A matching keeps what it has matched, so those that need a row get one if they can.
        orders.sort_by_key(|it| (!it.needs_a_row, it.order.arrivals.is_empty()));
        let times: Vec<_> = rows.iter().map(|row| row.time()).collect();
        let fitting = |it: &Expected| {
            let fits = |&row: &usize| {
                it.times.contains(&times[row]) && it.outcomes.contains(&rows[row].outcome)
            };
            (0..rows.len()).filter(fits).collect()
        };
        let owners = matching(&orders.iter().map(fitting).collect::<Vec<_>>(), rows.len());
        let mut has_row = vec![false; orders.len()];
        for (row, owner) in rows.iter().zip(owners) {
            match owner {
                Some(owner) => has_row[owner] = true,
                None => found.push(format!("{row:?} at {} is true of no order", row.time())),
            }
            figures.push(match row.outcome {
                CallOutcome::Sent => "rows: sent",
                CallOutcome::Unknown => "rows: unknown",
                CallOutcome::Unsent => "rows: unsent",
                CallOutcome::Blocked => "rows: blocked",
            });
        }
        for (expected, _) in orders.iter().zip(has_row).filter(|(_, has_row)| !has_row) {
            let Expected { number, order, times, outcomes, needs_a_row } = expected;
            let (when, outcome) = (order.placed - ledger.began, order.outcome.as_ref().unwrap());
            match outcome.answer {
                _ if *needs_a_row => found.push(format!(
                    "{when:.3?}: order {number} at {broker} of program {} has no row in {times:?} \
                     of {outcomes:?}: {}",
                    order.pid, outcome.text
                )),
                _ if !order.arrivals.is_empty() => figures.push("no row: run and the daemon died"),
                Answer::Blocked => figures.push("no row: blocked, and run was killed"),
                _ => figures.push("no row: the order never left"),
            }
        }
    }
    figures.into_iter().for_each(|figure| ledger.count(figure));
    ledger.violations.extend(found);
}

impl<'a> Expected<'a> {
    fn of(number: usize, order: &'a Order, events: &[Event]) -> Self {
        let (outcome, job) = (order.outcome.as_ref().unwrap(), ROLES[order.trader].job);
        let saw = |kind, to| events.iter().any(|it| it.overlaps(&[kind], order.placed, to));
        let killed = killed_before_report(order, events);
        let mut outcomes = vec![match order.arrivals.last() {
            _ if job == Job::TradeReadOnly => CallOutcome::Blocked,
            None => CallOutcome::Unsent,
            Some(arrival) if arrival.reply_dropped => CallOutcome::Unknown,
            Some(_) => CallOutcome::Sent,
        }];
        outcomes.extend(killed.filter(|_| job != Job::TradeReadOnly).map(|_| CallOutcome::Unknown));
        let needs_a_row = match outcome.answer {
            Answer::Blocked => killed.is_none(),
            _ if order.arrivals.is_empty() => false,
            _ => !killed.is_some_and(|killed| saw(Kind::DaemonKill, killed + TRANSIT)),
        };
        // The daemon moves a far row's time by any jump that comes while it is on its way.
        let is_dated = job != Job::TradeFar && !saw(Kind::SetBack, outcome.at);
        let times =
            if is_dated { order.daemon_time..=outcome.daemon_time } else { 0..=Millis::MAX };
        Self { number, order, times, outcomes, needs_a_row }
    }
}

/// When the order's `run` was killed, if a daemon may not have had its outcome by then.
fn killed_before_report(order: &Order, events: &[Event]) -> Option<Instant> {
    let answered = order.outcome.as_ref().unwrap().at;
    let is_kill = |it: &&Event| it.kind == Kind::RunKill(order.trader);
    let killed =
        events.iter().filter(is_kill).filter_map(|it| it.to).find(|&it| it >= order.placed)?;
    let delays = [
        Kind::Freeze,
        Kind::BadDisk,
        Kind::ForwarderDown,
        Kind::Lag,
        Kind::RunFreeze(order.trader),
    ];
    // Each of these only puts the report off.
    let mut due = answered + REPORT_TIME;
    for event in events.iter().take_while(|event| event.from < killed) {
        if event.overlaps(&delays, answered, due) {
            due += event.to.unwrap_or(killed) - event.from.max(answered);
        }
    }
    (killed <= due).then_some(killed)
}

/// For each row, the order that has it, in a matching of the most pairs (Kuhn's algorithm).
/// `fitting` has the rows that fit each order.
fn matching(fitting: &[Vec<usize>], rows: usize) -> Vec<Option<usize>> {
    let mut owners = vec![None; rows];
    for order in 0..fitting.len() {
        give_a_row(order, fitting, &mut owners, &mut vec![false; rows]);
    }
    owners
}

/// Gives `order` a free row, or one whose owner can move to another.
fn give_a_row(
    order: usize,
    fitting: &[Vec<usize>],
    owners: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    let mut rows = fitting[order].iter().copied();
    let row = rows.clone().find(|&row| owners[row].is_none()).or_else(|| {
        rows.find(|&row| {
            !std::mem::replace(&mut tried[row], true)
                && give_a_row(owners[row].unwrap(), fitting, owners, tried)
        })
    });
    row.inspect(|&row| owners[row] = Some(order)).is_some()
}
