//! `credentials.db` as it was at one moment, read whole and verified. Reading changes nothing.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::SystemTime;

use super::record::{Contents, Records};
use super::{format, wal_format};
use crate::store::database::{Fault, wal_of};

// From SQLite's file format.
const MAGIC: &[u8] = b"SQLite format 3\0";
const HEADER_BYTES: usize = 100;
const USER_VERSION_AT: usize = 60;
const SMALLEST_PAGE_BYTES: u64 = 512;

pub struct Snapshot {
    pub contents: Contents,
    pub is_wal_format: bool,
    /// `None` if there was no file.
    pub stamp: Option<Stamp>,
}

/// A file's length and time of change, which tell that it has been touched or replaced.
pub type Stamp = (u64, SystemTime);

pub fn stamp(path: &Path) -> io::Result<Option<Stamp>> {
    match path.metadata() {
        // Opening a pipe would wait for a writer.
        Ok(found) if !found.is_file() => Err(io::Error::other("it is not a file")),
        Ok(found) => Ok(Some((found.len(), found.modified()?))),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        Err(_) if path.is_symlink() => Err(io::Error::other("it is a link to a missing file")),
        Err(_) => Ok(None),
    }
}

impl Snapshot {
    /// Whether it has the records of a file that has since been deleted.
    pub fn is_in_memory_only(&self) -> bool {
        self.stamp.is_none() && !self.contents.records.is_empty()
    }

    pub fn read(path: &Path) -> Result<Self, Fault> {
        let stamp = stamp(path)?;
        let Some((length, _)) = stamp else {
            let contents = Contents { records: Records::new(), damaged: false };
            return Ok(Self { contents, is_wal_format: false, stamp });
        };
        // SQLite would take an empty file for a new one, and fill a short page with zeros.
        // Only a WAL can make up for a page that a crash left half written.
        let has_part_of_a_page = length % SMALLEST_PAGE_BYTES != 0 && !wal_of(path).exists();
        if length < SMALLEST_PAGE_BYTES || has_part_of_a_page {
            return Err(Fault::Damaged("it is cut short, or is not a database"));
        }
        let (contents, is_wal_format) = match version(path)? {
            0 => return Err(Fault::Damaged("its header is not that of bearerd's database")),
            1..format::VERSION => (wal_format::read(path)?, true),
            format::VERSION => (format::read(path)?, false),
            _ => return Err(Fault::Newer),
        };
        Ok(Self { contents, is_wal_format, stamp })
    }
}

/// The header's `user_version`, which decides how SQLite may open the file. 0 if it has none.
fn version(path: &Path) -> io::Result<u32> {
    let mut header = [0; HEADER_BYTES];
    File::open(path)?.read_exact(&mut header)?;
    let version = header[USER_VERSION_AT..].first_chunk().filter(|_| header.starts_with(MAGIC));
    Ok(version.map_or(0, |bytes| u32::from_be_bytes(*bytes)))
}
