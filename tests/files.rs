//! Where the files are, what they look like, and who may read them.

use bearerd::sandbox::Keys;
use sha2::{Digest, Sha256};

use crate::support::{FakeLs, Home};

#[test]
fn the_cache_is_in_wal_mode_with_a_row_keyed_by_hash_and_market() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.set("LS_MARKET", "virtual").token();
    let cache = home.database(home.paths().token_cache());
    let text = |query| cache.query_one(query, [], |row| row.get::<_, String>(0)).unwrap();
    let hash = hex::encode(Sha256::digest(Keys::default().app_key));
    assert_eq!(text("PRAGMA journal_mode"), "wal");
    assert_eq!(text("SELECT key FROM bearerd_tokens"), format!("{hash}:virtual"));
}

#[test]
fn another_programs_table_in_the_cache_is_left_alone() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let theirs = "CREATE TABLE tokens (key TEXT, token TEXT);
        INSERT INTO tokens VALUES ('their key', 'their token'); PRAGMA user_version = 7";
    home.database(home.paths().token_cache()).execute_batch(theirs).unwrap();
    assert!(ls.accepts(&home.token()));
    assert_eq!(home.status().warnings, [""; 0]);
    home.run(&["forget", "ls"]).success();
    home.stop();

    let query = "SELECT key, token, user_version FROM tokens, pragma_user_version";
    let cache = home.database(home.paths().token_cache());
    let row: (String, String, u32) = cache.query_one(query, [], |row| row.try_into()).unwrap();
    assert_eq!(row, ("their key".into(), "their token".into(), 7));
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::support::{BEARERD, Process};

    const CACHE: &str = ".local/share/redoxnet/lsopenapi/token.db";

    #[test]
    fn the_default_paths_come_from_home_alone() {
        let ls = FakeLs::start();
        let mut home = Home::with_keys(&ls);
        let elsewhere = home.root().join("elsewhere");
        home.unset("BEARERD_HOME");
        for name in ["XDG_DATA_HOME", "XDG_RUNTIME_DIR", "XDG_STATE_HOME", "TMPDIR"] {
            home.set(name, &elsewhere);
        }
        home.token();
        assert!(home.root().join(CACHE).is_file());
        assert!(home.root().join(".local/share/bearerd/bearerd.sock").exists());
        assert!(!elsewhere.exists());
    }

    #[test]
    fn everything_is_private_under_umask_0() {
        let ls = FakeLs::start();
        let mut home = Home::with_keys(&ls);
        home.unset("BEARERD_HOME");
        let script = ["-c", r#"umask 0; exec "$0" token"#, BEARERD];
        Process::spawn(home.program("sh").args(script)).finish().success();
        // A reader keeps `-wal` and `-shm` in place when the daemon closes the file.
        let reader = home.database(home.root().join(CACHE));
        reader.execute_batch("SELECT count(*) FROM bearerd_tokens").unwrap();

        let mut names = Vec::new();
        for path in home.entries() {
            let Ok(metadata) = path.metadata() else { continue };
            let private = if metadata.is_dir() { "700" } else { "600" };
            let mode = format!("{:o}", metadata.permissions().mode() & 0o7777);
            assert_eq!(mode, private, "{}", path.display());
            names.push(path.file_name().unwrap().to_str().unwrap().to_owned());
        }
        let databases = ["token.db", "token.db-wal", "token.db-shm", "credentials.db"];
        for name in databases.into_iter().chain(["bearerd.sock", "bearerd.lock", "bearerd.log"]) {
            assert!(names.iter().any(|found| found == name), "{name} is not among {names:?}");
        }
    }
}
