//! Damage to `credentials.db` is named, stops only what it must, and ends with the named remedy.

use std::fs;
use std::path::PathBuf;

use bearerd_proto::{ErrorCode, Result};

use super::scene::{Scene, load, save};
use crate::support::{FakeLs, Home, assert_says};

const SLOT_TEXT: &str = "the slot's own text";

/// A stopped daemon's files, with the name `ls`, a login, and the slots `first` and `second`.
fn filled(ls: &FakeLs) -> Scene {
    let mut scene = Scene::new();
    scene.home.add_account("", ls, 2);
    scene.home.token();
    scene.log_in();
    save(&mut scene.home.wire(), "first", SLOT_TEXT).unwrap();
    save(&mut scene.home.wire(), "second", "other").unwrap();
    scene.home.stop();
    scene
}

fn bytes(home: &Home) -> Vec<u8> {
    fs::read(home.paths().credentials()).unwrap()
}

fn change_a_byte_of(home: &Home, text: &str) {
    let mut bytes = bytes(home);
    let place = memchr::memmem::find(&bytes, text.as_bytes()).unwrap();
    bytes[place] ^= 1;
    fs::write(home.paths().credentials(), bytes).unwrap();
}

fn execute(home: &Home, sql: &str) {
    assert_eq!(home.database(home.paths().credentials()).execute(sql, []).unwrap(), 1, "{sql}");
}

fn kept_copies(home: &Home) -> Vec<PathBuf> {
    let is_copy = |path: &PathBuf| path.to_string_lossy().contains("credentials.db.damaged-");
    home.entries().into_iter().filter(is_copy).collect()
}

/// `doctor` says it with no daemon, and `status` before any caller has met it.
#[track_caller]
fn assert_reported(home: &Home, words: &[&str]) {
    let doctor = home.run(&["doctor"]);
    assert_says(&doctor.stdout, &[&["WRONG  database"], words].concat());
    doctor.failure(78);
    home.run(&["start"]).success();
    assert_says(&home.run(&["status"]).success(), words);
}

#[test]
fn a_file_that_is_cut_short_is_named_and_left_until_it_is_restored_or_moved() {
    let ls = FakeLs::start();
    let Scene { home, url, .. } = &filled(&ls);
    let (path, whole) = (home.paths().credentials(), bytes(home));
    for length in [0, 99, 4096, whole.len() - 4096, whole.len() - 1] {
        fs::write(&path, &whole[..length]).unwrap();
        assert_reported(home, &["credentials.db", "is damaged", "restore it or move it away"]);
        let mut wire = home.wire();
        let errors = [
            load(&mut wire, "first").err(),
            save(&mut wire, "first", "new").err(),
            wire.token("ls").err(),
            wire.token(url).err(),
        ];
        assert_eq!(errors.map(|error| error.unwrap().code), [ErrorCode::StoreUnreadable; 4]);
        home.stop();
        assert!(bytes(home) == whole[..length], "the file was changed");
    }

    home.run(&["start"]).success();
    fs::write(&path, &whole).unwrap();
    home.run(&["restart"]).success();
    assert_eq!(home.wire().token(url).unwrap().access_token, "access-1");
    fs::write(&path, "").unwrap();
    load(&mut home.wire(), "first").unwrap_err();
    fs::rename(&path, home.root().join("moved")).unwrap();
    home.run(&["restart"]).success();
    save(&mut home.wire(), "first", "new").unwrap();
    home.wire().token("ls").unwrap();
    assert_eq!(home.status().warnings, [""; 0]);
}

#[test]
fn a_damaged_slot_stops_only_itself_until_it_is_saved_or_cleared() {
    let damages: [fn(&Home); 3] = [
        |home| change_a_byte_of(home, SLOT_TEXT),
        |home| execute(home, "UPDATE records SET key = 'x' WHERE key LIKE '%first%'"),
        |home| execute(home, "DELETE FROM records WHERE key LIKE '%first%'"),
    ];
    for (damage, remedy) in damages.into_iter().zip(["save", "clear", "save"]) {
        let ls = FakeLs::start();
        let Scene { home, url, .. } = &filled(&ls);
        damage(home);
        let (damaged, words) = (bytes(home), ["slot \"first\"", "store save", "store clear"]);
        assert_reported(home, &words);
        assert_says(&home.run(&["store", "load", "first"]).failure(78), &words);
        assert_eq!(load(&mut home.wire(), "second").unwrap().unwrap(), "other");
        assert_eq!(load(&mut home.wire(), "never saved").unwrap(), None);
        home.wire().token("ls").and(home.wire().token(url)).unwrap();
        assert!(bytes(home) == damaged, "reading changed the file");

        // Another save neither hides the loss nor destroys what is left of the text.
        save(&mut home.wire(), "second", "newer").unwrap();
        home.kill_daemon();
        assert_says(&home.run(&["store", "load", "first"]).failure(78), &words);
        home.run(&["store", remedy, "first"]).success();
        let expected = (remedy == "save").then(String::new);
        assert_eq!(load(&mut home.wire(), "first").unwrap(), expected);
        assert_eq!(home.status().warnings, [""; 0]);
        let [copy] = kept_copies(home).try_into().unwrap();
        assert!(fs::read(copy).unwrap() == damaged);
    }
}

#[test]
fn a_damaged_login_stops_only_itself_until_a_logout() {
    let damages: [fn(&Home); 2] = [
        |home| change_a_byte_of(home, "access-1"),
        |home| execute(home, "DELETE FROM records WHERE key LIKE '%login%'"),
    ];
    for damage in damages {
        let ls = FakeLs::start();
        let scene = filled(&ls);
        let (home, words) = (&scene.home, ["lost a login", "bearerd logout URL"]);
        damage(home);
        assert_reported(home, &words);
        assert_says(&scene.token().failure(78), &words);
        assert_eq!(load(&mut home.wire(), "first").unwrap().unwrap(), SLOT_TEXT);

        home.run(&["logout", &scene.url]).success();
        scene.log_in();
        assert_eq!(scene.token().success(), "access-2");
        assert_eq!(home.status().warnings, [""; 0]);
    }
}

