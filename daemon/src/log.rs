//! The log: stderr, or a file of bounded size.
//!
//! Only our own events pass, at any level. Libraries below us would log requests, secrets and all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bearerd_proto::{Error, Result, tidy};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

use crate::os;

pub const LEVEL_VARIABLE: &str = "BEARERD_LOG";
/// At this size the file replaces its one predecessor.
const MAX_FILE_BYTES: u64 = 1 << 20;

pub fn to_stderr() -> Result<()> {
    install(io::stderr)
}

pub fn to_file(path: PathBuf) -> Result<()> {
    install(Mutex::new(BoundedFile(path)))
}

/// Where a full log goes.
pub fn predecessor(log: &Path) -> PathBuf {
    log.with_extension("log.old")
}

/// The level that the environment asks for.
pub fn level() -> Result<LevelFilter> {
    match tidy(&std::env::var(LEVEL_VARIABLE).unwrap_or_default()) {
        "" => Ok(LevelFilter::INFO),
        level => level.parse().map_err(|_| {
            Error::setup(format!("{LEVEL_VARIABLE} is not a level"))
                .remedy("set it to error, warn, info, debug or trace")
        }),
    }
}

fn install(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) -> Result<()> {
    let lines = tracing_subscriber::fmt::layer().with_target(false).log_internal_errors(false);
    let ours = Targets::new().with_target("bearerd", level()?);
    tracing_subscriber::registry().with(lines.with_writer(writer)).with(ours).init();
    Ok(())
}

/// Opened for each line, which are few, so that the file may be deleted or shared.
struct BoundedFile(PathBuf);

impl BoundedFile {
    fn open(&self, line_bytes: usize) -> io::Result<File> {
        if fs::metadata(&self.0).is_ok_and(|file| file.len() + line_bytes as u64 > MAX_FILE_BYTES) {
            fs::rename(&self.0, predecessor(&self.0))?;
        }
        os::open_private(&self.0)
    }
}

impl Write for BoundedFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.open(line.len())?.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
