//! An upgrade from the last release, whose daemon and holders are running, loses nothing.

use std::env;

use crate::credential_store::scene::{Scene, load, save};
use crate::holders::settings::Acme;
use crate::support::{BEARERD, FakeLs, Home, Process, assert_says};

const PYTHON: &str = "
import bearerd
with bearerd.Client() as client:
    print(client.token('ls'), client.pace('ls', 't1102').access_token, client.store('notes').load())
    client.store('notes').save('from Python')
    print(client.token('ls', refused=client.token('ls')))
";

fn released() -> String {
    env::var("BEARERD_RELEASED").expect("it names the released program")
}

#[track_caller]
fn run_released(home: &Home, arguments: &[&str]) -> String {
    Process::spawn(home.program(&released()).args(arguments)).finish().success()
}

#[test]
#[ignore = "run by .ci/upgrade"]
fn restart_keeps_every_key_token_login_and_slot() {
    let (ls, mut scene) = (FakeLs::start(), Scene::new());
    // The first account is the daemon's own, and each of the others a holder's.
    let accounts = [("", "ls"), ("_B", "ls:b"), ("_C", "ls:c")];
    let mut numbers = 1..;
    let tokens = accounts.map(|(suffix, name)| {
        scene.home.add_account(suffix, &ls, numbers.next().unwrap());
        (name, run_released(&scene.home, &["token", name]))
    });
    scene.log_in();
    save(&mut scene.home.wire(), "notes", "kept").unwrap();
    let old = scene.home.status();
    assert_eq!(old.holders.len(), 2);

    // This build's commands work with the old daemon.
    assert_eq!(scene.home.run(&["token", "ls"]).success(), tokens[0].1);
    assert_says(&scene.home.run(&["status"]).success(), &["ls:b", &scene.url]);
    let get_token = r#"curl -sSf --noproxy '*' "$LS_BASEURL/oauth2/token" -d grant_type=client_credentials \
        -d scope=oob -d "appkey=$LS_APPKEY" -d "appsecretkey=$LS_APPSECRETKEY""#;
    assert_says(&scene.home.run(&["run", "--", "sh", "-c", get_token]).success(), &[&tokens[0].1]);
    assert_eq!(scene.home.status().pid, old.pid);

    for (suffix, _) in accounts {
        scene.home.unset(&format!("LS_APPKEY{suffix}")).unset(&format!("LS_APPSECRETKEY{suffix}"));
    }
    // The second restart has a daemon of this build and holders of the release.
    for _ in 0..2 {
        scene.home.run(&["restart"]).success();
        assert_ne!(scene.home.status().program, old.program);
        for (name, token) in &tokens {
            assert_eq!(scene.home.run(&["token", name]).success(), *token);
        }
    }
    assert_eq!(ls.arrivals(), 3);
    for (name, token) in &tokens {
        let next = scene.home.run_with_input(&["token", name, "--refused"], token).success();
        assert!(next != *token && ls.accepts(&next));
    }
    assert_eq!(scene.token().success(), "access-1");
    assert_eq!(scene.refuse("access-1"), "access-2");
    assert_eq!(load(&mut scene.home.wire(), "notes").unwrap().as_deref(), Some("kept"));
}

#[test]
#[ignore = "run by .ci/upgrade"]
fn the_released_python_client_works_with_this_daemon() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let token = home.token();
    save(&mut home.wire(), "notes", "kept").unwrap();
    home.set("PYTHONPATH", env::var_os("BEARERD_RELEASED_PYTHON").unwrap())
        .set("BEARERD_BIN", BEARERD);
    let printed = Process::spawn(home.program("python3").args(["-c", PYTHON])).finish().success();
    assert_eq!(printed, format!("{token} {token} kept\n{}", home.token()));
    assert_eq!(ls.arrivals(), 2);
    assert_eq!(load(&mut home.wire(), "notes").unwrap().as_deref(), Some("from Python"));
}

#[test]
#[ignore = "run by .ci/upgrade"]
fn restart_never_loses_the_old_daemons_keys_of_a_configured_issuer() {
    let mut home = Home::empty();
    Acme::in_daemon(&mut home, &released()).assert_no_restart_loses_it(&home);
}

#[test]
#[ignore = "run by .ci/upgrade"]
fn restart_asks_for_a_logins_variable_that_the_old_daemon_cannot_pass_on() {
    let (mut scene, secret) = (Scene::new(), "the-clients-own-secret");
    scene.configure("client_id = 'fixed'\nclient_secret_variable = 'APP_SECRET'");
    run_released(scene.home.set("APP_SECRET", secret), &["start"]);
    scene.log_in();
    assert_says(&scene.home.unset("APP_SECRET").run(&["restart"]).failure(78), &["APP_SECRET"]);
    scene.home.set("APP_SECRET", secret).run(&["restart"]).success();
    scene.home.unset("APP_SECRET");
    assert_eq!(scene.refuse("access-1"), "access-2");
}

#[cfg(unix)]
#[test]
#[ignore = "run by .ci/upgrade"]
fn restart_spares_an_old_daemon_whose_login_is_not_stored() {
    let scene = Scene::new();
    scene.configure("store = { load = ['true'], save = ['false'] }");
    run_released(&scene.home, &["start"]);
    assert!(scene.consent(&scene.begin_login()).is_err());
    assert_says(&scene.home.run(&["restart"]).failure(78), &["may not be stored"]);
    assert_eq!(scene.token().success(), "access-1");
}
