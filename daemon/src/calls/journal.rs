//! The latest turns, in a file, so that the next daemon counts them even after a `kill -9`.
//!
//! The file is a ring of records, each a limit's key and a time. It is never synced: it matters
//! for a second or so, and a crash of the machine takes longer than that.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use sha2::{Digest, Sha256};
use tokio::time::Instant;
use tracing::warn;

use super::history::{Rate, Spacing};
use crate::clock::{self, Millis, SECOND};
use crate::os;

const RECORDS: usize = 2048;
const RECORD_BYTES: usize = size_of::<u128>();

pub struct Journal {
    /// `None` if it could not be opened.
    file: Option<File>,
    opened: Instant,
    /// The index of the record to write next, which is where the file stands.
    next: Cell<usize>,
    /// The turns of earlier daemons, oldest first, until their limit is first used.
    inherited: RefCell<HashMap<u64, Vec<Instant>>>,
}

impl Journal {
    pub fn open(path: &Path) -> Self {
        let (next, inherited) = Default::default();
        let mut journal = Self { file: None, opened: Instant::now(), next, inherited };
        if let Err(error) = journal.load(path) {
            warn!("cannot keep turns in {}: {error}", path.display());
        }
        journal
    }

    fn load(&mut self, path: &Path) -> io::Result<()> {
        drop(os::open_private(path)?);
        let mut file = File::options().read(true).write(true).open(path)?;
        let (mut bytes, size) = (Vec::new(), RECORDS * RECORD_BYTES);
        (&file).take(size as u64).read_to_end(&mut bytes)?;
        // Its blocks are allocated now, so that a disk which fills up later costs no record.
        file.write_all(&vec![0; size - bytes.len()])?;

        let (wall, now) = (clock::now().wall, Instant::now());
        let mut turns = Vec::new();
        for (index, record) in bytes.as_chunks::<RECORD_BYTES>().0.iter().enumerate() {
            let record = u128::from_le_bytes(*record);
            let (key, time) = ((record >> 64) as u64, record as Millis);
            // One that lies ahead is from before the clock was set back.
            if time > 0 && time <= wall + SECOND {
                turns.push((time, index, key));
            }
        }
        turns.sort_unstable();
        for (time, index, key) in turns {
            self.next.set((index + 1) % RECORDS);
            let at = now.checked_sub(clock::duration(wall - time));
            self.inherited.get_mut().entry(key).or_default().extend(at);
        }
        file.seek(SeekFrom::Start((self.next.get() * RECORD_BYTES) as u64))?;
        self.file = Some(file);
        Ok(())
    }

    /// Stands for the limit of a lane, or of the whole key, in the file.
    pub fn key(account: &str, lane: Option<&str>) -> u64 {
        let name = lane.map_or_else(|| account.into(), |lane| format!("{account} {lane}"));
        u64::from_le_bytes(*Sha256::digest(name).first_chunk().expect("a digest has 32 bytes"))
    }

    /// The turns that earlier daemons granted under this limit, oldest first.
    pub fn take_inherited(&self, key: u64) -> Vec<Instant> {
        self.inherited.borrow_mut().remove(&key).unwrap_or_default()
    }

    /// Without the file, the last daemon may have used up any limit until this time, if it is ahead.
    pub fn unknown_until(&self) -> Option<Instant> {
        let end = || self.opened + Rate::new(1.0).span(Spacing::WithMargin);
        self.file.is_none().then(end).filter(|&end| end > Instant::now())
    }

    /// Notes a turn that is granted now. A failure is no reason to refuse the call.
    pub fn record(&self, key: u64) {
        let Some(mut file) = self.file.as_ref() else { return };
        // Rounded up, so that the turn never counts for too short a time.
        let time = clock::now().wall.unsigned_abs() + 1;
        let record = (u128::from(key) << 64 | u128::from(time)).to_le_bytes();
        if file.write_all(&record).is_ok() {
            self.next.set((self.next.get() + 1) % RECORDS);
            if self.next.get() == 0 {
                let _ = file.rewind();
            }
        }
    }
}
