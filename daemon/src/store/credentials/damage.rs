//! What is wrong with `credentials.db`, in words, each with its remedy.

use std::path::Path;

use bearerd_proto::{Error, ErrorCode};
use url::Url;

use super::record::Key;
use super::snapshot::Snapshot;
use crate::store::database::Fault;

const MAX_LISTED: usize = 10;

/// The keys of the records whose text is gone.
pub fn lost(snapshot: &Snapshot) -> Vec<&Key> {
    let records = snapshot.contents.records.iter();
    records.filter(|(_, value)| value.text().is_none()).map(|(key, _)| key).collect()
}

/// `None` if the file is whole.
pub fn describe(path: &Path, snapshot: &Snapshot) -> Option<Error> {
    match &lost(snapshot)[..] {
        [] if !snapshot.contents.damaged => None,
        [] => {
            let cause = format!("{} is damaged, though no record is lost", path.display());
            let remedy =
                "check the disk and its space, and run `bearerd restart`, which rewrites the file";
            Some(error(cause).remedy(remedy))
        }
        keys => Some(records_lost(path, keys)),
    }
}

/// For a file that was rewritten from what could be verified. `copy` is the damaged one.
pub fn repaired(path: &Path, copy: &Path) -> Error {
    error(format!("{} was damaged, and has been rewritten with no record lost", path.display()))
        .remedy(format!("check the disk, then delete {}", copy.display()))
}

/// For a file that went missing under a running daemon.
pub fn deleted(path: &Path) -> Error {
    let cause = format!("{} was deleted or moved, and is restored from memory", path.display());
    let remedy = "to discard it, run `bearerd stop` first. `bearerd restart` clears this warning";
    error(cause).remedy(remedy)
}

pub fn records_lost(path: &Path, keys: &[&Key]) -> Error {
    let (mut names, mut remedies): (Vec<_>, Vec<_>) =
        keys.iter().map(|key| name_and_remedy(key)).unzip();
    if names.len() > MAX_LISTED {
        names.truncate(MAX_LISTED);
        names.push(format!("{} more", keys.len() - MAX_LISTED));
    }
    remedies.dedup();
    let restore = "restore the file from a backup and run `bearerd restart`";
    error(format!("{} is damaged, and has lost {}", path.display(), names.join(", ")))
        .remedy(format!("{restore}, or {}", remedies.join(", and ")))
}

fn name_and_remedy(key: &Key) -> (String, &'static str) {
    match key {
        Key::Name(record) => (format!("the name {}", record.name), "run `bearerd forget ID`"),
        Key::Login(account) => {
            // The rest of the URL can hold a key, and `doctor` repeats this text.
            let origin = Url::parse(account).map(|url| url.origin().ascii_serialization());
            let name = format!("a login to {}", origin.unwrap_or_default());
            (name, "run `bearerd logout URL` and log in again")
        }
        Key::Slot(name) => (
            format!("the slot {name:?}"),
            "replace the slot with `bearerd store save NAME` or `bearerd store clear NAME`",
        ),
    }
}

/// For a file of which nothing can be used.
pub fn unreadable(path: &Path, fault: &Fault) -> Error {
    let restore = "restore it or move it away, and run `bearerd restart`";
    let (cause, remedy) = match fault {
        // A changed byte in the header looks the same.
        Fault::Newer => (
            fault.to_string(),
            format!(
                "upgrade bearerd or, if no newer one has run here and so it is damaged, {restore}"
            ),
        ),
        _ if fault.is_the_disks() => {
            (fault.to_string(), "check the disk's space and the file's owner".into())
        }
        // SQLite's own message can quote the file.
        Fault::Sqlite(_) => ("it is damaged (SQLite cannot read it)".into(), restore.into()),
        _ => (format!("it is damaged ({fault})"), restore.into()),
    };
    error(format!("cannot read {}: {cause}, and it was left as it is", path.display()))
        .remedy(remedy)
}

fn error(message: String) -> Error {
    Error::new(ErrorCode::StoreUnreadable, message)
}
