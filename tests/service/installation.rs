//! Installing and uninstalling, and starts that go through the manager.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use bearerd_proto::Mode;

use crate::support::{FakeLs, Home, assert_says};

const START: &str = "--user start bearerd.service /run/user/";

#[test]
fn keys_and_token_survive_install_restart_and_uninstall() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls).with_systemctl();
    let token = home.token();
    assert_eq!(home.take_calls(), "");
    home.drop_keys();
    for (command, mode, call) in [
        (&["service", "install"][..], Mode::Managed, "--user enable "),
        (&["service", "install"], Mode::Managed, "--user restart bearerd.socket"),
        (&["restart"], Mode::Managed, START),
        (&["service", "uninstall"], Mode::OnDemand, "--user disable "),
    ] {
        let before = home.status().pid;
        home.run(command).success();
        assert_says(&home.take_calls(), &[call]);
        assert_ne!(home.status().pid, before);
        assert_eq!((home.status().mode, home.unit().exists()), (mode, mode == Mode::Managed));
        assert_eq!((home.token(), ls.arrivals()), (token.clone(), 1), "{command:?}");
    }
    assert_says(&home.run(&["service", "uninstall"]).stderr, &["no service was installed"]);
}

#[test]
fn a_client_asks_the_manager_and_shows_it_no_secret() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls).with_systemctl();
    home.install();
    home.stop();
    home.take_calls();
    assert!(ls.accepts(&home.token()));
    assert_eq!(home.status().mode, Mode::Managed);
    let calls = home.take_calls();
    assert_says(&calls, &[START]);
    assert!(!calls.contains(&bearerd::sandbox::Keys::default().secret));
}

#[test]
fn a_client_starts_a_daemon_only_if_the_manager_is_out_of_reach() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls).with_systemctl();
    home.install();
    home.stop();
    home.mark("fail-start");
    assert_says(&home.run(&["token"]).failure(78), &["no start today", "journalctl"]);
    assert!(!home.has_daemon());
    home.mark("fail-show");
    assert!(ls.accepts(&home.token()));
    assert_eq!(home.status().mode, Mode::OnDemand);
}

#[test]
fn a_failed_install_leaves_no_unit_and_loses_no_key() {
    for verb in ["show", "enable", "start"] {
        let ls = FakeLs::start();
        let mut home = Home::with_keys(&ls).with_systemctl();
        let token = home.token();
        home.drop_keys().mark(&format!("fail-{verb}"));
        assert_says(&home.run(&["service", "install"]).failure(78), &[&format!("no {verb} today")]);
        assert!(!home.unit().exists());
        assert_eq!((home.status().mode, home.token()), (Mode::OnDemand, token));
    }
}

#[test]
fn install_does_not_end_a_foreground_serve() {
    let home = Home::empty().with_systemctl();
    let daemon = home.serve();
    assert_says(&home.run(&["service", "install"]).failure(78), &["end it first"]);
    assert_eq!(home.status().pid, daemon.pid());
}

#[test]
fn an_env_file_must_exist_and_be_private() {
    let home = Home::empty().with_systemctl();
    let (file, install) = (home.root().join("keys"), ["service", "install", "--env-file", "keys"]);
    assert_says(&home.run(&install).failure(78), &["create it first"]);
    home.mark("keys");
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    assert_says(&home.run(&install).failure(78), &["chmod 600"]);
    fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
    home.run(&install).success();
    home.run(&["service", "install"]).success();
    let line = format!("EnvironmentFile={}\n", file.canonicalize().unwrap().display());
    assert_says(&fs::read_to_string(home.unit()).unwrap(), &[&line]);
}
