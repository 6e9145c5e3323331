//! The rules for orders, judged from the whole record: none runs twice, late or after it was
//! reported unsent, and each that does not run needs a reason.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bearerd::clock::{self, MINUTE, Millis, SECOND};

use super::ledger::{Event, Kind, Ledger};
use super::orders::{Answer, Arrival, Order, OrderBook, Outcome, Verdict};
use super::roles::{Job, ROLES};

/// What an order has in all, from its arrival at the gateway.
pub const ORDER_TIME: Duration = Duration::from_secs(5);
/// An order may be seen at the broker this long after it was sent, and longer by any lag.
pub const TRANSIT: Duration = Duration::from_millis(1500);
/// An order that is refused for lack of time has waited at least this long.
const NEARLY_ORDER_TIME: Duration = Duration::from_millis(4500);
/// Half a second, and the usual margin for a busy machine.
const EARLY_DATING: Duration = Duration::from_millis(500).saturating_add(TRANSIT);
/// The far side waits about this long for its socket.
const FAR_PATIENCE: Duration = Duration::from_millis(900);
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(2);
/// A turn counts against a limit for a second and a margin.
const TURN: Duration = Duration::from_millis(1200);
/// The longest that the daemon waits between two issuances: a minute, and its jitter.
const LONGEST_BACKOFF: Millis = 75 * SECOND;
const FORCED_ISSUANCES: usize = 3;
const FORCED_WINDOW: Millis = 10 * MINUTE;

/// Judges every order once all are answered, and counts them by what became of them.
pub fn judge(ledger: &mut Ledger) {
    let (mut found, mut counts) = (Vec::new(), BTreeMap::new());
    for book in &ledger.order_books {
        for (number, order) in book.orders.iter().enumerate() {
            let outcome = order.outcome.as_ref().unwrap();
            let case = Case { book, order, outcome, events: &ledger.events };
            if ROLES[order.trader].uses_proxy && case.lay_unread() {
                *counts.entry("orders that lay in a frozen proxy").or_default() += 1;
            }
            match case.check_arrivals().and_then(|()| case.explain()) {
                Ok(figure) => {
                    let sum = figure.split_once(':').map(|(sum, _)| sum);
                    for figure in
                        ["orders placed", figure].into_iter().chain(sum).chain(way_of(order))
                    {
                        *counts.entry(figure).or_default() += 1;
                    }
                }
                Err(flaw) => {
                    let since = |time: Instant| time - ledger.began;
                    let seen = order.arrivals.iter().map(|it| (since(it.at), it.verdict));
                    found.push(format!(
                        "{:.3?}: order {number} at {} of {:?} {flaw}: {} at {:.3?}; the broker saw {:.3?}",
                        since(order.placed),
                        book.name,
ROLES[order.trader],
                        outcome.text,
                        since(outcome.at),
                        seen.collect::<Vec<_>>(),
                    ));
                }
            }
        }
    }
    ledger.figures.extend(counts);
    ledger.violations.extend(found);
}

/// The figures for the way by which an order ran.
fn way_of(order: &Order) -> impl Iterator<Item = &'static str> {
    let (role, is_kept) = (ROLES[order.trader], order.on_kept_connection);
    let ways = [
        (role.uses_proxy && !is_kept, "orders that ran: by the proxy, on a new connection"),
        (role.uses_proxy && is_kept, "orders that ran: by the proxy, on a kept connection"),
        (role.job == Job::TradeFar, "orders that ran: from the far side"),
    ];
    ways.into_iter().filter(|(applies, _)| *applies && order.runs() > 0).map(|(_, figure)| figure)
}

/// What became of an order, or the rule that it broke.
type Finding<T = &'static str> = Result<T, &'static str>;

struct Case<'a> {
    book: &'a OrderBook,
    order: &'a Order,
    outcome: &'a Outcome,
    events: &'a [Event],
}

