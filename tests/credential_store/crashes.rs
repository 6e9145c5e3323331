//! `credentials.db` by itself holds every acknowledged save, whenever the daemon dies.

use std::fs;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use super::scene::{Scene, home_with, load, save};
use crate::support::Home;

#[test]
fn the_file_alone_has_the_login_and_the_slot_after_a_kill() {
    let scene = Scene::new();
    scene.log_in();
    save(&mut scene.home.wire(), "slot", "text").unwrap();
    scene.home.kill_daemon();
    let copy = home_with(&fs::read(scene.home.paths().credentials()).unwrap());
    assert_eq!(copy.run(&["token", &scene.url]).success(), "access-1");
    assert_eq!(copy.run(&["store", "load", "slot"]).success(), "text");
}

/// A copy that is taken while the daemon saves is what a kill at that instant would leave.
#[test]
fn a_copy_taken_at_any_instant_is_whole() {
    const SAVES: usize = 40;
    let text = |number: usize| format!("{number:04}").repeat(5_000 + 600 * number);
    let home = Home::empty();
    let _daemon = home.serve();
    let (acknowledged, mut copies) = (AtomicUsize::new(0), Vec::<(usize, Vec<u8>)>::new());
    std::thread::scope(|scope| {
        let saver = scope.spawn(|| {
            let mut wire = home.wire();
            for number in 1..=SAVES {
                save(&mut wire, "slot", &text(number)).unwrap();
                acknowledged.store(number, SeqCst);
            }
        });
        let mut is_last = false;
        while !std::mem::replace(&mut is_last, saver.is_finished()) {
            let least = acknowledged.load(SeqCst);
            match fs::read(home.paths().credentials()) {
                Ok(bytes) if copies.last().is_some_and(|(_, last)| *last == bytes) => {}
                Ok(bytes) => copies.push((least, bytes)),
                Err(_) => assert_eq!(least, 0, "the file was missing"),
            }
        }
    });
    assert!(!copies.is_empty());
    for (least, bytes) in copies {
        let copy = home_with(&bytes);
        let _daemon = copy.serve();
        let loaded = load(&mut copy.wire(), "slot").unwrap().unwrap();
        assert!((least..=SAVES).any(|number| loaded == text(number)), "save {least} is missing");
        assert_eq!(copy.status().warnings, [""; 0]);
    }
}

#[test]
fn a_first_save_that_was_cut_off_leaves_no_damage() {
    let home = Home::empty();
    let draft = home.paths().credentials().with_extension("db.new");
    fs::create_dir(home.paths().folder()).unwrap();
    fs::write(&draft, "SQLite format 3\0 and no more").unwrap();
    home.run(&["store", "load", "slot"]).failure(1);
    assert_eq!(home.status().warnings, [""; 0]);
    save(&mut home.wire(), "slot", "text").unwrap();
    assert!(!draft.exists());
}

#[cfg(unix)]
#[test]
fn a_link_in_the_files_place_is_followed_and_a_broken_one_is_not_taken_as_new() {
    let home = Home::empty();
    let (path, target) = (home.paths().credentials(), home.root().join("elsewhere.db"));
    home.run_with_input(&["store", "save", "slot"], "old").success();
    fs::rename(&path, &target).unwrap();
    std::os::unix::fs::symlink(&target, &path).unwrap();
    save(&mut home.wire(), "slot", "new").unwrap();
    assert!(path.is_symlink());
    let copy = home_with(&fs::read(&target).unwrap());
    assert_eq!(copy.run(&["store", "load", "slot"]).success(), "new");

    fs::remove_file(&target).unwrap();
    let error = load(&mut home.wire(), "slot").unwrap_err();
    crate::support::assert_says(&error.message, &["a link to a missing file"]);
}
