//! A disk that is really full. Mounting one takes root.

use std::fs;

use super::scene::{Scene, file_store};
use crate::support::{Disk, FakeLs, Home, assert_says, wait_until};

fn assert_a_rotation_outlasts(scene: &Scene, disk: &Disk, while_full: impl FnOnce()) {
    disk.fill();
    assert_eq!(scene.refuse("access-1"), "access-2");
    assert_says(&scene.home.status().warnings.concat(), &["cannot write", "disk's space"]);
    while_full();
    disk.make_room();
    wait_until("the save to be retried", || {
        !scene.home.status().warnings.concat().contains("cannot write")
    });
    scene.home.kill_daemon();
    assert_eq!(scene.token().success(), "access-2");
    scene.home.stop();
}

#[test]
#[ignore = "needs root; .ci/privileged runs it"]
fn a_file_stays_whole_and_gets_the_new_tokens_later() {
    let mut scene = Scene::new();
    let disk = Disk::require(&scene.home.root().join("disk"));
    scene.file = disk.folder().join("login.json");
    scene.configure(&file_store(&scene.file));
    scene.log_in();
    assert_a_rotation_outlasts(&scene, &disk, || {
        assert_eq!(scene.document()["tokens"]["refresh_token"], "refresh-1");
    });
    assert_eq!(fs::read_dir(disk.folder()).unwrap().count(), 1, "a draft was left behind");
}

#[test]
#[ignore = "needs root; .ci/privileged runs it"]
fn the_database_loses_neither_a_login_nor_a_slot() {
    let scene = Scene::new();
    let disk = Disk::require(scene.home.paths().folder());
    let save = |text: &str| scene.home.run_with_input(&["store", "save", "slot"], text);
    scene.log_in();
    save("old").success();
    // SQLite gives back its journal's space when it closes the file.
    wait_until("the journal to go", || !disk.folder().join("token.db-wal").exists());
    assert_a_rotation_outlasts(&scene, &disk, || {
        assert_says(&save(&"new".repeat(40_000)).failure(78), &["cannot write", "disk's space"]);
    });
    assert_eq!(scene.home.run(&["store", "load", "slot"]).success(), "old");
    scene.home.stop();
}

#[test]
#[ignore = "needs root; .ci/privileged runs it"]
fn a_daemon_that_starts_on_a_full_disk_serves_what_is_stored_and_issues_nothing() {
    for end in [Home::stop, Home::kill_daemon] {
        let ls = FakeLs::start();
        let home = Home::with_keys(&ls);
        let disk = Disk::require(home.paths().folder());
        home.run_with_input(&["store", "save", "slot"], "kept").success();
        let token = home.token();
        end(&home);
        // The index of a WAL is no data, and the space that it frees would hide the fault.
        let _ = fs::remove_file(disk.folder().join("token.db-shm"));
        disk.fill();
        assert_eq!(home.token(), token);
        assert_eq!(home.wire().token("ls").unwrap().access_token, token);
        assert_eq!(home.run(&["store", "load", "slot"]).success(), "kept");
        assert_eq!(ls.counts().issuances, 1);
        home.stop();
    }
}

#[test]
#[ignore = "needs root; .ci/privileged runs it"]
fn a_released_database_serves_on_a_full_disk_and_is_migrated_later() {
    let home = Home::empty();
    let disk = Disk::require(home.paths().folder());
    home.run(&["start"]).success();
    home.stop();
    let released = include_bytes!("../formats/0.1.0/credentials.db");
    fs::write(home.paths().credentials(), released).unwrap();
    disk.fill();
    let notes = home.run(&["store", "load", "notes"]).success();
    assert_says(&notes, &["second line"]);
    assert!(fs::read(home.paths().credentials()).unwrap() == released);
    disk.make_room();
    home.run_with_input(&["store", "save", "slot"], "new").success();
    home.kill_daemon();
    assert_eq!(home.run(&["store", "load", "notes"]).success(), notes);
    home.stop();
}
