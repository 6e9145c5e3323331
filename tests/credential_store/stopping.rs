//! `stop` and `restart` cut off no refresh, and drop no login that is not stored yet.

use std::fs;

use super::scene::Scene;
use crate::support::{assert_says, wait_until};

/// Keeps the login in the scene's file, by commands. A save first runs the script `before-save`.
fn with_commands() -> Scene {
    let scene = Scene::new();
    let (file, hook) = (scene.file.display(), scene.home.root().join("before-save"));
    fs::write(&hook, "").unwrap();
    scene.configure(&format!(
        r#"store = {{ load = ["sh", "-c", "cat {file} || true"], save = ["sh", "-c", ". {} && cat >{file}"] }}"#,
        hook.display()
    ));
    scene.log_in();
    scene
}

fn before_save(scene: &Scene, script: &str) {
    fs::write(scene.home.root().join("before-save"), script).unwrap();
}

#[test]
#[ignore = "takes half a minute; .ci/privileged runs it"]
fn stop_waits_for_a_refresh_whose_steps_together_take_more_than_half_a_minute() {
    let scene = with_commands();
    // A refresh saves before it asks and again after, and each save may take 20 s.
    let begun = scene.home.root().join("begun");
    before_save(&scene, &format!("touch {}; sleep 17", begun.display()));
    let mut caller = scene.home.wire();
    caller.request_token(&scene.url, Some("access-1"));
    wait_until("the refresh to begin", || begun.exists());
    scene.home.stop();
    assert_eq!(scene.document()["tokens"]["refresh_token"], "refresh-2");
}

#[test]
fn restart_is_refused_while_it_would_lose_a_login() {
    let scene = with_commands();
    before_save(&scene, "false");
    assert_eq!(scene.refuse("access-1"), "access-2");
    assert_says(&scene.home.run(&["restart"]).failure(78), &["not stored yet", "bearerd stop"]);

    before_save(&scene, "");
    wait_until("the save to be retried", || scene.home.status().warnings.is_empty());
    scene.home.run(&["restart"]).success();
    assert_eq!(scene.token().success(), "access-2");
}

#[test]
fn stop_says_so_if_it_gives_up_a_login() {
    let scene = with_commands();
    before_save(&scene, "false");
    scene.refuse("access-1");
    assert_says(&scene.home.run(&["stop"]).stderr, &["was not stored", "`save` command failed"]);
}
