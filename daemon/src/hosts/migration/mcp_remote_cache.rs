//! The OAuth logins that mcp-remote has saved. Only the names of its files are read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use md5::{Digest, Md5};
use serde_json::json;

pub const CACHE_VARIABLE: &str = "MCP_REMOTE_CONFIG_DIR";

/// Whether it has a login to `url`. A file's name is a digest of the URL and, in later versions,
/// of the `headers` too. So if those are not known, any login may be the one.
///
/// Its flags of OAuth also go into the digest, but an entry with one needs no other sign of OAuth.
pub fn has_login(
    folder: Option<&str>,
    url: &str,
    headers: Option<&BTreeMap<String, String>>,
) -> bool {
    let digests = headers.map(|headers| {
        [url.into(), format!("{url}|{}", json!(headers))].map(|it| hex::encode(Md5::digest(it)))
    });
    let usual = || Some(env::home_dir()?.join(".mcp-auth"));
    let folder = folder
        .map(Into::into)
        .or_else(|| env::var_os(CACHE_VARIABLE).map(Into::into))
        .or_else(usual);
    let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files = folder.into_iter().flat_map(list).flat_map(|version| list(version.path()));
    files.any(|file| {
        let name = file.file_name();
        let digest = name.to_str().and_then(|name| name.strip_suffix("_tokens.json"));
        digest.is_some_and(|digest| digests.as_ref().is_none_or(|it| it.contains(&digest.into())))
    })
}
