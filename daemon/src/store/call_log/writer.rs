//! Writes batches of records to `calls.db`, and keeps it within its bounds.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use bearerd_proto::{CallBatch, CallRecord, Paths, Result};
use rusqlite::{Connection, TransactionBehavior, params};
use tokio::sync::Semaphore;

use super::format::{self, BOUNDS, KEPT_FOR, SCHEMA};
use crate::clock::{self, Millis};
use crate::os;
use crate::store::database::{Database, DatabaseFile, Fault, LOCKED_LIMIT};

/// Bounds the memory that a disk which hangs can cost.
const MOST_QUEUED_BATCHES: usize = 32;
/// More than a batch adds, and few enough that no write takes long.
const MOST_EXPIRED_AT_ONCE: i64 = 5000;
/// Rows are added at the ends of the table and its indexes. SQLite's default of 2 MB would only fill
/// with pages that are not read again.
const PAGE_CACHE_KIB: i64 = 256;
const NO_ROOM: &str = "records were lost while the log could not be written";
const DAMAGED: &str = "damaged log was set aside as calls.db.damaged";

pub struct CallWriter {
    database: Database<CallFile>,
    places_in_queue: Arc<Semaphore>,
}

struct CallFile {
    path: PathBuf,
    connection: Option<Connection>,
}

impl CallWriter {
    pub fn new(paths: &Paths) -> io::Result<Self> {
        let path = format::path_of(paths);
        let database = Database::new(&path, CallFile { path: path.clone(), connection: None })?;
        Ok(Self { database, places_in_queue: Arc::new(Semaphore::new(MOST_QUEUED_BATCHES)) })
    }

    /// Once it returns, the batch outlasts a kill of this process.
    pub async fn write(&self, batch: CallBatch) -> Result<()> {
        let written = async {
            let place = self.places_in_queue.clone().try_acquire_owned().or(Err(Fault::Slow))?;
            let write = move |file: &mut CallFile| {
                let _place = place;
                file.write(&batch)
            };
            self.database.run(write).await
        };
        written.await.map_err(|fault| self.database.unwritable(&fault))
    }

    pub async fn close(&self) {
        self.database.close().await;
    }
}

impl DatabaseFile for CallFile {
    fn is_open(&self) -> bool {
        self.connection.is_some()
    }

    fn close(&mut self) {
        self.connection = None;
    }
}

impl CallFile {
    fn write(&mut self, batch: &CallBatch) -> Result<(), Fault> {
        let now = clock::now().wall;
        match self.connection().and_then(|connection| Ok(write(connection, batch, now)?)) {
            Err(fault) if fault.is_corruption() => {
                self.close();
                fs::rename(&self.path, self.path.with_extension("db.damaged"))?;
                let connection = self.connection()?;
                add_loss(connection, DAMAGED, 1, now)?;
                Ok(write(connection, batch, now)?)
            }
            outcome => outcome,
        }
    }

    fn connection(&mut self) -> Result<&mut Connection, Fault> {
        let connection = match self.connection.take().filter(|_| self.path.exists()) {
            Some(connection) => connection,
            None => self.open()?,
        };
        Ok(self.connection.insert(connection))
    }

    fn open(&self) -> Result<Connection, Fault> {
        // SQLite gives `-wal` and `-shm` the mode of the main file.
        drop(os::open_private(&self.path)?);
        let connection = Connection::open(&self.path)?;
        connection.busy_timeout(LOCKED_LIMIT)?;
        let is_set_up = format::is_set_up(&connection)?;
        // A commit is not synced: it outlasts a crash of the process, if not of the machine.
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
        connection.pragma_update(None, "cache_size", -PAGE_CACHE_KIB)?;
        if !is_set_up {
            connection.execute_batch(SCHEMA)?;
        }
        Ok(connection)
    }
}

fn write(connection: &mut Connection, batch: &CallBatch, now: Millis) -> rusqlite::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    put(&transaction, &batch.calls)?;
    if batch.lost > 0 {
        transaction.execute(
            "INSERT OR REPLACE INTO losses VALUES (?1, ?2, ?3, ?4)",
            params![NO_ROOM, batch.source.cast_signed(), batch.lost, now],
        )?;
    }
    drop_expired(&transaction, now - KEPT_FOR)?;
    for (share, name, most) in BOUNDS {
        drop_oldest(&transaction, share as i64, name, most)?;
    }
    transaction.commit()
}

/// The condition is that of [`CallRecord::supersedes`].
fn put(connection: &Connection, records: &[CallRecord]) -> rusqlite::Result<()> {
    let mut upsert = connection.prepare_cached(
        "INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
         ON CONFLICT (source, number) DO UPDATE SET
             revision = (SELECT max(revision) + 1 FROM calls), outcome = excluded.outcome,
             duration = excluded.duration, count = excluded.count
         WHERE (excluded.count, excluded.duration NOT NULL) > (count, duration NOT NULL)",
    )?;
    for record in records {
        upsert.execute(params![
            record.source.cast_signed(),
            record.number.cast_signed(),
            record.time_ms,
            record.program,
            record.pid,
            record.account,
            record.account_id,
            record.call,
            serde_json::json!(record.kind).as_str(),
            serde_json::json!(record.outcome).as_str(),
            record.duration_ms,
            record.count,
            record.share() as i64,
        ])?;
    }
    Ok(())
}

fn drop_expired(connection: &Connection, before: Millis) -> rusqlite::Result<()> {
    let calls =
        "DELETE FROM calls WHERE revision IN (SELECT revision FROM calls WHERE time < ?1 LIMIT ?2)";
    connection.prepare_cached(calls)?.execute([before, MOST_EXPIRED_AT_ONCE])?;
    connection.prepare_cached("DELETE FROM losses WHERE until < ?1")?.execute([before]).map(drop)
}

/// Cuts a share down to `most` rows, and notes what that has cost.
fn drop_oldest(connection: &Connection, share: i64, name: &str, most: i64) -> rusqlite::Result<()> {
    let mut select = connection.prepare_cached("SELECT size FROM shares WHERE share = ?1")?;
    let size: i64 = select.query_row([share], |row| row.get(0))?;
    if size <= most {
        return Ok(());
    }
    let mut delete = connection.prepare(
        "DELETE FROM calls WHERE revision IN
             (SELECT revision FROM calls WHERE share = ?1 ORDER BY time LIMIT ?2) RETURNING time",
    )?;
    let times = delete.query_map([share, size - most], |row| row.get(0))?;
    let until = times.collect::<Result<Vec<Millis>, _>>()?.into_iter().max();
    let what = format!("{name} were dropped, since the log keeps {most} of them at most");
    add_loss(connection, &what, size - most, until.unwrap_or(0))
}

fn add_loss(
    connection: &Connection,
    what: &str,
    count: i64,
    until: Millis,
) -> rusqlite::Result<()> {
    let upsert = "INSERT INTO losses VALUES (?1, 0, ?2, ?3)
         ON CONFLICT DO UPDATE SET count = count + ?2, until = max(until, ?3)";
    connection.execute(upsert, params![what, count, until]).map(drop)
}
