//! An empty file that says that an account's row in the token cache is out of date.
//!
//! A full disk refuses the row, but still takes a file with no content. Without the mark, the next
//! daemon would serve a token that has been killed since, or ask the issuer again too soon.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use bearerd_proto::Paths;

use crate::clock::{self, Millis};

/// Its time of modification is that of the last request to the issuer.
pub struct StaleMark(PathBuf);

impl StaleMark {
    pub fn of(paths: &Paths, id: &str) -> Self {
        Self(paths.folder().join(format!("{}.stale", id.replace(':', "_"))))
    }

    /// The time of the last request to the issuer, if the mark is set.
    pub fn read(&self) -> Option<Millis> {
        let modified = fs::metadata(&self.0).ok()?.modified().ok()?;
        Some(clock::millis(modified.duration_since(UNIX_EPOCH).unwrap_or_default()))
    }

    /// A failure adds nothing to that of the row, which `status` shows.
    pub fn set(&self, last_attempt: Option<Millis>) {
        let time = UNIX_EPOCH + clock::duration(last_attempt.unwrap_or(0));
        let _ = File::create(&self.0).and_then(|file| file.set_modified(time));
    }

    pub fn clear(&self) {
        let _ = fs::remove_file(&self.0);
    }
}
