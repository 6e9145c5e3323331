//! A login borrows its secrets and its route from whichever caller has them.

use bearerd_proto::ErrorCode;

use super::scene::Scene;
use crate::support::assert_says;

const SECRET: &str = "the-clients-own-secret";

/// A daemon that another host started, and commands that have the entry's variables.
fn started_without_variables(settings: &str) -> Scene {
    let mut scene = Scene::new();
    scene.configure(settings);
    scene.home.run(&["start"]).success();
    scene.home.set("APP_SECRET", SECRET);
    scene
}

/// The log and the stored files hold no `APP_SECRET`, and after `restart` without it a refresh works.
fn assert_outlasts_a_plain_restart(mut scene: Scene) -> Scene {
    scene.home.unset("APP_SECRET");
    for _ in 0..2 {
        scene.home.run(&["restart"]).success();
    }
    assert_eq!(scene.refuse("access-1"), "access-2");
    crate::secrecy::assert_in_no_file(&scene.home, &[SECRET]);
    scene
}

const FIXED_CLIENT: &str = "client_id = 'fixed'\nclient_secret_variable = 'APP_SECRET'";

#[test]
fn a_client_secret_is_lent_to_a_daemon_that_lacks_it() {
    let scene = started_without_variables(&format!("{FIXED_CLIENT}\nmachine = true"));
    let error = scene.home.wire().token(&scene.url).unwrap_err();
    assert_eq!(error.code, ErrorCode::UnknownAccount);
    assert_says(&error.message, &["APP_SECRET", "not set"]);
    assert_eq!(scene.token().success(), "access-1");
    assert_eq!(scene.home.status().holders.len(), 1);
    assert_outlasts_a_plain_restart(scene);
}

#[test]
fn the_login_command_lends_its_secret() {
    let scene = started_without_variables(FIXED_CLIENT);
    scene.log_in_by_command();
    assert_outlasts_a_plain_restart(scene);
}

#[test]
fn the_daemons_own_secret_outlasts_a_plain_restart() {
    let mut scene = Scene::new();
    scene.configure(FIXED_CLIENT);
    scene.home.set("APP_SECRET", SECRET);
    scene.log_in();
    assert!(scene.home.status().holders.is_empty());
    assert_outlasts_a_plain_restart(scene);
}

#[test]
fn a_headers_variable_is_lent() {
    let scene = started_without_variables("header_variables = { X-Pass = 'APP_SECRET' }");
    scene.log_in();
    assert_outlasts_a_plain_restart(scene);
}

#[cfg(unix)]
#[test]
fn a_keychains_variable_is_lent() {
    let command = |action| {
        serde_json::json!(["sh", "-c", format!("cd; test -n \"$APP_SECRET\" && {action}")])
    };
    let (load, save) = (command("touch login.json && cat login.json"), command("cat >login.json"));
    let store = format!("store = {{ load = {load}, save = {save}, variables = ['APP_SECRET'] }}");
    let scene = started_without_variables(&store);
    scene.log_in();
    assert_eq!(
        assert_outlasts_a_plain_restart(scene).document()["tokens"]["refresh_token"],
        "refresh-2"
    );
}
