//! `credentials.db`: the names, logins and slots, which cannot be rebuilt.
//!
//! The file by itself holds every acknowledged save. Damage is named, stops only what needs a
//! damaged record, and never resets anything. A file that is newer than we are is refused.

mod damage;
mod db;
mod draft;
mod file;
mod format;
mod inspection;
mod record;
mod slots;
mod snapshot;
mod wal_format;

pub use db::CredentialsDb;
pub use inspection::Inspection;
pub use record::NameRecord;
pub use slots::Slots;
