//! A read-only look at which keys have tokens: in our cache, and in that of the
//! mcp-lsopenapi server.
//!
//! No token is read. A file that is missing, damaged or without the table has no rows.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use bearerd_proto::Paths;
use rusqlite::{Connection, OpenFlags};
use url::Url;

use crate::clock::Millis;

/// Under .NET's local application data folder.
const RIVAL_CACHE: &str = "RedoxNet/LsOpenApi/token.db";

/// The hash of each app key in our cache at `path`, with its account's id.
pub fn cached_keys(path: &Path) -> Vec<(String, String)> {
    rows(path, "SELECT key, id FROM bearerd_tokens").unwrap_or_default()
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

/// Two columns, of which the first is `SHA256(appkey):market` and loses its market.
fn rows(path: &Path, query: &str) -> rusqlite::Result<Vec<(String, String)>> {
    let connection = open(path)?;
    let mut query = connection.prepare(query)?;
    let rows = query.query_map([], |row| {
        let key: String = row.get(0)?;
        Ok((key.split(':').next().unwrap_or_default().to_owned(), row.get(1)?))
    })?;
    Ok(rows.flatten().collect())
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let mut uri =
        Url::from_file_path(path).map_err(|()| rusqlite::Error::InvalidPath(path.into()))?;
    // With no WAL the file is whole, and an ordinary reader would leave `-wal` and `-shm` behind.
    if !path.with_extension("db-wal").exists() {
        uri.set_query(Some("immutable=1"));
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(uri.as_str(), flags)
}
