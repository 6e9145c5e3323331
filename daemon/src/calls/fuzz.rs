//! Any bytes as the file of turns.

use tokio::time::Instant;

use super::journal::Journal;

/// The turns that it gives are past and in order, and one that is added reaches the next daemon.
pub fn journal(input: &[u8]) {
    let file = tempfile::NamedTempFile::new().expect("there is a folder for such files");
    std::fs::write(&file, input).expect("there is room");
    let journal = Journal::open(file.path());
    assert_eq!(journal.unknown_until(), None);
    for record in input.as_chunks::<16>().0 {
        let turns = journal.take_inherited((u128::from_le_bytes(*record) >> 64) as u64);
        assert!(turns.is_sorted() && turns.iter().all(|&turn| turn <= Instant::now()));
    }
    let key = Journal::key("account", Some("lane"));
    journal.record(key);
    assert!(!Journal::open(file.path()).take_inherited(key).is_empty());
}
