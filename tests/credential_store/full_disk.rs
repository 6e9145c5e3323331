//! A disk that is really full. Mounting one takes root, so for others these tests end at once.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::scene::{Scene, file_store};
use crate::support::{assert_says, wait_until};

struct Disk(PathBuf);

impl Disk {
    fn mount(folder: &Path) -> Option<Self> {
        fs::create_dir_all(folder).unwrap();
        let options = ["-t", "tmpfs", "-o", "size=1m,mode=700", "tmpfs"];
        let mount = Command::new("mount").args(options).arg(folder).output();
        if !mount.is_ok_and(|mount| mount.status.success()) {
            eprintln!("skipped: this user cannot mount a tmpfs");
            return None;
        }
        Some(Self(folder.into()))
    }

    fn fill(&self) {
        let mut ballast = File::create(self.0.join("ballast")).unwrap();
        let error = io::copy(&mut io::repeat(1), &mut ballast).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    fn make_room(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).output();
    }
}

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
    scene.file = disk.0.join("login.json");
    scene.configure(&file_store(&scene.file));
    scene.log_in();
    assert_a_rotation_outlasts(&scene, &disk, || {
        assert_eq!(scene.document()["tokens"]["refresh_token"], "refresh-1");
    });
    assert_eq!(fs::read_dir(&disk.0).unwrap().count(), 1, "a draft was left behind");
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
        ["credentials.db-wal", "token.db-wal"].iter().all(|name| !disk.0.join(name).exists())
    });
    assert_a_rotation_outlasts(&scene, &disk, || {
        assert_says(&save(&"new".repeat(40_000)).failure(78), &["cannot write", "disk's space"]);
    });
    assert_eq!(scene.home.run(&["store", "load", "slot"]).success(), "old");
    scene.home.stop();
}
