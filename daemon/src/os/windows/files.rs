//! Files and locks. They are private by the ACL that they inherit from the user's profile.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::FILE_SHARE_READ;

/// How long to retry a lock's file that a reader has open, such as [`Lock::owner`] or a virus scanner.
const SHARING_TIMEOUT: Duration = Duration::from_secs(5);

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// Opens a file for appending.
pub fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).open(path)
}

/// The new file inherits its folder's ACL, as the one that it replaces did.
pub fn copy_access(_from: &fs::Metadata, _file: &File) -> io::Result<()> {
    Ok(())
}

/// A file that holds its owner's pid, and that no other process can write or delete.
pub struct Lock(File);

impl Lock {
    /// `None` if another process has it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(true).share_mode(FILE_SHARE_READ);
        let began = Instant::now();
        loop {
            match options.open(path) {
                Ok(mut file) => {
                    file.write_all(std::process::id().to_string().as_bytes())?;
                    return Ok(Some(Self(file)));
                }
                Err(error) if !is_in_use(&error) => return Err(error),
                Err(_) if Self::owner(path).is_some() => return Ok(None),
                Err(error) if began.elapsed() > SHARING_TIMEOUT => return Err(error),
                Err(_) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    /// The pid that has the lock. It is 0 if we cannot see it.
    pub fn owner(path: &Path) -> Option<u32> {
        let probe = OpenOptions::new().read(true).share_mode(FILE_SHARE_READ).open(path);
        probe.err().filter(is_in_use)?;
        Some(fs::read_to_string(path).ok().and_then(|pid| pid.parse().ok()).unwrap_or(0))
    }

    /// Windows refuses to delete or rename an open file, or a folder above it.
    pub fn is_in_place(&self) -> bool {
        true
    }

    pub async fn displaced(&self) {
        std::future::pending().await
    }

    /// Sets the file's time of modification, which other processes can read.
    pub fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.0.set_modified(time)
    }
}

fn is_in_use(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32)
}
