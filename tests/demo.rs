//! `bearerd demo` shows true counts, and keeps away from the user's keys, daemon and files.

use std::fs;
use std::path::PathBuf;

use crate::support::{FakeLs, Home};

/// Gives `home` a temporary folder of its own.
fn own_temporary_folder(home: &mut Home) -> PathBuf {
    let folder = home.root().join("t");
    fs::create_dir(&folder).unwrap();
    home.set("TMPDIR", &folder).set("TMP", &folder);
    folder
}

fn assert_nothing_is_left(folder: &std::path::Path) {
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
}

#[test]
fn the_demo_counts_and_leaves_the_users_account_alone() {
    let users_ls = FakeLs::start();
    let mut home = Home::with_keys(&users_ls);
    let folder = own_temporary_folder(&mut home);

    let shown = home.run(&["demo"]).success();

    let counts: Vec<_> = shown.lines().filter_map(|line| line.strip_prefix("   => ")).collect();
    let expected = [
        "calls: 6, refused: 2, tokens issued: 3",
        "calls: 50, refused: 0, tokens issued: 1",
        "calls: 50, refused: 0, tokens issued: 2",
        "calls: 50, refused: 0, tokens issued: 0",
    ];
    assert_eq!(counts, expected, "{shown}");
    assert_eq!(users_ls.counts().attempts, 0);
    assert!(!home.paths().folder().exists());
    assert_nothing_is_left(&folder);
}

#[cfg(unix)]
#[test]
fn an_interrupted_demo_leaves_no_daemon_and_no_file() {
    use crate::support::{Signal, signal, wait_for};

    let mut home = Home::empty();
    let folder = own_temporary_folder(&mut home);
    let demo = home.spawn(&["demo"]);
    let daemon = wait_for("the demo's daemon", || {
        let pid = demo.stdout().split_once("(pid ")?.1.split_once(')')?.0.parse().ok()?;
        rustix::process::Pid::from_raw(pid)
    });

    signal(demo.pid(), Signal::INT);

    assert!(demo.finish().failure(78).contains("interrupted"));
    assert!(rustix::process::test_kill_process(daemon).is_err());
    assert_nothing_is_left(&folder);
}
