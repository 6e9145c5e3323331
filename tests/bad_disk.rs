//! Trouble with the databases is reported, loses nothing that matters, and stops no token.

use std::fs;

use bearerd_proto::ErrorCode;

use crate::support::{FakeLs, Home, assert_says, wait_until};

fn warnings(home: &Home) -> String {
    home.status().warnings.join("\n")
}

#[track_caller]
fn assert_survives_a_crash(home: &Home, token: &str) {
    home.kill_daemon();
    assert_eq!(home.token(), token);
    assert_eq!(warnings(home), "");
}

#[test]
fn a_damaged_cache_is_moved_aside_and_rebuilt() {
    let overwritten: fn(&mut Vec<u8>) = |bytes| bytes.fill(b'x');
    let bad_pages: fn(&mut Vec<u8>) = |bytes| bytes[100..].fill(0xff);
    for damage in [overwritten, bad_pages] {
        let ls = FakeLs::start();
        let home = Home::with_keys(&ls);
        home.token();
        home.stop();
        let cache = home.paths().token_cache();
        home.database(cache).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        let mut bytes = fs::read(cache).unwrap();
        damage(&mut bytes);
        fs::write(cache, &bytes).unwrap();

        let token = home.token();
        assert!(ls.accepts(&token));
        assert_says(&home.run(&["status"]).success(), &["token.db", "damaged"]);
        assert_eq!(fs::read(cache.with_extension("db.damaged")).unwrap(), bytes);
        assert_survives_a_crash(&home, &token);
    }
}

#[test]
fn a_cache_deleted_under_the_daemon_is_rebuilt_with_every_account() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.add_account("_B", &ls, 2);
    let _daemon = home.serve();
    let first = home.wire().token("ls").unwrap();
    let cache = home.paths().token_cache();
    wait_until("the cache to be deleted", || fs::remove_file(cache).is_ok());

    assert_eq!(home.wire().token("ls").unwrap(), first);
    home.wire().token("ls:b").unwrap();
    assert_says(&warnings(&home), &["token.db", "deleted"]);
    assert_eq!(home.sealed_tokens().len(), 2);
}

#[test]
fn a_token_that_cannot_be_saved_is_served_from_memory_and_saved_later() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    // A mode would not stop root. A folder in the file's place stops everyone.
    fs::create_dir_all(home.paths().token_cache()).unwrap();
    let token = home.token();
    assert!(ls.accepts(&token));
    assert_eq!(home.token(), token);
    assert_says(&home.run(&["status"]).success(), &["cannot write", "token.db", "from memory"]);

    fs::remove_dir(home.paths().token_cache()).unwrap();
    wait_until("the save to be retried", || !warnings(&home).contains("from memory"));
    assert_survives_a_crash(&home, &token);
}

#[test]
fn a_newer_credentials_db_is_refused_and_left_as_it_is() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let newer = "CREATE TABLE future (data); PRAGMA user_version = 1000";
    home.database(home.paths().credentials()).execute_batch(newer).unwrap();
    assert_only_names_fail(&ls, &home, "upgrade bearerd");
}

#[test]
fn a_damaged_credentials_db_is_never_reset() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    fs::create_dir(home.paths().folder()).unwrap();
    fs::write(home.paths().credentials(), "not a database ".repeat(100)).unwrap();
    assert_only_names_fail(&ls, &home, "restore it");
}

#[track_caller]
fn assert_only_names_fail(ls: &FakeLs, home: &Home, remedy: &str) {
    let before = fs::read(home.paths().credentials()).unwrap();
    assert!(ls.accepts(&home.token()), "a caller with the key asks by id");
    let error = home.wire().token("ls").unwrap_err();
    assert_eq!(error.code, ErrorCode::StoreUnreadable);
    assert_says(&error.message, &["credentials.db", remedy]);
    assert_says(&warnings(home), &[&error.message]);
    home.stop();
    assert!(fs::read(home.paths().credentials()).unwrap() == before, "the file was changed");
}
