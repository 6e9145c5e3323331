//! `bearerd store`, and its operations on the wire.

use std::fs;

use bearerd_proto::MAX_SLOT_BYTES;
use serde_json::json;

use super::scene::Scene;
use crate::support::{Home, Process, assert_says};

#[test]
fn text_comes_back_byte_for_byte_after_a_crash() {
    let home = Home::empty();
    for text in ["", "\u{feff} \"한\"\0\r\n\n", &"\u{1}".repeat(MAX_SLOT_BYTES)] {
        home.run_with_input(&["store", "save", "it's; a/slot"], text).success();
        home.kill_daemon();
        let loaded = home.run(&["store", "load", "it's; a/slot"]);
        assert!(loaded.code == Some(0) && loaded.stdout == text, "{}", loaded.stderr);
    }
}

#[test]
fn an_empty_slot_is_neither_empty_text_nor_a_failure() {
    let home = Home::empty();
    let load = || home.run(&["store", "load", "slot", "--json"]).json();
    home.run(&["store", "save", "slot"]).success();
    assert_eq!(load(), json!({ "ok": true, "text": "" }));
    home.run(&["store", "clear", "slot"]).success();
    assert_eq!(load(), json!({ "ok": true, "text": null }));
    assert_says(&home.run(&["store", "load", "slot"]).failure(1), &["empty"]);

    home.stop();
    fs::write(home.paths().credentials(), "not a database ".repeat(100)).unwrap();
    assert_eq!(load()["error"]["code"], "store_unreadable");
    home.run(&["store", "load", "slot"]).failure(78);
}

#[test]
fn what_is_refused_leaves_the_slot_as_it_was() {
    let home = Home::empty().capped();
    let save = |name: &str, text: &[u8]| {
        Process::spawn_with_input(&mut home.command(&["store", "save", name]), text).finish()
    };
    save("slot", b"kept").success();
    assert_says(&save("slot", &[b'x'; MAX_SLOT_BYTES + 1]).failure(78), &["128 KiB"]);
    assert_says(&save("slot", b"\xff").failure(78), &["UTF-8"]);
    for name in ["", " slot", "slot\r", &"n".repeat(257)] {
        assert_says(&save(name, b"text").failure(78), &["256 bytes"]);
    }
    for text in [json!(null), json!(7), json!("x".repeat(MAX_SLOT_BYTES + 1))] {
        let request = json!({ "v": 1, "op": "store_save", "name": "slot", "text": text });
        assert_eq!(home.wire().ask(&request.to_string())["error"]["code"], "bad_request");
    }
    assert_eq!(home.run(&["store", "load", "slot"]).success(), "kept");
}

#[test]
fn no_slot_reaches_a_login() {
    let scene = Scene::new();
    scene.log_in();
    scene.home.run(&["store", "load", &scene.url]).failure(1);
    scene.home.run_with_input(&["store", "save", &scene.url], "other").success();
    scene.home.run(&["store", "clear", &scene.url]).success();
    scene.home.kill_daemon();
    assert_eq!(scene.token().success(), "access-1");
}
