//! The tables of `credentials.db`, and how damage to them is found.
//!
//! SQLite notices neither a changed byte in a text nor a row that has dropped out of a b-tree. So
//! three tables describe the same records: `records` has them, `checksums` lists each one's key and
//! SHA-256, and `total` is one checksum of that list. Any two that agree tell what was saved.

use std::collections::BTreeMap;
use std::path::Path;

use ring::digest::{SHA256, digest};
use rusqlite::{Connection, Row, params};

use super::record::{Contents, Key, Records, Value};
use crate::store::database::{Fault, open_read_only};

/// SQLite's `user_version`.
pub const VERSION: u32 = 4;

const TABLES: &str = "CREATE TABLE records (key TEXT PRIMARY KEY, text TEXT);
CREATE TABLE checksums (key TEXT PRIMARY KEY, checksum BLOB NOT NULL);
CREATE TABLE total (checksum BLOB NOT NULL)";

type Checksum = [u8; 32];
/// By the JSON of each key.
type Checksums = BTreeMap<String, Checksum>;

const ZERO: Checksum = [0; 32];

pub fn sha256(bytes: &[u8]) -> Checksum {
    let hash = digest(&SHA256, bytes);
    std::array::from_fn(|index| hash.as_ref()[index])
}

fn checksum(value: &Value) -> Checksum {
    value.text().map_or(ZERO, |text| sha256(text.as_bytes()))
}

/// Adds a record to `total`, or takes it out again: it is an XOR, so a save hashes no other record.
fn toggle(total: Checksum, (key, checksum): (&String, &Checksum)) -> Checksum {
    let term = sha256(&[checksum, key.as_bytes()].concat());
    std::array::from_fn(|index| total[index] ^ term[index])
}

/// Fills an empty database.
pub fn create(connection: &Connection, records: &Records) -> Result<(), Fault> {
    connection.execute_batch(TABLES)?;
    connection.pragma_update(None, "user_version", VERSION)?;
    connection.execute("INSERT INTO total VALUES (?1)", [ZERO])?;
    records.iter().try_for_each(|(key, value)| put(connection, key, Some(value)))
}

/// Replaces a record, or removes it.
pub fn put(connection: &Connection, key: &Key, value: Option<&Value>) -> Result<(), Fault> {
    let key = serde_json::to_string(key).map_err(std::io::Error::from)?;
    let sql = |statement| connection.prepare_cached(statement);
    let mut total = sql("SELECT checksum FROM total")?.query_one([], |row| row.get(0))?;
    sql("DELETE FROM records WHERE key = ?1")?.execute([&key])?;
    let mut delete = sql("DELETE FROM checksums WHERE key = ?1 RETURNING checksum")?;
    for old in delete.query_map([&key], |row| row.get(0))? {
        total = toggle(total, (&key, &old?));
    }
    if let Some(value) = value {
        let new = checksum(value);
        sql("INSERT INTO records VALUES (?1, ?2)")?.execute(params![key, value.text()])?;
        sql("INSERT INTO checksums VALUES (?1, ?2)")?.execute(params![key, new])?;
        total = toggle(total, (&key, &new));
    }
    sql("UPDATE total SET checksum = ?1")?.execute([total])?;
    Ok(())
}

/// Fails if the file no longer tells which records it had.
pub fn read(path: &Path) -> Result<Contents, Fault> {
    // This format has no WAL, so one beside it is left over from another file.
    let connection = open_read_only(path, false)?;
    let mut reader = Reader { connection, damaged: false };
    let mut values =
        BTreeMap::from_iter(reader.rows("SELECT key, text FROM records", [], record)?);
    let listing = "SELECT key, checksum FROM checksums";
    let listed = Checksums::from_iter(reader.rows(listing, [], |row| row.try_into())?);
    let totals: Vec<Checksum> = reader.rows("SELECT checksum FROM total", [], |row| row.get(0))?;
    // A scan ends at a damaged page, but the index still leads to the rows behind it.
    for key in listed.keys() {
        if !values.contains_key(key) {
            reader.damaged = true;
            values.extend(reader.rows(
                "SELECT key, text FROM records WHERE key = ?1",
                [key],
                record,
            )?);
        }
    }

    let found: Checksums =
        values.iter().map(|(key, value)| (key.clone(), checksum(value))).collect();
    let adds_up = |checksums: &Checksums| totals == [checksums.iter().fold(ZERO, toggle)];
    let (list_adds_up, list_matches) = (adds_up(&listed), listed == found);
    // Two tables that could not be read at all would match too.
    let saved = if list_adds_up || (list_matches && !listed.is_empty()) {
        &listed
    } else if adds_up(&found) {
        &found
    } else {
        return Err(Fault::Damaged("its records cannot be verified"));
    };
    let verified = |(key, expected): (&String, &Checksum)| {
        let value = match values.remove(key) {
            Some(value) if found.get(key) == Some(expected) => value,
            _ if *expected == checksum(&Value::EMPTY) => Value::EMPTY,
            _ => Value::Lost,
        };
        Ok((serde_json::from_str(key).map_err(|_| Fault::Newer)?, value))
    };
    let records = saved.iter().map(verified).collect::<Result<_, Fault>>()?;
    Ok(Contents { records, damaged: reader.damaged || !list_adds_up || !list_matches })
}

fn record(row: &Row) -> rusqlite::Result<(String, Value)> {
    let (key, text): (String, Option<String>) = row.try_into()?;
    Ok((key, text.map_or(Value::Lost, Value::Text)))
}

/// Reads what it can of a file that may be damaged.
struct Reader {
    connection: Connection,
    damaged: bool,
}

impl Reader {
    /// The rows that can be read. It fails only for a fault of the disk, which loses no record.
    fn rows<T>(
        &mut self,
        query: &str,
        parameters: impl rusqlite::Params,
        convert: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Fault> {
        let mut rows = Vec::new();
        let scan = || {
            for row in
                self.connection.prepare(query)?.query_map(parameters, |row| Ok(convert(row)))?
            {
                match row? {
                    Ok(row) => rows.push(row),
                    Err(_) => self.damaged = true,
                }
            }
            Ok::<(), Fault>(())
        };
        match scan() {
            Err(fault) if fault.is_the_disks() => return Err(fault),
            outcome => self.damaged |= outcome.is_err(),
        }
        Ok(rows)
    }
}
