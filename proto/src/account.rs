//! Account ids. An account is an issuer, an origin and an app key.

use sha2::{Digest, Sha256};

const ID_BYTES: usize = 8;

/// The id of an account, such as `ls@3f9a01c2d4e5b678`. It does not reveal the key.
pub fn account_id(issuer: &str, origin: &str, app_key: &str) -> String {
    let digest = Sha256::digest([issuer, origin, app_key].join("\0"));
    format!("{issuer}@{}", hex::encode(&digest[..ID_BYTES]))
}

/// Whether `account` is an id, as the URL of an MCP server is too. Anything else is a name.
pub fn is_account_id(account: &str) -> bool {
    account.contains('@') || is_server_url(account)
}

/// Whether `account` is meant as the URL of an MCP server.
pub fn is_server_url(account: &str) -> bool {
    account.contains('/')
}

/// `SHA256(appkey)` in hex: what stands for the app key on disk.
pub fn key_hash(app_key: &str) -> String {
    hex::encode(Sha256::digest(app_key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_changes_the_id() {
        let id = account_id("ls", "https://a", "key");
        assert!(is_account_id(&id));
        assert_ne!(id[3..], account_id("db", "https://a", "key")[3..]);
        assert_ne!(id, account_id("ls", "https://b", "key"));
        assert_ne!(id, account_id("ls", "https://a", "other"));
        assert_ne!(id, account_id("ls", "https://ak", "ey"));
    }
}
