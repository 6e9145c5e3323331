//! Files that only this user can read, and locks that name their owner.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, fcntl_getlk, geteuid};

/// The bits of a mode that give access to the group and to everyone.
pub(super) const OTHERS: u32 = 0o077;
pub(super) const OTHERS_WRITE: u32 = 0o022;
pub(super) const STICKY: u32 = 0o1000;

/// Makes the folder, or makes sure that no other user can put files in the one that is there.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let folder = fs::metadata(path)?;
    if folder.uid() != geteuid().as_raw() {
        Err(io::Error::other("the folder belongs to another user"))
    } else if folder.mode() & STICKY != 0 {
        Err(io::Error::other("the folder is shared with other users"))
    } else if folder.mode() & OTHERS_WRITE != 0 {
        fs::set_permissions(path, Permissions::from_mode(folder.mode() & !OTHERS_WRITE))
    } else {
        Ok(())
    }
}

/// Opens a file for appending. It is 0600 from its first byte, and is made so if it was not.
pub fn open_private(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    if file.metadata()?.mode() & OTHERS != 0 {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    Ok(file)
}

/// Gives `file` the owner, the group and the mode of the file that it is to replace.
pub fn copy_access(from: &fs::Metadata, file: &File) -> io::Result<()> {
    let own = file.metadata()?;
    if (own.uid(), own.gid()) != (from.uid(), from.gid()) {
        std::os::unix::fs::fchown(file, Some(from.uid()), Some(from.gid()))?;
    }
    file.set_permissions(from.permissions())
}

/// A lock that ends with its process at the latest. That process must not open the file again:
/// closing any descriptor of it releases the lock.
pub struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    /// `None` if another process has it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = open_private(path)?;
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => Ok(Some(Self { file, path: path.into() })),
            Err(Errno::AGAIN | Errno::ACCESS) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// The pid that has the lock, from the kernel and so never stale. It is 0 if we cannot see it.
    pub fn owner(path: &Path) -> Option<u32> {
        let held =
            fcntl_getlk(File::open(path).ok()?, &Flock::from(FlockType::WriteLock)).ok()??;
        Some(held.pid.map_or(0, |pid| pid.as_raw_pid().unsigned_abs()))
    }

    /// False once the file or a folder above it has been deleted or renamed, after which another
    /// process can lock the same path.
    pub fn is_in_place(&self) -> bool {
        match (self.file.metadata(), fs::metadata(&self.path)) {
            (Ok(ours), Ok(there)) => (ours.dev(), ours.ino()) == (there.dev(), there.ino()),
            (_, Err(error)) => {
                !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
            }
            (Err(_), Ok(_)) => false,
        }
    }

    /// Returns once it is no longer [in place](Self::is_in_place).
    pub async fn displaced(&self) {
        let mut changes = super::path_watch::PathWatch::new(&self.path);
        while self.is_in_place() {
            changes.next().await;
        }
    }

    /// Sets the file's time of modification, which other processes can read.
    pub fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.file.set_modified(time)
    }
}
