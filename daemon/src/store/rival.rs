//! A read-only look at which keys have tokens: in our cache, and in that of the
//! mcp-lsopenapi server.
//!
//! No token is read. A file that is missing, damaged or without the table has no rows.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use bearerd_proto::Paths;

use super::database::{open_read_only, wal_of};
use crate::clock::Millis;

/// Under .NET's local application data folder.
const RIVAL_CACHE: &str = "RedoxNet/LsOpenApi/token.db";

/// The hash of each app key in our cache at `path`, with its account's id.
pub fn cached_keys(path: &Path) -> Vec<(String, String)> {
    rows(path, "SELECT key, id FROM bearerd_tokens").unwrap_or_default()
}

/// The cool-downs in our cache at `path`, as JSON, by account id.
pub fn cached_limits(path: &Path) -> BTreeMap<String, String> {
    BTreeMap::from_iter(rows(path, "SELECT id, limits FROM bearerd_tokens").unwrap_or_default())
}

/// The ids of our accounts for whose key that server has a token that lives beyond `now`.
pub fn accounts_of_rival(paths: &Paths, now: Millis) -> BTreeSet<String> {
    let live = keys_of_rival(paths, now);
    let ours = cached_keys(paths.token_cache()).into_iter();
    ours.filter(|(key_hash, _)| live.contains(key_hash)).map(|(_, id)| id).collect()
}

/// The hash of each app key for which that server has a token that lives beyond `now`.
pub fn keys_of_rival(paths: &Paths, now: Millis) -> BTreeSet<String> {
    let tokens = |file: PathBuf| rows(&file, "SELECT key, expires_at_utc FROM tokens").ok();
    let is_live = |expiry: &str| {
        expiry.parse().is_ok_and(|time: jiff::Timestamp| time.as_millisecond() > now)
    };
    let all = rival_caches(paths).filter_map(tokens).flatten();
    all.filter(|(_, expiry)| is_live(expiry)).map(|(key_hash, _)| key_hash).collect()
}

/// On Windows the server shares our file. Elsewhere its folder depends on the OS and on
/// .NET's version.
fn rival_caches(paths: &Paths) -> impl Iterator<Item = PathBuf> {
    let shared = [Some(paths.clone()), Paths::of_user().ok()].into_iter().flatten();
    let in_home = |folder| Some(env::home_dir()?.join(folder));
    let data_folders = [
        env::var_os("XDG_DATA_HOME").map(PathBuf::from),
        in_home(".local/share"),
        in_home("Library/Application Support"),
    ];
    let own = data_folders.into_iter().flatten().map(|folder| folder.join(RIVAL_CACHE));
    shared.map(|paths| paths.token_cache().into()).chain(own)
}

/// Two columns. If the first is `SHA256(appkey):market`, it loses its market.
fn rows(path: &Path, query: &str) -> rusqlite::Result<Vec<(String, String)>> {
    // With no WAL the file is whole, and an ordinary reader would leave `-wal` and `-shm` behind.
    let connection = open_read_only(path, wal_of(path).exists())?;
    let mut query = connection.prepare(query)?;
    let rows = query.query_map([], |row| {
        let key: String = row.get(0)?;
        Ok((key.split(':').next().unwrap_or_default().to_owned(), row.get(1)?))
    })?;
    Ok(rows.flatten().collect())
}
