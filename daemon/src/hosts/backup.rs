//! Writing hosts' files with a private copy of each, and undoing that.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use bearerd_proto::{Error, Paths, Result, key_hash};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::{Edit, Fields};
use super::file::{SettingsFile, about, read_text, replace};
use super::host::Host;
use crate::os::{self, Lock};

/// The edits to one host's file.
pub struct Change {
    pub host: Host,
    pub file: SettingsFile,
    pub edits: Vec<Edit>,
}

/// `WRITE-N.json`, beside `WRITE-N.bak`, which is the file as it was.
#[derive(Serialize, Deserialize)]
struct Record {
    host: Host,
    path: PathBuf,
    written_digest: String,
    edits: Vec<Edit>,
}

/// What an undo did to one file.
pub struct Undone {
    pub path: PathBuf,
    pub restored: Vec<String>,
    /// The entries that were edited or removed since. With any, the copy is kept.
    pub edited: Vec<String>,
    pub copy: PathBuf,
}

/// The folder of backups, which one command at a time has.
pub struct Backups {
    pub folder: PathBuf,
    _lock: Lock,
}

impl Backups {
    pub fn open(paths: &Paths) -> Result<Self> {
        let folder = paths.folder().join("backups");
        let made =
            os::create_private_folder(paths.folder()).and(os::create_private_folder(&folder));
        let lock = made.and_then(|()| Lock::try_take(&folder.join("lock")));
        let busy = || Error::setup("another command is editing hosts' files").remedy("wait for it");
        let lock = lock.map_err(|error| os::unusable(&folder, &error))?.ok_or_else(busy)?;
        Ok(Self { folder, _lock: lock })
    }

    /// Each file of the folder, with the number of its write.
    fn files(&self) -> Result<BTreeSet<(u64, PathBuf)>> {
        let numbered = |file: fs::DirEntry| {
            Some((file.file_name().to_str()?.split('-').next()?.parse().ok()?, file.path()))
        };
        let files =
            fs::read_dir(&self.folder).map_err(|error| os::unusable(&self.folder, &error))?;
        Ok(files.flatten().filter_map(numbered).collect())
    }

    /// Makes every change, or none.
    pub fn write(&self, changes: &[Change]) -> Result<()> {
        let texts = changes.iter().map(|change| change.file.edited(&change.edits));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let number = self.files()?.last().map_or(1, |(last, _)| last.saturating_add(1));
        let record = |at| self.folder.join(format!("{number}-{at}.json"));
        for (at, (change, text)) in changes.iter().zip(&texts).enumerate() {
            let written =
                save(&record(at), change, text).and_then(|()| change.file.write(Some(text)));
            let Err(error) = written else { continue };
            discard(&record(at));
            for earlier in 0..at {
                // A file that cannot be taken back keeps its backup, for an undo.
                if changes[earlier].file.take_back(&texts[earlier]).is_ok() {
                    discard(&record(earlier));
                }
            }
            return Err(error);
        }
        Ok(())
    }

    /// Undoes the last write that touched any of `hosts`, in their files.
    pub fn undo(&self, hosts: &[Host]) -> Result<Vec<Result<Undone>>> {
        let (mut undone, mut last) = (Vec::new(), None);
        let is_record = |(_, path): &(u64, PathBuf)| path.extension() == Some("json".as_ref());
        for (number, path) in self.files()?.into_iter().rev().filter(is_record) {
            if last.is_some_and(|last| number < last) {
                break;
            }
            let damaged = |_| about(&path, Error::setup("it is damaged").remedy("remove it"));
            let text = read_text(&path)?.unwrap_or_default();
            let record: Record = serde_json::from_str(&text).map_err(damaged)?;
            if hosts.contains(&record.host) {
                last = Some(number);
                undone.push(restore(&path, record));
            }
        }
        Ok(undone)
    }
}

fn copy_of(record: &Path) -> PathBuf {
    record.with_extension("bak")
}

fn save(path: &Path, Change { host, file, edits }: &Change, written: &str) -> Result<()> {
    if let Some(text) = &file.text {
        replace(&copy_of(path), None, Some(text))?;
    }
    let (host, edits, written_digest) = (*host, edits.clone(), key_hash(written));
    let record =
        serde_json::to_string(&Record { host, path: file.path.clone(), written_digest, edits });
    replace(
        path,
        None,
        Some(&record.map_err(|it| about(&file.path, Error::setup(it.to_string())))?),
    )
}

fn discard(record: &Path) {
    let _ = (fs::remove_file(record), fs::remove_file(copy_of(record)));
}

fn restore(path: &Path, record: Record) -> Result<Undone> {
    let (file, copy) = (SettingsFile::read(&record.path, record.host.format())?, copy_of(path));
    let (mut restored, mut edited, mut edits) = (Vec::new(), Vec::new(), Vec::new());
    for edit in record.edits.iter().filter(|it| it.find(&file.value) != it.before.as_ref()) {
        let reversal = reversal(record.host, edit, &file.value);
        if reversal.is_some() { &mut restored } else { &mut edited }
            .extend(edit.keys.last().cloned());
        edits.extend(reversal);
    }
    let is_as_written = file.text.as_deref().map(key_hash) == Some(record.written_digest);
    match read_text(&copy)? {
        Some(original) if is_as_written => file.write(Some(&original))?,
        _ if edits.is_empty() => {}
        _ => file.write(Some(&file.edited(&edits)?))?,
    }
    if edited.is_empty() {
        discard(path);
    } else {
        fs::remove_file(path).map_err(|error| os::unusable(path, &error))?;
    }
    Ok(Undone { path: record.path, restored, edited, copy })
}

/// What takes `edit` back and keeps later edits of other fields. `None` if one is in the way.
fn reversal(host: Host, edit: &Edit, file: &Value) -> Option<Edit> {
    let (now, after) = (edit.find(file)?, edit.after.as_ref()?);
    let reversed = |after| Edit { keys: edit.keys.clone(), before: Some(now.clone()), after };
    // A host that rewrites its file may add or drop an empty field.
    let is_same = |key: &str| {
        let is_filled = |value: &&Value| value.as_object().is_none_or(|it| !it.is_empty());
        now.get(key).filter(is_filled) == after.get(key).filter(is_filled)
    };
    let Some(before) = &edit.before else {
        return now.keys().chain(after.keys()).all(|key| is_same(key)).then(|| reversed(None));
    };
    let keys = before.keys().chain(after.keys()).filter(|&key| before.get(key) != after.get(key));
    let mut fields: Fields = now.clone();
    for key in keys.map(String::as_str).chain([host.env_key()]) {
        if !is_same(key) {
            return None;
        }
        fields.remove(key);
        fields.extend(before.get(key).map(|value| (key.into(), value.clone())));
    }
    Some(reversed(Some(fields)))
}
