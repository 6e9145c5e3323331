//! A disk that is really full. Mounting one takes root, so for others these tests end at once.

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
fn a_file_stays_whole_and_gets_the_new_tokens_later() {
    let mut scene = Scene::new();
    let Some(disk) = Disk::mount(&scene.home.root().join("disk")) else { return };
    scene.file = disk.folder().join("login.json");
    scene.configure(&file_store(&scene.file));
    scene.log_in();
    assert_a_rotation_outlasts(&scene, &disk, || {
        assert_eq!(scene.document()["tokens"]["refresh_token"], "refresh-1");
    });
    assert_eq!(fs::read_dir(disk.folder()).unwrap().count(), 1, "a draft was left behind");
}

#[test]
fn the_database_loses_neither_a_login_nor_a_slot() {
    let scene = Scene::new();
    let Some(disk) = Disk::mount(scene.home.paths().folder()) else { return };
    let save = |text: &str| scene.home.run_with_input(&["store", "save", "slot"], text);
    scene.log_in();
    save("old").success();
    // SQLite gives back its journal's space when it closes the file.
    wait_until("the journals to go", || {
        ["credentials.db-wal", "token.db-wal"].iter().all(|name| !disk.folder().join(name).exists())
    });
    assert_a_rotation_outlasts(&scene, &disk, || {
        assert_says(&save(&"new".repeat(40_000)).failure(78), &["cannot write", "disk's space"]);
    });
    assert_eq!(scene.home.run(&["store", "load", "slot"]).success(), "old");
    scene.home.stop();
}

#[test]
fn names_work_again_once_a_daemon_that_started_on_a_full_disk_has_room() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let Some(disk) = Disk::mount(home.paths().folder()) else { return };
    home.token();
    home.stop();
    disk.fill();
    let token = home.token();
    let message = home.wire().token("ls").unwrap_err().message;
    assert_says(&message, &["credentials.db", "disk's space"]);
    assert!(!message.contains("move it away"), "{message}");
    disk.make_room();
    wait_until("the name to work", || {
        home.wire().token("ls").is_ok_and(|served| served.access_token == token)
    });
    home.stop();
}
