//! Files that earlier builds wrote still open whole, and serve. See the note beside them.

mod calls_and_moves;
mod migration;
#[cfg(target_os = "linux")]
mod records;
#[cfg(target_os = "linux")]
mod with_turns;

const ORIGIN: &str = "http://127.0.0.1:1";

/// The same records in each format of `credentials.db`.
const DATABASES: [&[u8]; 2] =
    [include_bytes!("0.1.0/credentials.db"), include_bytes!("checksummed/credentials.db")];
