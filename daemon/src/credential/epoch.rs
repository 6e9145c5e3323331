//! When an account was last revoked or forgotten. A gateway notes this as it lets a token in, and
//! the token opens it only while this stays the same.
//!
//! It is the time of modification of an empty file, which a full disk still takes. It is not in the
//! token cache, since losing that must not lock out the programs that are running.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use bearerd_proto::Paths;
use tracing::warn;

use crate::clock::{self, SECOND};
use crate::os;

/// The default is kept in memory alone.
#[derive(Default)]
pub struct Epoch {
    path: Option<PathBuf>,
    /// In Unix seconds, or 0 if the account was never revoked or forgotten.
    began: Cell<i64>,
}

impl Epoch {
    pub fn of(paths: &Paths, id: &str) -> Self {
        let path = paths.folder().join(format!("{}.revoked", id.replace(':', "_")));
        let modified = fs::metadata(&path).and_then(|file| file.modified()).ok();
        let since = modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self { path: Some(path), began: Cell::new(since.map_or(0, clock::millis) / SECOND) }
    }

    pub fn name(&self) -> String {
        self.began.get().to_string()
    }

    /// Begins another, with a new name even within the same second.
    pub fn end(&self) {
        self.began.update(|last| (clock::now().wall / SECOND).max(last + 1));
        let Some(path) = &self.path else { return };
        let time = UNIX_EPOCH + clock::duration(self.began.get() * SECOND);
        if let Err(error) = os::open_private(path).and_then(|file| file.set_modified(time)) {
            warn!(%error, "could not record a revocation for the next daemon");
        }
    }
}
