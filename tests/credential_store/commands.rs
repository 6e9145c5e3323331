//! A keychain as a pair of commands.

use std::fs;
use std::time::Duration;

use bearerd_proto::{AccountState, ErrorCode, Token};
use serde_json::json;

use super::scene::Scene;
use crate::support::{assert_says, wait_until};

/// While `~/locked` exists, it fails as noisily as it can.
const GUARD: &str =
    r#"cd; env > seen; if [ -e locked ]; then cat login.json; cat login.json >&2; exit 3; fi"#;

fn keychain() -> Scene {
    let mut scene = Scene::new();
    scene.home.set("BEARERD_LOG", "trace").set("WANTED", "yes");
    let command = |action| json!(["sh", "-c", format!("{GUARD}; {action}")]);
    let (load, save) = (command("cat login.json"), command("cat > login.json"));
    scene.configure(&format!(
        "store.load = {load}\nstore.save = {save}\nstore.variables = ['WANTED']"
    ));
    fs::write(&scene.file, "").unwrap();
    scene
}

fn set_locked(scene: &Scene, locked: bool) {
    let flag = scene.home.root().join("locked");
    if locked { fs::write(flag, "") } else { fs::remove_file(flag) }.unwrap();
}

#[test]
fn a_login_lives_in_the_keychain_alone_and_status_does_not_open_it() {
    let scene = keychain();
    scene.log_in();
    scene.home.stop();
    let seen = scene.home.root().join("seen");
    let environment = fs::read_to_string(&seen).unwrap();
    assert!(environment.contains("WANTED=yes") && !environment.contains("BEARERD_LOG"));
    let database = fs::read(scene.home.paths().credentials()).unwrap();
    assert!(!String::from_utf8_lossy(&database).contains("refresh-1"));

    fs::remove_file(&seen).unwrap();
    scene.home.run(&["start"]).success();
    assert_eq!(scene.home.account().id, scene.url);
    assert!(!seen.exists());
    assert_eq!(scene.token().success(), "access-1");
    scene.home.run(&["logout", &scene.url]).success();
    assert_eq!(scene.text(), "");
}

#[test]
fn locked_is_never_empty_and_what_the_command_prints_goes_nowhere() {
    let scene = keychain();
    scene.log_in();
    scene.home.stop();
    let before = scene.text();
    set_locked(&scene, true);
    for command in ["token", "login", "logout"] {
        let message = scene.home.run(&[command, &scene.url]).failure(78);
        assert_says(&message, &["`load` command failed", "exit status: 3", "unlock"]);
        assert!(!message.contains("refresh-1"));
    }
    assert_eq!(scene.text(), before);
    assert_eq!(scene.home.account().state, AccountState::Unreadable);
    assert!(!fs::read_to_string(scene.home.paths().log()).unwrap().contains("refresh-1"));
    set_locked(&scene, false);
    assert_eq!(scene.token().success(), "access-1");
}

#[test]
fn a_rotation_while_locked_is_served_and_saved_once_unlocked() {
    let scene = keychain();
    scene.log_in();
    set_locked(&scene, true);
    assert_eq!(scene.refuse("access-1"), "access-2");
    assert_says(&scene.home.status().warnings.concat(), &["`save` command failed"]);
    set_locked(&scene, false);
    wait_until("the save to be retried", || scene.text().contains("refresh-2"));
}

#[test]
fn a_missing_or_endless_command_is_an_error() {
    let scene = Scene::new();
    for (load, cause) in
        [("'no-such-keychain'", "not found on the daemon's PATH"), ("'yes'", "more than 1 MiB")]
    {
        scene.configure(&format!("store = {{ load = [{load}], save = ['cat'] }}"));
        assert_says(&scene.token().failure(78), &["`load` command failed", cause]);
    }
}

#[test]
fn no_shell_reads_the_arguments() {
    let scene = Scene::new();
    scene.configure("store = { load = ['echo', '$(true)'], save = ['cat'] }");
    scene.home.run(&["start"]).success();
    // A shell would have made that an empty line, and so an empty store.
    assert_eq!(scene.home.wire().token(&scene.url).unwrap_err().code, ErrorCode::StoreUnreadable);
}

#[test]
fn a_caller_that_comes_while_a_login_is_being_saved_gets_its_token() {
    let scene = Scene::new();
    let save = json!(["sh", "-c", "cd; cat > saving; until [ -e go ]; do sleep 0.02; done"]);
    scene.configure(&format!("store = {{ load = ['true'], save = {save} }}"));
    let (state, root) = (scene.begin_login(), scene.home.root());
    std::thread::scope(|scope| {
        scope.spawn(|| scene.consent(&state).unwrap());
        wait_until("the save to begin", || {
            fs::read_to_string(root.join("saving")).is_ok_and(|text| text.contains("access-1"))
        });
        let mut wire = scene.home.wire();
        wire.request_token(&scene.url, None);
        // Time for the daemon to take up the request. The test cannot fail for the lack of it.
        std::thread::sleep(Duration::from_millis(200));
        fs::write(root.join("go"), "").unwrap();
        assert_eq!(wire.reply::<Token>().unwrap().access_token, "access-1");
    });
    assert_eq!(scene.server.received("/token").len(), 1);
}
