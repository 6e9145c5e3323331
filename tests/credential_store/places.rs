//! A login goes back to the place that it came from, whatever variables and settings come later.

use std::fs;

use serde_json::json;

use super::scene::Scene;
use crate::support::{assert_says, wait_until};

/// A keychain with the items `~/one` and `~/two`, of which `VAULT` names one. `~/NAME.locked` locks it.
fn vaults() -> (Scene, String) {
    let command =
        |action| json!(["sh", "-c", format!("cd; test ! -e $VAULT.locked && {action} $VAULT")]);
    let (load, save) = (command("cat"), command("cat >"));
    let store = format!("store = {{ load = {load}, save = {save}, variables = ['VAULT'] }}");
    let mut scene = Scene::new();
    scene.configure(&store);
    write(&scene, "one", "");
    write(&scene, "two", "");
    scene.home.set("VAULT", "one");
    (scene, store)
}

fn write(scene: &Scene, name: &str, text: &str) {
    fs::write(scene.home.root().join(name), text).unwrap();
}

fn read(scene: &Scene, name: &str) -> String {
    fs::read_to_string(scene.home.root().join(name)).unwrap()
}

fn unlock_and_await(scene: &Scene, token: &str) {
    fs::remove_file(scene.home.root().join("one.locked")).unwrap();
    wait_until("the save to be retried", || read(scene, "one").contains(token));
}

#[test]
fn a_later_callers_vault_is_neither_written_nor_cleared() {
    let (mut scene, _) = vaults();
    scene.log_in();
    scene.home.set("VAULT", "two").run(&["start"]).success();
    write(&scene, "one.locked", "");
    assert_eq!(scene.refuse("access-1"), "access-2");
    unlock_and_await(&scene, "refresh-2");
    assert_eq!(read(&scene, "two"), "");
    write(&scene, "two", "another program's");
    scene.home.run(&["logout", &scene.url]).success();
    assert_eq!([read(&scene, "one"), read(&scene, "two")], ["", "another program's"]);
}

#[test]
fn an_empty_vault_that_came_first_hides_no_login_and_gets_none() {
    let (mut scene, _) = vaults();
    scene.home.set("VAULT", "two");
    assert_says(&scene.token().stderr, &["not logged in"]);
    scene.home.set("VAULT", "one");
    scene.log_in_by_command();
    scene.home.stop();
    scene.home.set("VAULT", "two");
    assert_says(&scene.token().stderr, &["not logged in"]);
    scene.home.set("VAULT", "one").run(&["start"]).success();
    assert_eq!(scene.refuse("access-1"), "access-2");
    assert!(read(&scene, "one").contains("refresh-2") && read(&scene, "two").is_empty());
}

#[test]
fn other_values_that_reach_the_same_login_take_over_from_those_that_fail() {
    let (mut scene, _) = vaults();
    scene.log_in();
    std::os::unix::fs::symlink("one", scene.home.root().join("alias")).unwrap();
    scene.home.set("VAULT", "alias").run(&["start"]).success();
    write(&scene, "one.locked", "");
    assert_eq!(scene.refuse("access-1"), "access-2");
    assert!(read(&scene, "one").contains("refresh-2"));
}

#[test]
fn a_new_store_takes_effect_only_once_the_old_one_has_the_login() {
    let other = "store = { load = ['true'], save = ['sh', '-c', 'cd; cat > two'] }";
    for setting in ["store = 'database'", other] {
        let (scene, store) = vaults();
        scene.log_in();
        write(&scene, "one.locked", "");
        assert_eq!(scene.refuse("access-1"), "access-2");
        scene.configure(setting);
        assert_says(&scene.home.status().warnings.concat(), &["`save` command failed"]);
        assert_eq!(scene.refuse("access-2"), "access-3");
        unlock_and_await(&scene, "refresh-3");
        wait_until("the new store", || scene.home.status().warnings.is_empty());
        assert_eq!(read(&scene, "two"), "");
        scene.configure(&store);
        assert_eq!(scene.refuse("access-3"), "access-4");
    }
}
