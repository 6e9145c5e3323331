//! One SQLite file, worked on by one thread in the order asked, so that no disk holds
//! up the event loop.
//!
//! The file is open only while there is work. An idle daemon then holds no page cache, and a file
//! that is deleted or replaced meanwhile is noticed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode};
use rusqlite::ErrorCode::{
    CannotOpen, DatabaseBusy, DatabaseCorrupt, DiskFull, NotADatabase, OutOfMemory, ReadOnly,
    SystemIoFailure,
};
use rusqlite::{Connection, OpenFlags};
use tokio::sync::oneshot;
use url::Url;

const CLOSE_WHEN_IDLE_FOR: Duration = Duration::from_secs(1);
pub const LOCKED_LIMIT: Duration = Duration::from_secs(2);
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
    #[error("{0}")]
    Damaged(&'static str),
}

impl Fault {
    /// Whether SQLite finds the file to be no sound database.
    pub fn is_corruption(&self) -> bool {
        matches!(self, Self::Sqlite(error) if matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase)))
    }

    /// Whether it says nothing against the file's content, which must then not be given up.
    pub fn is_the_disks(&self) -> bool {
        match self {
            Self::Sqlite(error) => matches!(
                error.sqlite_error_code(),
                Some(
                    CannotOpen | DatabaseBusy | DiskFull | OutOfMemory | ReadOnly | SystemIoFailure
                )
            ),
            Self::Io(_) | Self::Slow => true,
            Self::Newer | Self::Damaged(_) => false,
        }
    }
}

/// The thread's side of a [`Database`]. It opens itself when a job needs that.
pub trait DatabaseFile: Send + 'static {
    fn is_open(&self) -> bool;
    fn close(&mut self);
}

type Job<F> = Box<dyn FnOnce(&mut F) + Send>;

pub struct Database<F> {
    pub path: PathBuf,
    jobs: Sender<Job<F>>,
}

impl<F: DatabaseFile> Database<F> {
    pub fn new(path: &Path, file: F) -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        std::thread::Builder::new().name("store".into()).spawn(move || work(file, &queue))?;
        Ok(Self { path: path.into(), jobs })
    }

    /// A job that fails leaves the file closed.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut F) -> Result<T, Fault> + Send + 'static,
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

    /// Returns once the jobs before it are done. A WAL is folded into its file.
    pub async fn close(&self) {
        let close = |file: &mut F| {
            file.close();
            Ok(())
        };
        let _ = self.run(close).await;
    }

    pub fn unwritable(&self, fault: &Fault) -> Error {
        let path = self.path.display();
        let cause = format!("cannot write {path}: {fault}");
        Error::new(ErrorCode::StoreUnwritable, cause)
            .remedy("check the disk's space and the file's owner")
    }
}

fn work<F: DatabaseFile>(mut file: F, queue: &Receiver<Job<F>>) {
    loop {
        let job = match file.is_open() {
            true => queue.recv_timeout(CLOSE_WHEN_IDLE_FOR),
            false => queue.recv().map_err(RecvTimeoutError::from),
        };
        match job {
            Ok(job) => job(&mut file),
            Err(RecvTimeoutError::Timeout) => file.close(),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

/// The write-ahead log that SQLite keeps beside the database at `path` in WAL mode.
pub fn wal_of(path: &Path) -> PathBuf {
    with_suffix(path, "-wal")
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Opens a database for reading. Unless `with_wal`, any WAL is ignored and none is made.
pub fn open_read_only(path: &Path, with_wal: bool) -> rusqlite::Result<Connection> {
    let mut uri =
        Url::from_file_path(path).map_err(|()| rusqlite::Error::InvalidPath(path.into()))?;
    if !with_wal {
        uri.set_query(Some("immutable=1"));
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(uri.as_str(), flags)
}
