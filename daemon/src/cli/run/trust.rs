//! The files that make the program trust the run's authority, beside the roots that it would have had.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bearerd_proto::{Error, Paths, Result};
use pem::{EncodeConfig, LineEnding, Pem};

use crate::os::{self, Lock};

/// A folder that lasts as long as the run. It is not in the OS's temporary folder, which is cleared
/// of old files while a program may run for weeks.
pub struct RunFolder {
    pub path: PathBuf,
    paths: Paths,
    /// Tells later runs that the folder is in use.
    lock: Option<Lock>,
}

impl RunFolder {
    pub fn create(paths: &Paths) -> Result<Self> {
        let all = paths.folder().join("runs");
        remove_those_of_killed_runs(paths, &all);
        let path = all.join(hex::encode(crate::secret::random_bytes::<6>()));
        let create = || {
            os::create_private_folder(&all)?;
            // The lock comes first, so that the folder is never there without it.
            let lock = Lock::try_take(&lock_of(&path))?.ok_or(io::ErrorKind::AlreadyExists)?;
            os::create_private_folder(&path).map(|()| lock)
        };
        Ok(Self {
            lock: Some(create().map_err(|error| unwritable(&all, &error))?),
            path,
            paths: paths.clone(),
        })
    }

    pub fn write(&self, name: &str, parts: &[&[u8]]) -> Result<PathBuf> {
        let path = self.path.join(name);
        let written = os::open_private(&path).and_then(|mut it| it.write_all(&parts.join(&b'\n')));
        written.map_err(|error| unwritable(&path, &error)).map(|()| path)
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        // Windows deletes no file that is open.
        self.lock.take();
        remove(&self.paths, &self.path);
    }
}

fn lock_of(folder: &Path) -> PathBuf {
    folder.with_extension("lock")
}

fn remove(paths: &Paths, folder: &Path) {
    os::remove_endpoint_of_run(paths, folder);
    let _ = fs::remove_dir_all(folder);
    let _ = fs::remove_file(lock_of(folder));
}

fn remove_those_of_killed_runs(paths: &Paths, all: &Path) {
    let entries = fs::read_dir(all).into_iter().flatten().flatten().map(|entry| entry.path());
    for folder in entries.filter(|it| it.is_dir() && Lock::owner(&lock_of(it)).is_none()) {
        remove(paths, &folder);
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::setup(format!("cannot write {} for the proxy: {error}", path.display()))
        .remedy("check the disk's space, or add `--no-proxy`")
}

/// The text of a file that the user has named, or of each file in such a folder. What cannot be
/// read gave the program no roots.
pub fn roots_in(path: &OsStr) -> Vec<u8> {
    let in_folder = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = in_folder.chain([path.into()]).filter(|file| file.is_file());
    // A folder has each root under its own name and under that of its hash.
    Vec::from_iter(files.flat_map(fs::read).collect::<BTreeSet<_>>()).join(&b'\n')
}

/// The platform's roots and Mozilla's, as PEM. One variable serves programs that use either.
pub fn usual_roots() -> Vec<u8> {
    let of_platform = rustls_native_certs::load_native_certs().certs;
    let all = of_platform.iter().chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
    // Python parses the whole file for each new connection, so no root is in it twice.
    let distinct: BTreeSet<&[u8]> = all.map(|root| &root[..]).collect();
    let blocks: Vec<_> = distinct.into_iter().map(|root| Pem::new("CERTIFICATE", root)).collect();
    pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF)).into()
}
