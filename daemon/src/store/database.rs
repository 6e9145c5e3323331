//! One SQLite file, worked on by one thread in the order asked, so that no disk holds
//! up the event loop.
//!
//! The file is open only while there is work. An idle daemon then holds no page cache, and one that
//! is deleted or replaced meanwhile is noticed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode};
use rusqlite::Connection;
use rusqlite::ErrorCode::{CannotOpen, DatabaseBusy, DiskFull, ReadOnly, SystemIoFailure};
use tokio::sync::oneshot;

use crate::os;

const CLOSE_WHEN_IDLE_FOR: Duration = Duration::from_secs(1);
const LOCKED_LIMIT: Duration = Duration::from_secs(2);
/// A caller waits this long for the disk. The work itself still runs to its end.
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("the disk does not answer")]
    Slow,
    #[error("it was written by a newer bearerd")]
    Newer,
}

impl Fault {
    /// Whether it says nothing against the file's content, which must then not be given up.
    pub fn is_the_disks(&self) -> bool {
        match self {
            Self::Sqlite(error) => matches!(
                error.sqlite_error_code(),
                Some(CannotOpen | DatabaseBusy | DiskFull | ReadOnly | SystemIoFailure)
            ),
            Self::Io(_) | Self::Slow => true,
            Self::Newer => false,
        }
    }
}

/// Makes the tables of a connection that has just been opened.
pub type Schema = fn(&mut Connection) -> Result<(), Fault>;

type Job = Box<dyn FnOnce(&mut File) + Send>;

pub struct Database {
    pub path: PathBuf,
    jobs: Sender<Job>,
}

impl Database {
    pub fn new(path: &Path, schema: Schema) -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let file = File { path: path.into(), schema, connection: None };
        std::thread::Builder::new().name("store".into()).spawn(move || file.work(&queue))?;
        Ok(Self { path: path.into(), jobs })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut File) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let (finish, finished) = oneshot::channel();
        let _ = self.jobs.send(Box::new(move |file| {
            let outcome = job(file);
            if outcome.is_err() {
                file.close();
            }
            let _ = finish.send(outcome);
        }));
        let outcome = tokio::time::timeout(PATIENCE, finished).await;
        outcome.ok().and_then(Result::ok).unwrap_or(Err(Fault::Slow))
    }

    /// Folds the WAL into the file, so that a copy of the file alone is whole.
    pub async fn close(&self) {
        let close = |file: &mut File| {
            file.close();
            Ok(())
        };
        let _ = self.run(close).await;
    }

    pub fn unwritable(&self, fault: &Fault) -> Error {
        let path = self.path.display();
        let message =
            format!("cannot write {path}: {fault}; check the disk's space and the file's owner");
        Error::new(ErrorCode::StoreUnwritable, message)
    }
}

/// The thread's side of a [`Database`].
pub struct File {
    pub path: PathBuf,
    schema: Schema,
    connection: Option<Connection>,
}

impl File {
    fn work(mut self, queue: &Receiver<Job>) {
        loop {
            let job = match self.connection {
                Some(_) => queue.recv_timeout(CLOSE_WHEN_IDLE_FOR),
                None => queue.recv().map_err(RecvTimeoutError::from),
            };
            match job {
                Ok(job) => job(&mut self),
                Err(RecvTimeoutError::Timeout) => self.close(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    pub fn exists(&self) -> io::Result<bool> {
        self.path.try_exists()
    }

    pub fn close(&mut self) {
        self.connection = None;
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

    fn open(&self) -> Result<Connection, Fault> {
        // SQLite gives `-wal` and `-shm` the mode of the main file, so that is made private first.
        os::create_private_folder(self.path.parent().unwrap_or(&self.path))?;
        drop(os::open_private(&self.path)?);
        let mut connection = Connection::open(&self.path)?;
        connection.busy_timeout(LOCKED_LIMIT)?;
        // On macOS a plain `fsync` leaves the data in the drive's cache.
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON",
        )?;
        (self.schema)(&mut connection)?;
        // Last, since it writes to the file, and one that the schema refuses must stay as it is.
        connection.execute_batch("PRAGMA journal_mode = WAL")?;
        Ok(connection)
    }
}
