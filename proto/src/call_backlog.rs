//! The records that wait to be written, in a gateway or in the daemon. Reads are summed here.

use std::collections::{BTreeMap, HashMap};

use crate::call_record::{CallBatch, CallOutcome, CallRecord, Share};

const MOST_RECORDS_OF_A_SHARE: usize = 10_000;
/// So many records fit in one line of the wire, however long their texts.
const MOST_RECORDS_IN_A_BATCH: usize = 500;
const MINUTE_MS: i64 = 60_000;

/// What the reads of one sum have in common: minute, program, pid, account, call and outcome.
type Likeness = (i64, String, Option<u32>, String, String, CallOutcome);

/// A bounded queue of records, which stay in it until they are confirmed.
#[derive(Default)]
pub struct CallBacklog {
    source: u64,
    last_number: u64,
    /// For each [`Share`], by source and number.
    waiting: [BTreeMap<(u64, u64), CallRecord>; 4],
    sums: HashMap<Likeness, CallRecord>,
    latest_minute: i64,
    lost: u32,
    lost_and_confirmed: u32,
}

impl CallBacklog {
    /// `random` tells this process's records from all others.
    pub fn new(random: u64) -> Self {
        // JavaScript reads no larger integer exactly.
        Self { source: random >> 11, ..Self::default() }
    }

    /// The `source` and `number` of a new record.
    pub fn next_id(&mut self) -> (u64, u64) {
        self.last_number += 1;
        (self.source, self.last_number)
    }

    /// Adds a call of this process's own. A read is added to its sum.
    pub fn add(&mut self, record: CallRecord) {
        let record = record.cleaned();
        let record = if record.share() == Share::Reads { self.summed(record) } else { record };
        self.keep(record);
    }

    /// Queues a record as it is. If its share is full, it is counted as lost.
    pub fn keep(&mut self, record: CallRecord) {
        let (id, share) = ((record.source, record.number), record.share());
        let waiting = &mut self.waiting[share as usize];
        match waiting.get(&id) {
            Some(earlier) if !record.supersedes(earlier) => {}
            None if waiting.len() >= MOST_RECORDS_OF_A_SHARE => {
                self.lost = self.lost.saturating_add(1);
            }
            _ => drop(waiting.insert(id, record)),
        }
    }

    fn summed(&mut self, read: CallRecord) -> CallRecord {
        let minute = read.time_ms / MINUTE_MS;
        if minute > self.latest_minute || self.sums.len() >= MOST_RECORDS_OF_A_SHARE {
            self.sums.clear();
            self.latest_minute = minute;
        }
        let CallRecord { program, pid, account_id, call, outcome, duration_ms, .. } = read.clone();
        let sum = self.sums.entry((minute, program, pid, account_id, call, outcome));
        let add = |sum: &mut CallRecord| {
            sum.count = sum.count.saturating_add(1);
            sum.duration_ms = sum.duration_ms.max(duration_ms);
        };
        sum.and_modify(add).or_insert(read).clone()
    }

    /// The next records to write, orders first.
    pub fn batch(&self) -> CallBatch {
        let calls = self.records().take(MOST_RECORDS_IN_A_BATCH).cloned().collect();
        let lost = if self.lost > self.lost_and_confirmed { self.lost } else { 0 };
        CallBatch { source: self.source, calls, lost }
    }

    /// Drops what `batch` has written, unless there is news of it since.
    pub fn confirm(&mut self, batch: &CallBatch) {
        self.lost_and_confirmed = self.lost_and_confirmed.max(batch.lost);
        for written in &batch.calls {
            let waiting = &mut self.waiting[written.share() as usize];
            let id = (written.source, written.number);
            if waiting.get(&id) == Some(written) {
                waiting.remove(&id);
            }
        }
    }

    /// All that wait, orders first.
    pub fn records(&self) -> impl Iterator<Item = &CallRecord> {
        self.waiting.iter().flat_map(BTreeMap::values)
    }

    /// Whether nothing waits.
    pub fn is_empty(&self) -> bool {
        self.records().next().is_none() && self.lost == self.lost_and_confirmed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::call_kind::CallKind;

    fn add(backlog: &mut CallBacklog, kind: CallKind, outcome: CallOutcome, time_ms: i64) {
        let ((source, number), (program, account, account_id, call)) =
            (backlog.next_id(), Default::default());
        let (pid, duration_ms, count) = (None, None, 1);
        backlog.add(CallRecord {
            source,
            number,
            time_ms,
            program,
            pid,
            account,
            account_id,
            call,
            kind,
            outcome,
            duration_ms,
            count,
        });
    }

    #[test]
    fn a_sum_that_grew_while_it_was_written_is_written_again() {
        let mut backlog = CallBacklog::new(0);
        add(&mut backlog, CallKind::Read, CallOutcome::Sent, 0);
        let first = backlog.batch();
        add(&mut backlog, CallKind::Read, CallOutcome::Sent, MINUTE_MS - 1);
        add(&mut backlog, CallKind::Read, CallOutcome::Sent, MINUTE_MS);
        backlog.confirm(&first);
        let second = backlog.batch();
        let sums: Vec<_> = second.calls.iter().map(|sum| (sum.number, sum.count)).collect();
        assert_eq!(sums, [(1, 2), (3, 1)]);
        backlog.confirm(&second);
        assert!(backlog.is_empty());
    }

    #[test]
    fn a_flood_of_blocked_calls_is_counted_and_costs_no_order() {
        let mut backlog = CallBacklog::new(0);
        for _ in 0..MOST_RECORDS_OF_A_SHARE + 7 {
            add(&mut backlog, CallKind::Order, CallOutcome::Blocked, 0);
        }
        add(&mut backlog, CallKind::Order, CallOutcome::Sent, 0);
        let batch = backlog.batch();
        assert_eq!((batch.lost, batch.calls[0].outcome), (7, CallOutcome::Sent));
    }
}
