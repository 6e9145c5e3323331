//! The `credentials.db` of 0.1.0 is migrated with the saves in its WAL, wherever a crash falls.

use std::fs;
use std::path::PathBuf;

use crate::credential_store::scene::{home_with, load, save};
use crate::support::{Home, PATIENCE, assert_says};

const DATABASE: &[u8] = include_bytes!("0.1.0-crashed/credentials.db");
const WAL: &[u8] = include_bytes!("0.1.0-crashed/credentials.db-wal");

fn beside(home: &Home, extension: &str) -> PathBuf {
    home.paths().credentials().with_extension(extension)
}

fn crashed() -> Home {
    let home = home_with(DATABASE);
    fs::write(beside(&home, "db-wal"), WAL).unwrap();
    home
}

/// After a start and a kill, with no request between them, the one file has everything.
#[track_caller]
fn assert_migrates(home: &Home) {
    home.serve().kill();
    for extension in ["db-wal", "db-shm", "db.new"] {
        assert!(!beside(home, extension).exists(), "{extension} is left");
    }
    let copy = home_with(&fs::read(home.paths().credentials()).unwrap());
    let query = "SELECT user_version, journal_mode FROM pragma_user_version, pragma_journal_mode";
    let format =
        copy.database(copy.paths().credentials()).query_one(query, [], |row| row.try_into());
    assert_eq!(format, Ok((4, "delete".to_owned())));
    let _daemon = copy.serve();
    let mut wire = copy.wire();
    assert_eq!(load(&mut wire, "late").unwrap().unwrap(), "only in the WAL");
    assert_eq!(load(&mut wire, "notes").unwrap(), None);
    let status = wire.status();
    let names: Vec<_> = status.accounts.iter().map(|account| account.names.join(" ")).collect();
    assert_eq!(names, ["ls".into(), format!("{}/mcp", super::ORIGIN)]);
    assert_eq!(status.warnings, [""; 0]);
}

#[test]
fn saves_that_a_crash_left_in_the_wal_are_kept() {
    assert_migrates(&crashed());
}

#[test]
fn a_kill_once_the_new_file_is_begun_loses_nothing() {
    for pause in [0, 200, 500, 1000, 2000, 4000, 8000].map(std::time::Duration::from_micros) {
        let home = crashed();
        let (daemon, began) = (home.spawn(&["serve"]), std::time::Instant::now());
        // With no pause between looks, since the migration takes milliseconds.
        while !beside(&home, "db.new").exists() && beside(&home, "db-wal").exists() {
            assert!(began.elapsed() < PATIENCE, "no migration began");
        }
        std::thread::sleep(pause);
        daemon.kill();
        assert_migrates(&home);
    }
}

#[test]
fn a_migration_that_ended_between_any_two_steps_is_done_again() {
    for is_wal_folded in [false, true] {
        for draft in [&[][..], &super::DATABASES[1][..5000], super::DATABASES[1]] {
            let home = crashed();
            if is_wal_folded {
                let database = home.database(home.paths().credentials());
                database.execute_batch("PRAGMA wal_checkpoint").unwrap();
            }
            fs::write(beside(&home, "db.new"), draft).unwrap();
            assert_migrates(&home);
        }
    }
}

#[test]
fn a_damaged_file_is_not_migrated_and_keeps_its_wal() {
    let mut unknown_table = DATABASE.to_vec();
    // The page of the names, of which the WAL has no newer copy.
    unknown_table[4096] = 0xff;
    for damaged in [&[][..], &unknown_table] {
        let home = crashed();
        fs::write(home.paths().credentials(), damaged).unwrap();
        let _daemon = home.serve();
        let error = save(&mut home.wire(), "slot", "text").unwrap_err();
        assert_says(&error.message, &["is damaged", "left as it is"]);
        home.stop();
        assert!(fs::read(home.paths().credentials()).unwrap() == damaged);
        assert!(fs::read(beside(&home, "db-wal")).unwrap() == WAL);
    }
}

#[test]
fn a_wal_that_is_left_beside_a_restored_file_is_not_applied() {
    let home = crashed();
    fs::write(home.paths().credentials(), super::DATABASES[1]).unwrap();
    assert_says(&home.run(&["store", "load", "notes"]).success(), &["second line"]);
    assert_eq!(home.status().warnings, [""; 0]);
}
