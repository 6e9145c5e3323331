//! Moves the folder that earlier versions kept in Windows's AppData.
//!
//! The move is one rename, so it is whole or has not happened. Until then [`Paths`] leads to the
//! former folder, so a move that must wait or fails takes nothing away.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use bearerd_proto::{Paths, printable};

use super::{locks, service};
use crate::os::{self, Lock};

/// [`try_move`], with its notes on stderr and in the log, since a client shows no stderr.
pub fn move_and_report(paths: &Paths) {
    for note in try_move(paths) {
        let line = format!("bearerd: {}\n", printable(&note));
        let _ = io::stderr().write_all(line.as_bytes());
        let _ = os::open_private(&paths.log()).and_then(|mut log| log.write_all(line.as_bytes()));
    }
}

/// Moves the folder if that is due and nobody has it. Gives what the user should know.
pub fn try_move(paths: &Paths) -> Vec<String> {
    let mut notes = Vec::new();
    let owned = [paths.lock(), locks::start(paths), service::change_lock(paths)];
    if paths.former_folders().is_empty() || owned.iter().any(|lock| Lock::owner(lock).is_some()) {
        return notes;
    }
    let from = paths.folder();
    if let Some(to) = paths.destination() {
        let moved = check_free(paths)
            .and_then(|()| make_way(from, to, &mut notes))
            .and_then(|()| fs::rename(from, to));
        let (from, to) = (from.display(), to.display());
        match moved {
            Ok(()) => notes.push(format!("moved {from} to {to}")),
            Err(why) if paths.destination().is_some() => {
                notes.push(format!("still using {from}, which cannot move to {to} yet: {why}"));
            }
            // Another process was first.
            Err(_) => {}
        }
    }
    if paths.destination().is_none() {
        let left = paths.former_folders().into_iter();
        notes.extend(left.filter(|it| Paths::in_folder(it).credentials().exists()).map(|left| {
            // Under its old name it would share the pipe of the folder in use.
            format!(
                "{} is in use, and {} was left as it is. To reach its logins and slots, give it \
                 another name first, and set BEARERD_HOME to that. Or else delete it",
                paths.folder().display(),
                left.display()
            )
        }));
    }
    notes
}

fn check_free(paths: &Paths) -> io::Result<()> {
    if !locks::holders(paths).is_empty() {
        Err(io::Error::other(
            "a key holder has it open until `bearerd stop`, or until you sign out of Windows",
        ))
    } else if Paths::in_folder(paths.folder()).token_cache().exists() {
        Err(io::Error::other("it has a token.db, so some program's BEARERD_HOME names it"))
    } else if config_names_folder(paths) {
        Err(io::Error::other("config.toml names a file in it"))
    } else {
        Ok(())
    }
}

/// Such a file may be a login's store, which would not be found again.
fn config_names_folder(paths: &Paths) -> bool {
    let plain = |text: &str| text.to_lowercase().replace('\\', "/").replace("//", "/");
    let config = plain(&fs::read_to_string(paths.config()).unwrap_or_default());
    let folders = paths.former_folders();
    folders.iter().any(|folder| config.contains(&plain(&folder.join("").to_string_lossy())))
}

/// No daemon has run in `to`, but the user may have put files there. They join those in `from`,
/// one rename each, and replace none.
fn make_way(from: &Path, to: &Path, notes: &mut Vec<String>) -> io::Result<()> {
    if to.is_symlink() {
        return Err(io::Error::other("that is a link"));
    } else if !to.exists() {
        return Ok(());
    }
    for entry in fs::read_dir(to)? {
        let entry = entry?;
        let mut name = entry.file_name();
        while from.join(&name).symlink_metadata().is_ok() {
            name.push(".unused");
        }
        fs::rename(entry.path(), from.join(&name))?;
        if name != entry.file_name() {
            let (path, name) = (entry.path(), name.display());
            notes.push(format!("kept {} as {name}, since both folders had one", path.display()));
        }
    }
    fs::remove_dir(to)
}
