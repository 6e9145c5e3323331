//! What `--follow` prints of rows that change: an order once, and each read once.

use std::collections::HashMap;

use crate::clock::{self, Countdown, MINUTE, Millis, SECOND};
use crate::store::LoggedCall;

/// A call is logged as it gets its turn. Its outcome usually follows within this time.
const WAIT_FOR_OUTCOME: Millis = SECOND;
/// A sum older than this has stopped growing, unless the log could not be written.
const OLDEST_GROWING_SUM: Millis = 60 * MINUTE;

#[derive(Default)]
pub struct Follower {
    without_outcome: Vec<(Countdown, LoggedCall)>,
    /// By id: the time of a sum, and how many of its reads have been printed.
    sums: HashMap<String, (Millis, u32)>,
}

impl Follower {
    /// Notes that `call` is printed, and gives how many of its reads had been before.
    pub fn note_printed(&mut self, call: &LoggedCall) -> u32 {
        if call.kind != "read" || call.time < clock::now().wall - OLDEST_GROWING_SUM {
            return 0;
        }
        self.sums.insert(call.id.clone(), (call.time, call.count)).map_or(0, |(_, count)| count)
    }

    /// The rows to print now that `changes` have come.
    pub fn due(&mut self, changes: Vec<LoggedCall>) -> Vec<LoggedCall> {
        let (now, mut due) = (clock::now(), Vec::new());
        self.sums.retain(|_, (time, _)| *time >= now.wall - OLDEST_GROWING_SUM);
        for mut call in changes {
            self.without_outcome.retain(|(_, earlier)| earlier.id != call.id);
            if call.kind != "read" && call.outcome == "unknown" && call.duration.is_none() {
                self.without_outcome.push((Countdown::new(now, WAIT_FOR_OUTCOME), call));
            } else {
                call.count = call.count.saturating_sub(self.note_printed(&call));
                due.push(call);
            }
        }
        let overdue = self.without_outcome.extract_if(.., |(wait, _)| wait.left(now) <= 0);
        due.extend(overdue.map(|(_, call)| call));
        due.sort_by_key(|call| call.time);
        due
    }
}