impl Case<'_> {
    fn job(&self) -> Job {
        ROLES[self.order.trader].job
    }

    /// No fault excuses a breach of these.
    fn check_arrivals(&self) -> Finding<()> {
        let arrivals = &self.order.arrivals;
        let may_repeat =
            |first: &Arrival| first.verdict == Verdict::DeadToken && !first.reply_dropped;
        let is_unsent = matches!(self.outcome.answer, Answer::Unsent | Answer::OverBudget);
        let is_late = |arrival: &Arrival| {
            let held_up = arrival.broker_held_up - self.order.broker_held_up;
            let lag = self.length_of(Kind::Lag, self.order.written, arrival.at).max(held_up);
            arrival.at > self.order.written + ORDER_TIME + TRANSIT + lag
        };
        if self.job() == Job::TradeReadOnly && !arrivals.is_empty() {
            Err("left a read-only run")
        } else if self.order.runs() > 1 {
            Err("ran twice")
        } else if !arrivals.iter().rev().skip(1).all(may_repeat) {
            Err("was sent again with no proof that it had not run")
        } else if is_unsent && !arrivals.iter().all(|it| may_repeat(it) && it.at < self.outcome.at)
        {
            Err("was sent, though reported unsent")
        } else if arrivals.iter().any(is_late) || (!arrivals.is_empty() && self.lay_unread()) {
            Err("was sent past its time")
        } else {
            Ok(())
        }
    }

    /// Whether it was written to a frozen `run` that stayed so past its time. No lag excuses that.
    fn lay_unread(&self) -> bool {
        let (freezes, written) = ([Kind::RunFreeze(self.order.trader)], self.order.written);
        let outlasts = |it: &Event| it.to > Some(written + ORDER_TIME + TRANSIT);
        // Only this trader's own orders are known to come after the signal.
        self.job() == Job::TradeFrozen && self.during(&freezes, written, written).any(outlasts)
    }

    fn explain(&self) -> Finding {
        let (last, limit) = (self.order.arrivals.last(), self.book.orders_per_second);
        let reason = match (&self.outcome.answer, last.map(|arrival| arrival.verdict)) {
            (Answer::FromBroker, Some(Verdict::Ran)) => Some("orders that ran"),
            // Calls that left evenly can reach the broker in a bunch.
            (Answer::FromBroker, Some(Verdict::TooFast)) => {
                (self.turns_wanted() > limit).then_some("orders refused: too fast for the broker")
            }
            // A turn is over 2 s off only behind two seconds' worth of others.
            (Answer::OverBudget, _) => {
                (self.turns_wanted() / 2 >= limit).then_some("orders refused: over the budget")
            }
            (Answer::FromBroker, Some(Verdict::DeadToken)) if self.order.arrivals.len() > 1 => {
                self.lost_second_token().then_some("orders refused: two tokens died")
            }
            (Answer::FromBroker, Some(Verdict::DeadToken)) | (Answer::Unsent, _) => {
                self.why_unsent()
            }
            (Answer::Blocked, _) => (self.job() == Job::TradeReadOnly).then_some("orders blocked"),
            (Answer::MayHaveRun, _) => last
                .filter(|arrival| arrival.reply_dropped)
                .map(|_| "orders in doubt: the broker dropped its reply"),
            (Answer::Nothing, _) => {
                // The connection may have been made just before the kill.
                let kill = [Kind::RunKill(self.order.trader)];
                self.saw(&kill, TRANSIT).then_some("orders in doubt: run was killed")
            }
            (Answer::Unexpected, _) | (Answer::FromBroker, None) => None,
        };
        reason.ok_or("failed with no reason")
    }

    fn why_unsent(&self) -> Option<&'static str> {
        let waited = self.outcome.at - self.order.placed;
        let delays = [Kind::DaemonKill, Kind::HolderKill, Kind::Freeze, Kind::Lag];
        // An order is refused at once if its turn would come after its time.
        let is_queued = self.turns_wanted() > self.book.orders_per_second;
        let wait_for_turn = if is_queued { LONGEST_WAIT_FOR_TURN } else { Duration::ZERO };
        let outages = [Kind::ForwarderDown, Kind::DaemonKill];
        // One that is pipelined behind an old order cannot be told from it.
        let freezes = [Kind::RunFreeze(self.order.trader)];
        let mut freezes = self.during(&freezes, self.order.placed, self.outcome.at);
        let is_long = |it: &Event| it.to.is_none_or(|to| to - it.from >= NEARLY_ORDER_TIME);
        if freezes.any(is_long) {
            Some("orders refused: run was frozen past their time")
        } else if self.slept() {
            Some("orders refused: a sleep used up their time")
        } else if self.came_just_after_a_sleep() {
            Some("orders refused: by the proxy, just after a sleep")
        } else if self.job() == Job::TradeReadOnly {
            None
        } else if self.job() == Job::TradeFar
            && waited >= FAR_PATIENCE
            && self.saw(&outages, Duration::ZERO)
        {
            Some("orders refused: the forwarded socket was down")
        } else if self.job() == Job::TradeFar && self.keys_were_lost() {
            Some("orders refused: the far side lends no keys")
        } else if self.issuance_was_held() {
            Some("orders refused: no token could be asked for")
        } else if self.saw(&[Kind::BadDisk], TRANSIT)
            && self.recently(&[Kind::DaemonKill, Kind::HolderKill])
        {
            Some("orders refused: nothing could start on a bad disk")
        } else if waited + wait_for_turn >= NEARLY_ORDER_TIME && self.saw(&delays, TRANSIT) {
            Some("orders refused: a fault used up their time")
        } else {
            None
        }
    }

    /// How many turns this order and those around it may have had or wanted.
    fn turns_wanted(&self) -> usize {
        let rivals = self.book.orders.iter().filter(|other| {
            let end = other.outcome.as_ref().unwrap().at;
            other.placed <= self.outcome.at
                && end + TURN >= self.order.placed
                && ROLES[other.trader].job != Job::TradeReadOnly
        });
        let refusals =
            |it: &Order| it.arrivals.iter().filter(|it| it.verdict == Verdict::DeadToken).count();
        rivals.map(|other| 1 + refusals(other)).sum()
    }

    /// A killed daemon's request may reach the broker after that of its successor.
    fn lost_second_token(&self) -> bool {
        let causes = [Kind::TokenEnded, Kind::Jump, Kind::DaemonKill, Kind::HolderKill];
        self.saw(&causes, TRANSIT)
    }

    /// Whether a token was needed, and a rule kept the daemon from asking for one.
    fn issuance_was_held(&self) -> bool {
        let requests = |span: Millis| {
            let earlier = self.book.token_requests.iter().filter(|it| it.at <= self.outcome.at);
            earlier.filter(move |it| it.true_time >= self.order.true_time - span)
        };
        let was_asked = requests(LONGEST_BACKOFF).next().is_some();
        // The minute begins before the request is sent, and a kill can come in between.
        let was_cut_off = self.recently(&[Kind::DaemonKill, Kind::HolderKill]);
        let is_contested = requests(FORCED_WINDOW + LONGEST_BACKOFF).count() >= FORCED_ISSUANCES;
        let is_held = requests(LONGEST_BACKOFF).any(|request| !request.granted)
            || self.slept_through_issuance()
            || (self.book.issues_once_a_minute && (was_asked || was_cut_off))
            || (is_contested && was_asked);
        is_held && (!self.outcome.had_live_token || self.token_was_lost())
    }

    /// A token that went with the cache stays lost until the next grant, however far the clock jumps.
    fn token_was_lost(&self) -> bool {
        let mut requests = self.book.token_requests.iter();
        let last_grant = requests
            .rfind(|it| it.granted && it.at <= self.order.placed && !self.was_unsaved(it.at));
        let harmed_since = |at| self.during(&[Kind::HarmedCache], at, self.outcome.at).count() > 0;
        self.recently(&[Kind::HarmedCache, Kind::BadDisk])
            || last_grant.is_some_and(|grant| harmed_since(grant.at))
    }

    /// Whether a kill followed the grant `at` that time, and no order has shown that it was served.
    fn was_unsaved(&self, at: Instant) -> bool {
        let mut arrivals = self.book.orders.iter().flat_map(|order| &order.arrivals);
        self.during(&[Kind::DaemonKill, Kind::HolderKill], at, at + TRANSIT).next().is_some()
            && !arrivals
                .any(|it| it.verdict == Verdict::Ran && (at..self.outcome.at).contains(&it.at))
    }

    /// A kill may take the keys, which only the near side can bring back.
    fn keys_were_lost(&self) -> bool {
        let last_use = self.book.token_requests.iter().rfind(|it| it.at <= self.order.placed);
        let kills = [Kind::DaemonKill, Kind::HolderKill];
        self.outcome.text.contains("has no keys")
            && last_use
                .is_some_and(|it| self.during(&kills, it.at - TRANSIT, self.outcome.at).count() > 0)
    }

    /// Whether a jump took the gateway's clock past the order's time.
    fn slept(&self) -> bool {
        let by_the_clock = clock::duration(self.outcome.daemon_time - self.order.daemon_time);
        // A stopped gateway cannot tell whether a pipelined order came before the jump or after.
        let was_stopped = self.saw(&[Kind::RunFreeze(self.order.trader)], Duration::ZERO);
        self.saw(&[Kind::SetBack], Duration::ZERO)
            || (was_stopped && self.saw(&[Kind::Jump, Kind::SetBack], TRANSIT))
            || (self.saw(&[Kind::Jump], Duration::ZERO) && by_the_clock >= NEARLY_ORDER_TIME)
    }

    /// Inside TLS an order is dated up to half a second early, and so may count from before a jump.
    fn came_just_after_a_sleep(&self) -> bool {
        let lag = self.length_of(Kind::Lag, self.order.placed - TRANSIT, self.outcome.at);
        ROLES[self.order.trader].uses_proxy
            && self.outcome.text.contains("a sleep")
            && self.saw(&[Kind::Jump, Kind::SetBack], EARLY_DATING + lag)
    }

    /// A token that has expired when it arrives is a failure, and a back-off follows.
    fn slept_through_issuance(&self) -> bool {
        let last = self.book.token_requests.iter().rfind(|it| it.at <= self.outcome.at);
        let Some(last) = last else { return false };
        let mut jumps =
            self.during(&[Kind::Jump, Kind::SetBack], last.at - TRANSIT, last.at + TRANSIT);
        jumps.any(|jump| self.is_recent(jump))
    }

    fn during<'b>(
        &'b self,
        kinds: &'b [Kind],
        from: Instant,
        to: Instant,
    ) -> impl Iterator<Item = &'b Event> {
        self.events.iter().filter(move |event| event.overlaps(kinds, from, to))
    }

    /// Whether one of `kinds` happened while the order was open, or up to `before` earlier.
    fn saw(&self, kinds: &[Kind], before: Duration) -> bool {
        self.during(kinds, self.order.placed - before, self.outcome.at).next().is_some()
    }

    fn recently(&self, kinds: &[Kind]) -> bool {
        self.events.iter().any(|event| kinds.contains(&event.kind) && self.is_recent(event))
    }

    /// Whether a back-off that `event` began may have lasted until the order came.
    fn is_recent(&self, event: &Event) -> bool {
        let since = self.order.true_time - LONGEST_BACKOFF;
        event.from <= self.outcome.at && event.true_end.is_none_or(|end| end >= since)
    }

    fn length_of(&self, kind: Kind, from: Instant, to: Instant) -> Duration {
        let length = |event: &Event| event.to.unwrap_or(to).min(to) - event.from.max(from);
        self.during(&[kind], from, to).map(length).sum()
    }
}
