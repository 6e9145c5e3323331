//! The tables of `calls.db`, and its bounds.

use std::path::PathBuf;

use bearerd_proto::{Paths, Share};
use rusqlite::Connection;

use crate::clock::{DAY, Millis};
use crate::store::database::Fault;

pub const KEPT_FOR: Millis = 90 * DAY;
/// Each share's name in the file, and the most rows that it may have.
pub const BOUNDS: [(Share, &str, i64); 4] = [
    (Share::Orders, "orders", 1_000_000),
    (Share::Blocked, "blocked calls", 250_000),
    (Share::Others, "other calls", 250_000),
    (Share::Reads, "sums of reads", 250_000),
];
const VERSION: u32 = 1;

/// A row gets a new, highest `revision` whenever it changes, which is what a follower looks for.
/// Each filter of `calls` has an index that is in the order of time.
pub const SCHEMA: &str = "
BEGIN IMMEDIATE;
CREATE TABLE calls (
    revision INTEGER PRIMARY KEY, source INTEGER NOT NULL, number INTEGER NOT NULL,
    time INTEGER NOT NULL, program TEXT NOT NULL, pid INTEGER, account TEXT NOT NULL,
    account_id TEXT NOT NULL, call TEXT NOT NULL, kind TEXT NOT NULL, outcome TEXT NOT NULL,
    duration INTEGER, count INTEGER NOT NULL, share INTEGER NOT NULL, UNIQUE (source, number)
) STRICT;
CREATE INDEX calls_by_time ON calls (time);
CREATE INDEX calls_by_account ON calls (account, time);
CREATE INDEX calls_by_account_id ON calls (account_id, time);
CREATE INDEX orders_by_time ON calls (time) WHERE kind <> 'read';
CREATE INDEX orders_by_account ON calls (account, time) WHERE kind <> 'read';
CREATE INDEX orders_by_account_id ON calls (account_id, time) WHERE kind <> 'read';
CREATE INDEX calls_by_share ON calls (share, time);
CREATE TABLE shares (share INTEGER PRIMARY KEY, size INTEGER NOT NULL) STRICT;
INSERT INTO shares VALUES (0, 0), (1, 0), (2, 0), (3, 0);
CREATE TRIGGER count_in AFTER INSERT ON calls
    BEGIN UPDATE shares SET size = size + 1 WHERE share = new.share; END;
CREATE TRIGGER count_out AFTER DELETE ON calls
    BEGIN UPDATE shares SET size = size - 1 WHERE share = old.share; END;
CREATE TABLE losses (
    what TEXT NOT NULL, source INTEGER NOT NULL, count INTEGER NOT NULL, until INTEGER NOT NULL,
    PRIMARY KEY (what, source)
) STRICT;
PRAGMA user_version = 1;
COMMIT";

/// Something that the log lacks although it is not yet due to go.
#[derive(Clone, PartialEq)]
pub struct Loss {
    /// In words that follow `count`.
    pub what: String,
    pub count: i64,
    /// Nothing later is missing for this cause.
    pub until: Millis,
}

pub fn path_of(paths: &Paths) -> PathBuf {
    paths.folder().join("calls.db")
}

/// False for a file that has no tables yet.
pub fn is_set_up(connection: &Connection) -> Result<bool, Fault> {
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        0 => Ok(false),
        VERSION => Ok(true),
        _ => Err(Fault::Newer),
    }
}
