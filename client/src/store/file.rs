//! A store in one private file.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bearerd_proto::{Error, ErrorCode, Result, printable};
use tempfile::NamedTempFile;

use super::credential_store::CredentialStore;
use crate::requester::lock;
use crate::transport::{create_private_folders, sync_folder};

/// A file that is replaced whole, so that a reader or a crash meets the old text or the new.
///
/// On Unix the file has mode 0600, and the folders made for it 0700. Writes through one value take
/// turns. Nothing is locked against other processes: the last write wins.
pub struct FileStore {
    path: PathBuf,
    access: Mutex<()>,
}

impl FileStore {
    /// The most that the file may hold.
    pub const MAX_BYTES: usize = 1 << 20;

    /// `path` must be absolute. Nothing is touched until the first call.
    pub fn new(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        if !path.is_absolute() || path.file_name().is_none() {
            return Err(Error::setup(
                "a file store needs the absolute path of a file (`~` is not expanded)",
            ));
        }
        Ok(Self { path, access: Mutex::default() })
    }

    fn read(&self) -> io::Result<String> {
        // Opening a pipe would wait for a writer.
        if !self.path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let mut text = String::new();
        File::open(&self.path)?.take(Self::MAX_BYTES as u64 + 1).read_to_string(&mut text)?;
        within_limit(&text)?;
        Ok(text)
    }

    fn replace(&self, folder: &Path, text: &str) -> io::Result<()> {
        within_limit(text)?;
        create_private_folders(folder)?;
        // It is made with mode 0600, and removed if anything fails.
        let mut draft = NamedTempFile::new_in(folder)?;
        draft.as_file_mut().write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(&self.path)?;
        sync_folder(folder)
    }

    fn remove(&self, folder: &Path) -> io::Result<()> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| sync_folder(folder)),
        }
    }
}

impl CredentialStore for FileStore {
    fn load(&self) -> Result<Option<String>> {
        let _guard = lock(&self.access);
        match self.read() {
            Ok(text) => Ok(Some(text)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => {
                let path = self.path.display();
                let cause = printable(&format!("cannot read {path}: {error}"));
                let remedy = "it was left as it is: restore it or move it away";
                Err(Error::new(ErrorCode::StoreUnreadable, cause).remedy(remedy))
            }
        }
    }

    fn save(&self, text: Option<String>) -> Result<()> {
        let _guard = lock(&self.access);
        let folder = self.path.parent().unwrap_or(&self.path);
        let saved = text.map_or_else(|| self.remove(folder), |text| self.replace(folder, &text));
        saved.map_err(|error| {
            let path = self.path.display();
            let cause = printable(&format!("cannot write {path}: {error}"));
            let remedy = "check the disk's space and the folder's owner";
            Error::new(ErrorCode::StoreUnwritable, cause).remedy(remedy)
        })
    }
}

fn within_limit(text: &str) -> io::Result<()> {
    match text.len() > FileStore::MAX_BYTES {
        true => Err(io::Error::other("a file store holds at most 1 MiB")),
        false => Ok(()),
    }
}
