//! The thread's side of `credentials.db`: its records in memory, and each save.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use bearerd_proto::Error;
use tracing::warn;

use super::draft::Draft;
use super::record::{Change, Records};
use super::snapshot::{Snapshot, stamp};
use super::{damage, format, wal_format};
use crate::os;
use crate::store::database::{DatabaseFile, Fault, with_suffix};

/// What was wrong with the file when it was last read or written.
#[derive(Clone, Default)]
pub struct Warning(Arc<Mutex<Option<Error>>>);

impl Warning {
    pub fn get(&self) -> Option<Error> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn set(&self, new: Option<Error>) {
        let old = std::mem::replace(
            &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner),
            new.clone(),
        );
        if let Some(new) = new.filter(|new| old.as_ref() != Some(new)) {
            warn!("{new}");
        }
    }
}

pub struct CredentialsFile {
    path: PathBuf,
    /// Kept between jobs, so that deleting the file under a running daemon loses nothing.
    snapshot: Option<Snapshot>,
    is_open: bool,
    /// Whether we have written the file since the snapshot was read. Only then may a save start
    /// from a copy of it: damage to an index or the list of free pages shows in no checksum.
    is_freshly_written: bool,
    was_deleted: bool,
    /// Our copy of a file whose damage cost no record.
    repaired_from: Option<PathBuf>,
    warning: Warning,
}

impl DatabaseFile for CredentialsFile {
    fn is_open(&self) -> bool {
        self.is_open
    }

    fn close(&mut self) {
        self.is_open = false;
    }
}

impl CredentialsFile {
    pub fn new(path: &Path, warning: Warning) -> Self {
        let (snapshot, is_open, is_freshly_written, was_deleted, repaired_from) =
            Default::default();
        let path = path.into();
        Self { path, snapshot, is_open, is_freshly_written, was_deleted, repaired_from, warning }
    }

    /// Reading makes no file.
    pub fn records(&mut self) -> Result<&Records, Fault> {
        let snapshot = self.take_snapshot()?;
        Ok(&self.snapshot.insert(snapshot).contents.records)
    }

    /// Makes all of `changes` or none.
    pub fn save(&mut self, changes: Vec<Change>) -> Result<(), Fault> {
        let mut snapshot = self.take_snapshot()?;
        let written = self.write(&mut snapshot, changes);
        self.report(&snapshot);
        self.snapshot = Some(snapshot);
        written.map(drop)
    }

    /// Reads and verifies the whole file again. If it has been deleted, it is written anew.
    pub fn check(&mut self) -> Result<(), Fault> {
        self.close();
        self.records()?;
        match self.snapshot.as_ref().is_some_and(Snapshot::is_in_memory_only) {
            true => self.save(Vec::new()),
            false => Ok(()),
        }
    }

    fn take_snapshot(&mut self) -> Result<Snapshot, Fault> {
        let is_current = |old: &mut Snapshot| stamp(&self.path).is_ok_and(|now| now == old.stamp);
        if let Some(snapshot) = self.snapshot.take_if(|old| self.is_open && is_current(old)) {
            return Ok(snapshot);
        }
        let old = self.snapshot.take();
        self.is_freshly_written = false;
        let mut snapshot = Snapshot::read(&self.path)
            .inspect_err(|fault| self.warning.set(Some(damage::unreadable(&self.path, fault))))?;
        if let Some(old) = old.filter(|_| snapshot.stamp.is_none()) {
            snapshot.contents.records = old.contents.records;
        }
        self.was_deleted |= snapshot.is_in_memory_only();
        self.is_open = true;
        if self.path.metadata().is_ok_and(|found| os::access_flaw(&found).is_some()) {
            // This makes it private again. On a read-only disk it still serves.
            let _ = os::open_private(&self.path);
        }
        // A file that has lost a record is left as it is, for as long as nothing is saved.
        let is_repairable = snapshot.contents.damaged && damage::lost(&snapshot).is_empty();
        if snapshot.is_wal_format || is_repairable {
            match self.write(&mut snapshot, Vec::new()) {
                Ok(copy) if is_repairable => self.repaired_from = copy,
                Ok(_) => {}
                Err(fault) => warn!("cannot rewrite {} yet: {fault}", self.path.display()),
            }
        }
        self.report(&snapshot);
        Ok(snapshot)
    }

    fn report(&self, snapshot: &Snapshot) {
        let copy = self.repaired_from.as_deref().filter(|copy| copy.exists());
        let repaired = copy.map(|copy| damage::repaired(&self.path, copy));
        let deleted = self.was_deleted.then(|| damage::deleted(&self.path));
        self.warning.set(damage::describe(&self.path, snapshot).or(repaired).or(deleted));
    }

    /// Returns where the old file was kept, if it was damaged.
    fn write(
        &mut self,
        snapshot: &mut Snapshot,
        changes: Vec<Change>,
    ) -> Result<Option<PathBuf>, Fault> {
        let draft = Draft::of(&self.path)?;
        if self.is_freshly_written {
            draft.copy_target()?;
        }
        draft.edit(|connection| {
            if !self.is_freshly_written {
                format::create(connection, &snapshot.contents.records)?;
            }
            changes.iter().try_for_each(|(key, value)| format::put(connection, key, value.as_ref()))
        })?;
        if snapshot.is_wal_format {
            wal_format::fold_wal(&self.path)?;
        }
        let copy = snapshot.contents.damaged.then(|| self.keep_copy()).transpose()?;
        draft.replace_target()?;

        for (key, value) in changes {
            match value {
                Some(value) => snapshot.contents.records.insert(key, value),
                None => snapshot.contents.records.remove(&key),
            };
        }
        (snapshot.contents.damaged, snapshot.is_wal_format) = (false, false);
        (snapshot.stamp, self.is_freshly_written) = (stamp(&self.path)?, true);
        Ok(copy)
    }

    /// The copy is named after its content, so that it never replaces that of earlier damage.
    fn keep_copy(&self) -> std::io::Result<PathBuf> {
        let bytes = fs::read(&self.path)?;
        let suffix = format!(".damaged-{}", hex::encode(&format::sha256(&bytes)[..4]));
        let path = with_suffix(&self.path, &suffix);
        let _ = fs::remove_file(&path);
        let mut copy = os::open_private(&path)?;
        copy.write_all(&bytes).and_then(|()| copy.sync_all())?;
        Ok(path)
    }
}
