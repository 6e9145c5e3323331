//! A refusal belongs to the secret: a typo breaks nothing, and a rotation needs no restart.

use bearerd::sandbox::Keys;

use super::{keyless_daemon, only_holder, replace, wait_for_no_holder};
use crate::support::{FakeLs, Home, assert_says, wait_until};

pub const SECRET: &str = "LS_APPSECRETKEY";

pub fn rotate(ls: &FakeLs) -> String {
    let keys = Keys { secret: "theSecretAfterTheRotation".into(), ..Keys::default() };
    ls.register(&keys);
    keys.secret
}

#[test]
fn the_right_secret_works_after_a_wrong_one_which_is_tried_once() {
    for holder_has_the_typo in [false, true] {
        let ls = FakeLs::start();
        let mut home = if holder_has_the_typo { keyless_daemon(&ls) } else { Home::with_keys(&ls) };
        home.set(SECRET, "aTypo");
        for _ in 0..5 {
            assert_says(&home.run(&["token"]).failure(78), &["IGW00105"]);
        }
        assert_eq!(ls.arrivals(), 1);

        let daemon = home.status().pid;
        assert!(ls.accepts(&home.set(SECRET, Keys::default().secret).token()));
        only_holder(&home);
        assert_eq!((home.status().pid, ls.arrivals()), (daemon, 2));
        assert!(home.account().last_error.is_none());
    }
}

#[test]
fn a_wrong_secret_after_the_right_one_is_never_tried() {
    let ls = FakeLs::start();
    let mut home = keyless_daemon(&ls);
    let token = home.token();
    home.set(SECRET, "aTypo").run(&["start"]).success();
    assert_eq!(home.token(), token);
    assert!(ls.accepts(&replace(&home, &token)));
    assert_eq!(ls.arrivals(), 2);
}

#[test]
fn a_wrong_secret_stays_behind_the_right_one_across_a_restart() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let token = home.token();
    home.set(SECRET, "aTypo").run(&["restart"]).success();
    assert_eq!(home.token(), token);
    assert!(ls.accepts(&replace(&home, &token)));
    assert_eq!(ls.arrivals(), 2);
}

#[test]
fn a_rotated_secret_takes_over_once_the_old_one_is_refused() {
    let ls = FakeLs::start();
    let mut home = keyless_daemon(&ls);
    let (old, old_holder, daemon) = (home.token(), only_holder(&home), home.status().pid);
    let new = replace(home.set(SECRET, rotate(&ls)), &old);
    assert!(ls.accepts(&new));
    assert_ne!(only_holder(&home), old_holder);
    assert_eq!((home.status().pid, ls.arrivals()), (daemon, 3));

    home.stop();
    assert_eq!((home.token(), ls.arrivals()), (new, 3), "the new secret opens the cache");
}

#[test]
fn a_secret_that_stands_by_serves_callers_without_keys_after_the_rotation() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    home.token();
    home.set(SECRET, rotate(&ls)).run(&["start"]).success();
    let old = home.wire().token("ls").unwrap();
    assert!(ls.accepts(&home.wire().refused(&old).unwrap().access_token));
    assert_eq!(ls.arrivals(), 3);
}

#[test]
fn a_refused_secret_gets_no_new_try_from_a_new_holder_or_daemon() {
    let ls = FakeLs::start();
    let mut home = keyless_daemon(&ls);
    home.set(SECRET, "aTypo");
    for command in ["restart", "stop", "restart"] {
        home.run(&["token"]).failure(78);
        home.run(&[command]).success();
    }
    home.run(&["token"]).failure(78);
    wait_for_no_holder(&home);
    assert_eq!(ls.arrivals(), 1);
}

#[test]
fn many_wrong_secrets_neither_pile_up_holders_nor_push_out_the_right_one() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let token = home.token();
    for number in 0..6 {
        home.set(SECRET, format!("typo{number}")).run(&["start"]).success();
    }
    wait_until("three to stand by", || home.status().holders.len() == 3);
    assert!(ls.accepts(&replace(&home, &token)));
    assert_eq!(ls.arrivals(), 2);
}