/// If the paper account's record were just dropped, `ls` would begin to mean the other account.
#[test]
fn damage_that_costs_no_record_is_named_and_repaired_and_no_name_drifts() {
    for sql in [
        "DELETE FROM records WHERE key LIKE '%virtual%'",
        "UPDATE records SET key = replace(key, 'virtual', 'real') WHERE key LIKE '%virtual%'",
        "DELETE FROM checksums WHERE key LIKE '%virtual%'",
        "UPDATE checksums SET checksum = zeroblob(32) WHERE key LIKE '%first%'",
        "UPDATE total SET checksum = zeroblob(32)",
    ] {
        let ls = FakeLs::start();
        let home = &mut filled(&ls).home;
        home.add_account("", &ls, 3);
        home.set("LS_MARKET", "virtual").token();
        home.stop();
        home.unset("LS_MARKET").add_account("", &ls, 2);
        execute(home, sql);
        assert_reported(home, &["damaged", "no record", "check the disk"]);
        assert_eq!(home.wire().token("ls").unwrap_err().code, ErrorCode::AmbiguousAccount, "{sql}");
        assert_eq!(load(&mut home.wire(), "first").unwrap().unwrap(), SLOT_TEXT);

        let [copy] = kept_copies(home).try_into().unwrap();
        fs::remove_file(copy).unwrap();
        assert_eq!(home.status().warnings, [""; 0]);
    }
}

#[test]
fn status_finds_damage_that_is_done_while_the_daemon_runs() {
    let home = Home::empty();
    home.run_with_input(&["store", "save", "first"], SLOT_TEXT).success();
    change_a_byte_of(&home, SLOT_TEXT);
    assert_says(&home.run(&["status"]).success(), &["lost the slot \"first\""]);
    assert_eq!(home.run(&["doctor"]).stdout.matches("lost the slot").count(), 1);
}

/// Whether it is the right answer. The only other one allowed is an error that names the file.
#[track_caller]
fn is_right(outcome: Result<bool>, context: &str) -> bool {
    match &outcome {
        Ok(right) => assert!(right, "a wrong answer, {context}"),
        Err(error) => {
            assert_eq!(error.code, ErrorCode::StoreUnreadable, "{error}, {context}");
            assert_says(&error.message, &["credentials.db", "damaged", "restore"]);
        }
    }
    outcome.is_ok()
}

#[test]
fn any_changed_byte_gives_the_right_text_or_a_named_error() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (seed, flips) = (number("DAMAGE_SEED", 1), number("DAMAGE_FLIPS", 150));
    let ls = FakeLs::start();
    let Scene { home, url, .. } = &filled(&ls);
    // Enough for b-trees with inner pages, and for texts that overflow a page.
    let slots: Vec<_> = (0..70)
        .map(|index| {
            (format!("slot {index:040}"), "글".repeat(if index < 2 { 2000 } else { index }))
        })
        .collect();
    home.run(&["start"]).success();
    for (name, text) in &slots {
        save(&mut home.wire(), name, text).unwrap();
    }
    let token = home.token();
    home.stop();
    let (whole, mut random) = (bytes(home), fastrand::Rng::with_seed(seed));
    let mut partial_losses = 0;
    for flip in 0..flips {
        // A page's header and its pointers to rows come first, and get every other flip.
        let within = if flip % 2 == 0 { 4096 } else { 128 };
        let place = random.usize(..whole.len() / 4096) * 4096 + random.usize(..within);
        let mut bytes = whole.clone();
        bytes[place] ^= random.u8(1..);
        fs::write(home.paths().credentials(), &bytes).unwrap();
        let context = format!("with byte {place} set to {} (seed {seed})", bytes[place]);

        let _daemon = home.serve();
        let mut wire = home.wire();
        let warned = !wire.status().warnings.is_empty();
        let mut outcomes = vec![
            wire.token("ls").map(|served| served.access_token == token),
            wire.token(url).map(|served| served.access_token == "access-1"),
            load(&mut wire, "never saved").map(|text| text.is_none()),
        ];
        for (name, text) in &slots {
            outcomes.push(load(&mut wire, name).map(|loaded| loaded.as_ref() == Some(text)));
        }
        let right: Vec<_> = outcomes.into_iter().map(|it| is_right(it, &context)).collect();
        assert!(warned || !right.contains(&false), "status said nothing, {context}");
        partial_losses += usize::from(right.contains(&true) && right.contains(&false));
    }
    assert!(partial_losses > 0, "no flip cost some records and left the others");
}

#[test]
fn a_file_that_is_deleted_under_the_daemon_is_named_and_restored() {
    for is_asked in [true, false] {
        let ls = FakeLs::start();
        let scene = filled(&ls);
        let home = &scene.home;
        home.run(&["start"]).success();
        fs::remove_file(home.paths().credentials()).unwrap();
        if is_asked {
            assert_eq!(home.run(&["store", "load", "first"]).success(), SLOT_TEXT);
            assert_says(&home.run(&["doctor"]).stdout, &["was deleted or moved"]);
        }
        home.stop();
        assert_eq!(home.run(&["store", "load", "first"]).success(), SLOT_TEXT);
        assert_eq!(scene.token().success(), "access-1");
        assert_eq!(home.status().warnings, [""; 0]);
    }
}
