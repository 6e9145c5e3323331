//! The thread's side of `token.db`: a SQLite file in WAL mode, changed in place.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::database::{DatabaseFile, Fault, LOCKED_LIMIT, open_read_only, wal_of};
use crate::os;

const TABLE: &str = "CREATE TABLE IF NOT EXISTS bearerd_tokens (
    id TEXT PRIMARY KEY, key TEXT NOT NULL, issuer TEXT NOT NULL, origin TEXT NOT NULL,
    sealed BLOB, limits TEXT NOT NULL
)";

pub struct TokenFile {
    pub path: PathBuf,
    connection: Option<Connection>,
}

impl DatabaseFile for TokenFile {
    fn is_open(&self) -> bool {
        self.connection.is_some()
    }

    fn close(&mut self) {
        self.connection = None;
    }
}

impl TokenFile {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), connection: None }
    }

    pub fn exists(&self) -> io::Result<bool> {
        self.path.try_exists()
    }

    /// The connection, to a file that is made if there is none.
    pub fn connection(&mut self) -> Result<&mut Connection, Fault> {
        let exists = self.exists()?;
        let connection = match self.connection.take().filter(|_| exists) {
            Some(connection) => connection,
            None => self.open()?,
        };
        Ok(self.connection.insert(connection))
    }

    /// A connection for reading on a full disk, where SQLite cannot make the WAL's `-shm` index.
    pub fn open_without_space(&mut self) -> rusqlite::Result<Connection> {
        self.close();
        if !wal_of(&self.path).metadata().is_ok_and(|wal| wal.len() > 0) {
            return open_read_only(&self.path, false);
        }
        // A connection that shares the file with nobody keeps that index in memory.
        let connection = Connection::open(&self.path)?;
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        Ok(connection)
    }

    fn open(&self) -> Result<Connection, Fault> {
        // SQLite gives `-wal` and `-shm` the mode of the main file, so that is made private first.
        os::create_private_folder(self.path.parent().unwrap_or(&self.path))?;
        drop(os::open_private(&self.path)?);
        let connection = Connection::open(&self.path)?;
        connection.busy_timeout(LOCKED_LIMIT)?;
        // On macOS a plain `fsync` leaves the data in the drive's cache.
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON",
        )?;
        connection.execute_batch(TABLE)?;
        connection.execute_batch("PRAGMA journal_mode = WAL")?;
        Ok(connection)
    }
}
