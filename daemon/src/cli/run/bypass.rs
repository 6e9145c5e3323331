//! Signs that a server, or another copy of it, will go round the gateway.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use bearerd_proto::Paths;

use super::variables::Variables;
use crate::issuer::Environment;
use crate::{clock, store};

const LARGEST_DOTENV: u64 = 1 << 20;

pub fn warnings(
    paths: &Paths,
    environment: &Environment,
    variables: &Variables,
    command: &[OsString],
) -> Vec<String> {
    let live = store::keys_of_rival(paths, clock::now().wall);
    let shared = environment.accounts.iter().filter(|keys| live.contains(&keys.identity.key_hash));
    let rivals = shared.map(|keys| {
        format!(
            "{}: an unwrapped mcp-lsopenapi server has a live token for this key, and the two \
             kill each other's tokens; start every copy with `bearerd run --`",
            keys.identity.name
        )
    });
    let files = dotenv_files(command).into_iter().filter_map(|file| overrides(&file, variables));
    rivals.chain(files).collect()
}

/// Those in the working folder, and in or beside whatever the command names.
fn dotenv_files(command: &[OsString]) -> BTreeSet<PathBuf> {
    let named = command.iter().map(Path::new).filter(|path| path.exists());
    let folders = named.filter_map(|path| if path.is_dir() { Some(path) } else { path.parent() });
    folders
        .chain([Path::new(".")])
        .filter_map(|folder| folder.join(".env").canonicalize().ok())
        .collect()
}

/// Only the names in the file are looked at: no key is ever taken from one.
fn overrides(file: &Path, variables: &Variables) -> Option<String> {
    fs::metadata(file).ok().filter(|file| file.is_file() && file.len() <= LARGEST_DOTENV)?;
    let bytes = zeroize::Zeroizing::new(fs::read(file).ok()?);
    let text = String::from_utf8_lossy(&bytes);
    let names = text.trim_start_matches('\u{feff}').lines().filter_map(|line| {
        let name = line.split_once('=')?.0.trim();
        Some(name.strip_prefix("export ").unwrap_or(name).trim())
    });
    let set: Vec<_> = names.filter(|name| variables.leading_to_gateway.contains(*name)).collect();
    (!set.is_empty()).then(|| {
        format!(
            "{} sets {}; a server that loads it over its environment goes round the gateway, so \
             take those lines out",
            file.display(),
            set.join(", ")
        )
    })
}
