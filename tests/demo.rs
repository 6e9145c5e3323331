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
        "calls: 6, orders: 0, refused: 2, tokens issued: 3",
        "calls: 50, orders: 0, refused: 0, tokens issued: 1",
        "calls: 50, orders: 0, refused: 0, tokens issued: 2",
        "calls: 50, orders: 0, refused: 0, tokens issued: 0",
        "calls: 2, orders: 1, refused: 0, tokens issued: 0",
        "calls: 1, orders: 0, refused: 0, tokens issued: 0",
    ];
    assert_eq!(counts, expected, "{shown}");
    let (_, tables) = shown.split_once("$ bearerd calls").unwrap();
    let has_row =
        |words: [&str; 2]| tables.lines().any(|row| words.iter().all(|it| row.contains(it)));
    assert!(has_row(["mcp-server", "t1102"]) && has_row(["CSPAT00601", "blocked"]), "{shown}");
    assert!(has_row(["trading-bot", "order  sent"]), "{shown}");
    assert!(shown.contains("Blocked by bearerd:"), "{shown}");
    assert_eq!(users_ls.counts().attempts, 0);
    assert!(!home.paths().folder().exists());
    assert_nothing_is_left(&folder);
}

/// It runs where there is only loopback, since a fault here would reach for the real LS.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs namespaces; .ci/privileged runs it"]
fn the_program_with_the_real_address_talks_only_to_its_run() {
    use crate::support::{Authority, Front, assert_says, isolated};

    isolated(|| {
        let (ls, mut home) = (FakeLs::start(), Home::empty());
        let call = |home: &Home| home.run_with_input(&["demo", "hard-coded"], "\n");
        assert_says(&call(&home).failure(78), &["no proxy"]);
        home.set("HTTPS_PROXY", "http://proxy.test:1");
        assert_says(&call(&home).failure(78), &["not on this machine"]);

        // A proxy that passes the tunnel on, to a host that the platform's roots vouch for.
        let (of_platform, of_run) = (Authority::generate(), Authority::generate());
        let behind = ls.origin().trim_start_matches("http://").parse().unwrap();
        let proxy = Front::start(behind, of_platform.certify("openapi.ls-sec.co.kr"), true);
        home.set("HTTPS_PROXY", format!("http://127.0.0.1:{}", proxy.port)).set("NO_PROXY", "*");
        home.set("SSL_CERT_FILE", of_platform.file()).set("NODE_EXTRA_CA_CERTS", of_run.file());
        assert_says(&call(&home).stdout, &["certificate"]);
        assert_eq!((proxy.tunnels.try_iter().count(), ls.arrivals()), (1, 0));
    });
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
