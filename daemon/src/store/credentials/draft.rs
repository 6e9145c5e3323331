//! The next `credentials.db`, written beside it and then renamed over it.
//!
//! A change in place is whole only together with its WAL or rollback journal. After a rename, the
//! one file is whole at every instant: it is the old one or the new one, and never half made.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::os;
use crate::store::database::{Fault, LOCKED_LIMIT, with_suffix};

const RENAME_PAUSE: Duration = Duration::from_millis(5);

/// Dropping it removes its file.
pub struct Draft {
    target: PathBuf,
}

impl Draft {
    /// An empty one.
    pub fn of(target: &Path) -> io::Result<Self> {
        os::create_private_folder(folder_of(target))?;
        // A link, as to an encrypted disk, must go on leading to the credentials.
        let target = if target.is_symlink() { target.canonicalize()? } else { target.into() };
        let draft = Self { target };
        // A crash may have left one.
        let _ = fs::remove_file(draft.path());
        os::open_private(&draft.path())?;
        Ok(draft)
    }

    fn path(&self) -> PathBuf {
        with_suffix(&self.target, ".new")
    }

    pub fn copy_target(&self) -> io::Result<()> {
        fs::copy(&self.target, self.path()).map(drop)
    }

    pub fn edit(&self, edit: impl FnOnce(&Connection) -> Result<(), Fault>) -> Result<(), Fault> {
        let mut connection = Connection::open(self.path())?;
        // A draft that fails is thrown away, and one that is finished is synced as a whole.
        connection.execute_batch(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON",
        )?;
        let transaction = connection.transaction()?;
        edit(&transaction)?;
        Ok(transaction.commit()?)
    }

    /// Returns once the new file would outlast a power cut.
    pub fn replace_target(self) -> io::Result<()> {
        File::options().write(true).open(self.path())?.sync_all()?;
        let began = Instant::now();
        while let Err(error) = fs::rename(self.path(), &self.target) {
            // Windows refuses while a reader, such as a virus scanner, has the file open.
            if error.kind() != ErrorKind::PermissionDenied || began.elapsed() > LOCKED_LIMIT {
                return Err(error);
            }
            std::thread::sleep(RENAME_PAUSE);
        }
        match File::open(folder_of(&self.target)) {
            // Windows cannot open a folder as a file.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
            folder => folder?.sync_all(),
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.path());
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
