//! What the call log is told of calls. It has no field for a body, a query, a header or a token.

use serde::{Deserialize, Serialize};

use crate::call_kind::CallKind;
use crate::other_clock::correction_ms;
use crate::status::ProgramStatus;
use crate::text::printable;

const LONGEST_CALL_BYTES: usize = 100;
const LONGEST_NAME_BYTES: usize = 64;
/// No broker has a word this long in a call's name, and their keys and tokens are no shorter.
const SHORTEST_KEY_BYTES: usize = 32;
/// From this length on, a word with a digit in it is an identifier of some kind.
const SHORTEST_IDENTIFIER_BYTES: usize = 20;

/// What became of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    /// The broker replied to it, whether with a success or not.
    Sent,
    /// A read-only run did not let it pass.
    Blocked,
    /// It never left, as when it got no turn in time.
    Unsent,
    /// It had its turn, and may have reached the broker.
    Unknown,
}

/// One call, or the sum of like reads in one minute. A later record with the same `source` and
/// `number` replaces it, so sending one twice does no harm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallRecord {
    /// A random number that stands for the process that made the record.
    pub source: u64,
    /// Its number among those of its source.
    pub number: u64,
    /// When the call arrived, or the first of a sum, in Unix milliseconds.
    pub time_ms: i64,
    /// The program's name.
    pub program: String,
    /// The program's process id, if that is known.
    pub pid: Option<u32>,
    /// The account's name.
    pub account: String,
    /// The account's id.
    pub account_id: String,
    /// The issuer's name for the call.
    pub call: String,
    /// What it does.
    pub kind: CallKind,
    /// What became of it.
    pub outcome: CallOutcome,
    /// From its arrival to its outcome, or the longest of a sum. `None` if nobody has seen its end.
    pub duration_ms: Option<u32>,
    /// How many calls it stands for.
    pub count: u32,
}

/// Records of one share are dropped only for others of that share, so that no flood of reads or of
/// blocked calls costs an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    /// Orders that were not blocked.
    Orders,
    /// Blocked calls of any kind.
    Blocked,
    /// Calls of the kind `other` that were not blocked.
    Others,
    /// Sums of reads.
    Reads,
}

impl CallRecord {
    /// The share of the log that it counts against.
    pub fn share(&self) -> Share {
        match (self.outcome, self.kind) {
            (CallOutcome::Blocked, _) => Share::Blocked,
            (_, CallKind::Order) => Share::Orders,
            (_, CallKind::Other) => Share::Others,
            (_, CallKind::Read) => Share::Reads,
        }
    }

    /// Whether it says more than `earlier`, a record of the same call or sum.
    pub fn supersedes(&self, earlier: &Self) -> bool {
        (self.count, self.duration_ms.is_some()) > (earlier.count, earlier.duration_ms.is_some())
    }

    /// Moves its time from its sender's clock, if that was stated, to the one that shows `now_ms`.
    pub fn move_to_own_clock(&mut self, senders_now_ms: Option<i64>, now_ms: i64) {
        let correction = senders_now_ms.map_or(0, |theirs| correction_ms(theirs, now_ms));
        self.time_ms = self.time_ms.saturating_add(correction);
    }

    /// The record with its texts bounded, safe in a terminal, and rid of what looks like a key.
    pub fn cleaned(self) -> Self {
        Self {
            program: bounded(self.program, LONGEST_NAME_BYTES),
            account: bounded(self.account, LONGEST_NAME_BYTES),
            account_id: bounded(self.account_id, LONGEST_NAME_BYTES),
            call: bounded(without_keys(&self.call), LONGEST_CALL_BYTES),
            ..self
        }
    }
}

impl ProgramStatus {
    /// The program with its name as the log would have it.
    pub fn cleaned(self) -> Self {
        Self { name: bounded(self.name, LONGEST_NAME_BYTES), ..self }
    }
}

/// What a gateway tells the daemon: that its program is running, and its latest calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunReport {
    /// It is listed in `status` for as long as this connection lasts.
    pub program: ProgramStatus,
    /// The ids of the run's accounts.
    pub accounts: Vec<String>,
    /// What the sender's clock shows, in Unix milliseconds, if that may not be the daemon's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub now_ms: Option<i64>,
    /// The calls that the daemon has not yet confirmed.
    #[serde(flatten)]
    pub batch: CallBatch,
}

/// Records that are written together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallBatch {
    /// As in [`CallRecord`].
    pub source: u64,
    /// The records.
    pub calls: Vec<CallRecord>,
    /// How many records the source has had no room for since it started. It is 0 if that is no news.
    #[serde(default)]
    pub lost: u32,
}

impl CallBatch {
    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.lost == 0
    }
}

/// The reply to `record`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recorded {
    /// Whether the calls are in the log's file. If not, send them again later.
    pub saved: bool,
}

fn bounded(text: String, most_bytes: usize) -> String {
    if text.len() <= most_bytes && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text;
    }
    let end = (0..=most_bytes).rfind(|&end| text.is_char_boundary(end));
    printable(&text[..end.unwrap_or(0)])
}

/// A name is a code or `METHOD /path`, but the caller may have put anything there.
fn without_keys(call: &str) -> String {
    let call = call.split(['?', '#', ';']).next().unwrap_or_default();
    let shown = |word| if looks_like_a_key(word) { "****" } else { word };
    match call.split_once(" /") {
        Some((method, path)) => {
            let segments: Vec<_> = path.split('/').map(shown).collect();
            format!("{} /{}", shown(method), segments.join("/"))
        }
        None => shown(call).into(),
    }
}

fn looks_like_a_key(word: &str) -> bool {
    word.len() >= SHORTEST_KEY_BYTES
        || (word.len() >= SHORTEST_IDENTIFIER_BYTES && word.contains(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_its_words_and_loses_keys_and_queries() {
        for name in ["CSPAT00601", "GET /v1/quotations/inquire-daily-itemchartprice", ""] {
            assert_eq!(without_keys(name), name);
        }
        assert_eq!(without_keys("PSa1b2c3d4/e5f6g7h8i9/j0k1"), "****");
        assert_eq!(without_keys("GET /a?key=b"), "GET /a");
        assert_eq!(without_keys("PUT /a/0123456789abcdef01234567/b"), "PUT /a/****/b");
    }
}
