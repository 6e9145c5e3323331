//! The commands on the far side.

use std::collections::HashMap;
use std::io::Write;

use bearerd_proto::SOCKET_VARIABLE;
use url::Url;

use super::Scene;
use crate::support::{Process, ProtectedServer, assert_says, wait_for, wait_until};

#[test]
fn both_sides_share_one_token_and_the_slots() {
    let mut scene = Scene::start();
    assert_eq!(scene.far.token(), scene.token);
    scene.far.run(&["start"]).success();
    scene.far.drop_keys().set(SOCKET_VARIABLE, format!(" \"{}\"\n", scene.socket.display()));
    assert_says(&scene.far.run(&["headers"]).success(), &[&scene.token]);
    assert_eq!(scene.far.run(&["status", "--json"]).json()["pid"], scene.near.status().pid);
    assert_eq!(
        scene.far.run(&["token", "--json"]).json()["endpoint"].as_str(),
        scene.socket.to_str()
    );
    scene.far.run_with_input(&["store", "save", "slot"], "text").success();
    assert_eq!(scene.near.run(&["store", "load", "slot"]).success(), "text");
    assert_says(&scene.far.run(&["doctor"]).success(), &["forwarded.sock", "has a token"]);
    assert_eq!(scene.ls.counts().issuances, 1);
    scene.assert_nothing_started();
}

#[test]
fn the_daemon_cannot_be_stopped_or_replaced() {
    let scene = Scene::start();
    let pid = scene.near.status().pid;
    for command in [&["stop"][..], &["restart"], &["serve"], &["service", "uninstall"]] {
        assert_says(&scene.far.run(command).failure(78), &[SOCKET_VARIABLE, "daemon's side"]);
    }
    assert_eq!(scene.near.status().pid, pid);
    scene.assert_nothing_started();
}

#[test]
fn callers_try_later_while_the_forwarder_or_its_far_end_is_down() {
    let mut scene = Scene::start();
    let all_try_later = |scene: &Scene| {
        let commands =
            [&["token"][..], &["start"], &["status"], &["store", "load", "a"], &["run", "true"]];
        for process in commands.map(|command| scene.far.spawn(command)) {
            assert_says(&process.finish().failure(75), &[SOCKET_VARIABLE, "try later"]);
        }
        let doctor = scene.far.run(&["doctor"]);
        assert_says(&doctor.stdout, &["no daemon answers at", "try later"]);
    };
    scene.cut();
    all_try_later(&scene);
    scene.mend();
    scene.near.stop();
    all_try_later(&scene);
    scene.near.run(&["start"]).success();
    assert_eq!(scene.far.token(), scene.token);
    assert_eq!(scene.ls.counts().issuances, 1);
    scene.assert_nothing_started();
}

#[test]
fn a_watch_carries_on_after_an_outage() {
    let mut scene = Scene::start();
    let mut watch = scene.far.spawn(&["token", "--watch"]);
    wait_until("the first token", || watch.stdout().contains(&scene.token));
    scene.cut();
    watch.wait_for_message("try later");
    scene.near.run(&["revoke", "ls"]).success();
    let next = scene.near.token();
    scene.mend();
    wait_until("the next token", || watch.stdout().contains(&next));
    scene.assert_nothing_started();
}

#[test]
fn keys_that_the_daemon_lacks_are_to_be_given_on_its_side() {
    let mut scene = Scene::start();
    scene.far.add_account("_FUTURES", &scene.ls, 2);
    for command in [&["token", "ls:futures"][..], &["start"], &["run", "true"]] {
        assert_says(&scene.far.run(command).failure(78), &["`bearerd start`", "daemon's side"]);
    }
    scene.assert_nothing_started();
}

#[test]
fn a_value_that_is_no_socket_is_named() {
    let mut scene = Scene::start();
    let long = format!("/{}", "a".repeat(200));
    let folder = scene.far.root().display().to_string();
    for (value, words) in [("~/a.sock", "absolute"), (&long, "too long"), (&folder, "folder")] {
        scene.far.set(SOCKET_VARIABLE, value);
        assert_says(&scene.far.run(&["token"]).failure(78), &[SOCKET_VARIABLE, words]);
    }
    scene.assert_nothing_started();
}

#[test]
fn a_login_takes_a_pasted_address_even_with_a_browser() {
    let (mut scene, server) = (Scene::start(), ProtectedServer::start());
    let (url, (stdin, mut keyboard)) = (server.url(), std::io::pipe().unwrap());
    scene.far.set("BROWSER", "true");
    let mut login = Process::spawn_reading(&mut scene.far.command(&["login", &url]), stdin);
    login.wait_for_message("paste");
    let page: Url = wait_for("the address", || {
        login.stderr().split_once("log in at ")?.1.lines().next()?.parse().ok()
    });
    let query: HashMap<_, _> = page.query_pairs().collect();
    writeln!(keyboard, "{}?code=c&state={}", query["redirect_uri"], query["state"]).unwrap();
    login.finish().success();
    let [near, far] = [&scene.near, &scene.far].map(|home| home.run(&["token", &url]).success());
    assert_eq!(near, far);
    scene.far.run(&["logout", &url]).success();
    scene.near.run(&["token", &url]).failure(77);
    scene.assert_nothing_started();
}
