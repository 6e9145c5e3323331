//! A file of settings as it was read, and its replacement in one step.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use bearerd_proto::{Error, Result};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::document::{Edit, Format};
use crate::os;

/// Claude Code keeps its history in the same file as its servers.
const MAX_BYTES: u64 = 32 << 20;

pub struct SettingsFile {
    /// With symbolic links followed, so that they stay links.
    pub path: PathBuf,
    /// `None` if there is no file.
    pub text: Option<String>,
    pub value: Value,
    format: Format,
}

impl SettingsFile {
    pub fn read(path: &Path, format: Format) -> Result<Self> {
        let path = match fs::canonicalize(path) {
            Err(error) if path.is_symlink() => return Err(failure("follow", path, &error)),
            real => real.unwrap_or_else(|_| path.into()),
        };
        let text = read_text(&path)?;
        Self::with_text(path, text, format)
    }

    pub fn with_text(path: PathBuf, text: Option<String>, format: Format) -> Result<Self> {
        let value = format.parse(text.as_deref().unwrap_or_default());
        Ok(Self { value: value.map_err(|error| about(&path, error))?, path, text, format })
    }

    pub fn edited(&self, edits: &[Edit]) -> Result<String> {
        let text = self.format.edit(self.text.as_deref().unwrap_or_default(), edits);
        text.map_err(|error| about(&self.path, error))
    }

    pub fn check_writable(&self) -> Result<()> {
        if fs::metadata(&self.path).is_ok_and(|file| file.permissions().readonly()) {
            let error = Error::setup("it is read-only").remedy("make it writable");
            return Err(about(&self.path, error));
        }
        Ok(())
    }

    /// Makes it hold `text`, unless it has changed since it was read. `None` removes it.
    pub fn write(&self, text: Option<&str>) -> Result<()> {
        self.check_writable()?;
        replace(&self.path, self.text.as_deref(), text)
    }

    /// Takes back the writing of `text`, unless the file has changed since.
    pub fn take_back(&self, text: &str) -> Result<()> {
        replace(&self.path, Some(text), self.text.as_deref())
    }
}

/// A new file is private.
pub fn replace(path: &Path, expected: Option<&str>, text: Option<&str>) -> Result<()> {
    let cannot = |error| failure("write", path, &error);
    let draft = text.map(|text| draft(path, text)).transpose().map_err(cannot)?;
    if read_text(path)?.as_deref() != expected {
        let error = Error::setup("it changed meanwhile").remedy("close the host, and try again");
        return Err(about(path, error));
    }
    match draft {
        Some(draft) => draft.persist(path).map(drop).map_err(|failed| cannot(failed.error)),
        None => fs::remove_file(path).map_err(cannot),
    }
}

fn draft(path: &Path, text: &str) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::with_prefix_in(".bearerd-", folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(path) {
        os::copy_access(&old, draft.as_file())?;
    }
    draft.as_file().sync_all()?;
    Ok(draft)
}

pub fn read_text(path: &Path) -> Result<Option<String>> {
    let refuse = |cause, remedy| about(path, Error::setup(cause).remedy(remedy));
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        // Opening a pipe would wait for ever.
        Ok(file) if !file.is_file() => return Err(refuse("it is not a file", "move it away")),
        _ => {}
    }
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| failure("read", path, &error))? as u64 > MAX_BYTES {
        return Err(refuse("it is larger than 32 MiB", "shorten it"));
    }
    String::from_utf8(bytes).map(Some).map_err(|_| refuse("it is not UTF-8", "save it as UTF-8"))
}

fn failure(verb: &str, path: &Path, error: &io::Error) -> Error {
    Error::setup(format!("cannot {verb} {}: {error}", path.display()))
}

/// `error`, with the file that it is about.
pub fn about(path: &Path, error: Error) -> Error {
    let named = Error::setup(format!("{}: {}", path.display(), error.cause()));
    error.remedy.into_iter().fold(named, Error::remedy)
}
