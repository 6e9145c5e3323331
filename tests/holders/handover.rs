//! One daemon replaces another, and no key or token is lost.

use bearerd_proto::{Mode, Token};

use super::{only_holder, wait_for_no_holder};
use crate::support::{FakeLs, Home, assert_says, wait_until};

/// One account in the daemon's own environment and one in a holder's. Later commands have neither.
fn two_accounts(ls: &FakeLs) -> (Home, [Token; 2]) {
    let mut home = Home::with_keys(ls);
    let own = home.client().token("ls").unwrap();
    home.add_account("", ls, 2);
    let held = home.client().token("ls").unwrap();
    only_holder(&home);
    home.drop_keys();
    (home, [own, held])
}

#[track_caller]
fn assert_nothing_lost(home: &Home, ls: &FakeLs, tokens: &[Token; 2]) {
    for token in tokens {
        assert_eq!(home.wire().token(&token.id).unwrap().access_token, token.access_token);
    }
    assert_eq!(ls.arrivals(), 2);
    for token in tokens {
        assert!(ls.accepts(&home.wire().refused(token).unwrap().access_token));
    }
}

#[test]
fn restart_keeps_every_key_and_issues_nothing() {
    let ls = FakeLs::start();
    let (home, tokens) = two_accounts(&ls);
    for _ in 0..2 {
        let before = home.status().pid;
        home.run(&["restart"]).success();
        assert_ne!(home.status().pid, before);
    }
    assert_nothing_lost(&home, &ls, &tokens);
    assert_eq!(home.status().holders.len(), 2);
}

#[test]
fn restart_with_the_same_keys_leaves_no_holder() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let token = home.token();
    home.run(&["restart"]).success();
    wait_for_no_holder(&home);
    assert_eq!((home.token(), ls.arrivals()), (token, 1));
}

#[test]
fn restart_with_a_wrong_log_level_leaves_the_daemon_running() {
    let mut home = Home::empty();
    home.run(&["start"]).success();
    let before = home.status().pid;
    home.set("BEARERD_LOG", "verbose");
    assert_says(&home.run(&["restart"]).failure(78), &["BEARERD_LOG"]);
    assert_eq!(home.status().pid, before);
}

#[test]
fn serve_takes_over_from_a_daemon_started_on_demand() {
    let ls = FakeLs::start();
    let (home, tokens) = two_accounts(&ls);
    let managed = home.serve();
    // A caller without keys must not find a gap, while the holders are on their way.
    assert_eq!(home.run(&["token", &tokens[1].id]).success(), tokens[1].access_token);
    wait_until("both holders", || home.status().holders.len() == 2);
    assert_eq!((home.status().pid, home.status().mode), (managed.pid(), Mode::Managed));
    assert_nothing_lost(&home, &ls, &tokens);
}

#[test]
fn restart_lets_a_holders_issuance_finish() {
    let ls = FakeLs::start();
    let home = super::keyless_daemon(&ls);
    ls.stall();
    let caller = home.spawn(&["token"]);
    ls.wait_for_arrivals(1);
    let restart = home.spawn(&["restart"]);
    let log = || std::fs::read_to_string(home.paths().log()).unwrap();
    wait_until("the daemon to begin stopping", || log().contains("stopping"));
    ls.release();
    restart.finish().success();
    assert_eq!((caller.finish().success(), ls.arrivals()), (home.token(), 1));
}

#[cfg(target_os = "linux")]
#[test]
fn keys_survive_a_restart_after_the_program_has_moved() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let old = folder.path().join("bearerd");
    std::fs::hard_link(crate::support::BEARERD, &old).unwrap();
    assert!(home.program(old.to_str().unwrap()).arg("start").output().unwrap().status.success());
    std::fs::remove_file(old).unwrap();
    home.drop_keys().run(&["restart"]).success();
    assert!(ls.accepts(&home.token()));
}

#[test]
fn start_says_which_keys_it_passed_on() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    assert_says(&home.run(&["start"]).stderr, &["with the keys of ls"]);
    assert_says(
        &home.set("LS_APPKEY", "").set("LS_APPSECRETKEY", "").run(&["start"]).stderr,
        &["no keys"],
    );
}

#[cfg(unix)]
#[test]
fn a_daemon_that_cannot_pass_on_its_keys_goes_on_serving_with_them() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let (token, daemon) = (home.token(), home.status().pid);
    // No holder can make its lock where a file has the folder's name.
    let obstacle = home.paths().folder().join("holders");
    std::fs::write(&obstacle, "").unwrap();
    home.drop_keys();
    assert_says(&home.run(&["restart"]).failure(78), &["holders"]);
    // This one asks by a signal, and twice shows that the daemon still hears it.
    for _ in 0..2 {
        assert_says(&home.run(&["serve"]).failure(78), &["goes on serving", "bearerd.log"]);
    }
    assert_eq!(home.status().pid, daemon);

    std::fs::remove_file(obstacle).unwrap();
    let _managed = home.serve();
    only_holder(&home);
    assert!(ls.accepts(&super::replace(&home, &token)));
}
