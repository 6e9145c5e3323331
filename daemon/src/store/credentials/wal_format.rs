//! `credentials.db` as 0.1.0 wrote it: in WAL mode, with a table for each kind of record and no
//! checksums. It is read only to be migrated.

use std::fs;
use std::path::Path;

use rusqlite::{Connection, Row};

use super::record::{Contents, Key, NameRecord, Records, Value};
use crate::store::database::{Fault, LOCKED_LIMIT, open_read_only, wal_of, with_suffix};

type Convert = fn(&Row) -> rusqlite::Result<(Key, Value)>;

/// A file whose `user_version` is N has the first N of these tables.
const TABLES: [(&str, Convert); 3] = [
    ("SELECT name, id, origin, market FROM names", |row| {
        let (name, id, origin, market) = row.try_into()?;
        Ok((Key::Name(NameRecord { name, id, origin, market }), Value::EMPTY))
    }),
    ("SELECT account, coalesce(document, '') FROM logins", |row| {
        Ok((Key::Login(row.get(0)?), row.get(1).map_or(Value::Lost, Value::Text)))
    }),
    ("SELECT name, text FROM slots", |row| {
        Ok((Key::Slot(row.get(0)?), row.get(1).map_or(Value::Lost, Value::Text)))
    }),
];

/// Includes the saves that a crash left in the WAL, and changes neither file.
pub fn read(path: &Path) -> Result<Contents, Fault> {
    let connection = open_read_only(path, wal_of(path).exists())?;
    let state = "SELECT user_version, integrity_check,
            (SELECT count(*) FROM sqlite_schema WHERE type = 'table')
        FROM pragma_user_version, pragma_integrity_check(1)";
    let (version, integrity, tables): (u32, String, u32) =
        connection.query_row(state, [], |row| row.try_into())?;
    if integrity != "ok" || tables != version {
        return Err(Fault::Damaged("its tables are inconsistent"));
    }
    let mut records = Records::new();
    for (query, convert) in TABLES.get(..version as usize).ok_or(Fault::Newer)? {
        let rows =
            connection.prepare(query)?.query_map([], convert)?.collect::<Result<Vec<_>, _>>();
        records.extend(rows?);
    }
    let damaged = records.values().any(|value| value.text().is_none());
    Ok(Contents { records, damaged })
}

/// Moves the WAL's saves into the file and removes the WAL. That comes before the file is replaced,
/// since any other SQLite would apply a WAL that a crash left behind to the new file.
pub fn fold_wal(path: &Path) -> Result<(), Fault> {
    if wal_of(path).exists() {
        let connection = Connection::open(path)?;
        connection.busy_timeout(LOCKED_LIMIT)?;
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
        if connection.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            return Err(std::io::Error::other("another program is using it").into());
        }
    }
    // SQLite has removed both by now, unless another program has the file open. The WAL is empty.
    for leftover in [wal_of(path), with_suffix(path, "-shm")] {
        let _ = fs::remove_file(leftover);
    }
    Ok(())
}
