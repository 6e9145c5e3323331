//! The turns that count against one rate limit, and when there is room for another. Pure.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

/// So many calls in any span of this length.
#[derive(Clone, Copy)]
pub struct Rate {
    pub calls: usize,
    span: Duration,
}

impl Rate {
    pub fn new(per_second: f64) -> Self {
        let calls = per_second.floor().max(1.0);
        Self { calls: calls as usize, span: Duration::from_secs_f64(calls / per_second) }
    }

    /// The time that must part a turn from the one `calls` turns before it.
    pub fn span(self, spacing: Spacing) -> Duration {
        match spacing {
            Spacing::Published => self.span,
            Spacing::CatchingUp => self.span * 102 / 100,
            Spacing::WithMargin => self.span * 112 / 100,
        }
    }
}

/// How far a turn stays from the limit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spacing {
    /// For an order that is inside the limit as it comes.
    Published,
    /// For an order that must wait only because we held an earlier one. With the whole margin, each
    /// order of a steady stream just inside the limit would be held longer than the last.
    CatchingUp,
    /// Calls do not reach the broker as evenly as they leave, so pacing at the very limit exceeds it.
    WithMargin,
}

/// Which turns a new one must leave room for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Among {
    AllTurns,
    /// For an order whose reservation is due: those behind it wait for it.
    GrantedTurns,
}

#[derive(Clone, Copy)]
struct Turn {
    at: Instant,
    /// How long its call waited for it.
    held: Duration,
}

/// The recent and the promised turns under one limit.
pub struct History {
    /// Oldest first.
    granted: VecDeque<Turn>,
    /// The times that waiting orders have been promised, soonest first.
    reserved: Vec<Instant>,
    /// When the last granted turn stops counting.
    rests_at: Option<Instant>,
}

impl History {
    /// One with turns at these times, which are sorted.
    pub fn of(times: Vec<Instant>) -> Self {
        let granted = times.into_iter().map(|at| Turn { at, held: Duration::ZERO }).collect();
        Self { granted, reserved: Vec::new(), rests_at: None }
    }

    pub fn grant(&mut self, now: Instant, held: Duration, rate: Rate) {
        let span = rate.span(Spacing::WithMargin);
        while self.granted.front().is_some_and(|turn| turn.at + span <= now) {
            self.granted.pop_front();
        }
        self.granted.push_back(Turn { at: now, held });
        self.rests_at = Some(now + span);
    }

    pub fn reserve(&mut self, due: Instant) {
        self.reserved.insert(self.reserved.partition_point(|&other| other <= due), due);
    }

    pub fn release(&mut self, due: Instant) {
        if let Ok(index) = self.reserved.binary_search(&due) {
            self.reserved.remove(index);
        }
    }

    pub fn last_reserved(&self) -> Option<Instant> {
        self.reserved.last().copied()
    }

    /// Whether no granted turn counts any more, so that this history can be dropped.
    pub fn is_at_rest(&self, now: Instant) -> bool {
        self.rests_at.is_none_or(|end| end <= now)
    }

    /// The spacing for an order that arrives `now`.
    pub fn spacing_for_order(&self, now: Instant, rate: Rate) -> Spacing {
        let wait = self.free_at(now, rate, Spacing::Published, Among::AllTurns) - now;
        let counted = self.granted.len() + self.reserved.len();
        let in_the_way = counted.checked_sub(rate.calls).and_then(|index| self.granted.get(index));
        if wait.is_zero() {
            Spacing::Published
        // A longer wait is that of a caller who sends as soon as the last reply has come.
        } else if in_the_way.is_some_and(|turn| wait <= turn.held.min(rate.span / 3)) {
            Spacing::CatchingUp
        } else {
            Spacing::WithMargin
        }
    }

    /// The first time from `from` on at which a turn fits among the others.
    pub fn free_at(&self, from: Instant, rate: Rate, spacing: Spacing, among: Among) -> Instant {
        let reserved = if among == Among::AllTurns { &self.reserved[..] } else { &[] };
        if self.granted.len() + reserved.len() < rate.calls {
            return from;
        }
        let recent = self.granted.iter().rev().take(rate.calls).rev().map(|turn| turn.at);
        let mut times: Vec<_> = recent.chain(reserved.iter().copied()).collect();
        times.sort();
        let span = rate.span(spacing);
        // A turn does not fit where one span would hold it and a whole limit's worth of others.
        times.windows(rate.calls).fold(from, |time, others| {
            let (first, last) = (others[0], others[rate.calls - 1]);
            if last.max(time) < first.min(time) + span { first + span } else { time }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long each order is held, for orders that are asked for at these milliseconds.
    fn holds(per_second: f64, asked: impl IntoIterator<Item = u64>) -> Vec<u128> {
        let (start, rate) = (Instant::now(), Rate::new(per_second));
        let mut history = History::of(Vec::new());
        let hold = |millis| {
            let now = start + Duration::from_millis(millis);
            let due =
                history.free_at(now, rate, history.spacing_for_order(now, rate), Among::AllTurns);
            history.grant(due, due - now, rate);
            (due - now).as_millis()
        };
        asked.into_iter().map(hold).collect()
    }

    #[test]
    fn an_order_inside_the_published_limit_is_not_held_and_any_other_keeps_the_margin() {
        assert_eq!(holds(3.0, (0..100).map(|number| number * 345)), [0; 100]);
        assert_eq!(holds(1.0, [0, 1000, 1999]), [0, 0, 121]);
        assert_eq!(holds(1.0, [0, 10, 1130, 2250]), [0, 1110, 1110, 1110]);
    }

    #[test]
    fn a_steady_stream_inside_the_limit_recovers_from_one_uneven_order() {
        let held = holds(3.0, (0..100).map(|number| number * 345 + u64::from(number == 3) * 80));
        assert_eq!((held.iter().max(), &held[50..]), (Some(&165), &[0; 50][..]));
    }

    #[test]
    fn no_turn_is_put_where_it_would_crowd_a_reserved_one() {
        let (now, rate) = (Instant::now(), Rate::new(1.0));
        let free_before = |reserved| {
            let mut history = History::of(Vec::new());
            history.reserve(now + Duration::from_millis(reserved));
            (history.free_at(now, rate, Spacing::WithMargin, Among::AllTurns) - now).as_millis()
        };
        assert_eq!([1119, 1120].map(free_before), [2239, 0]);
    }
}
