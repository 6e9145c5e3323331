//! A login on demand finds the desktop although the host has stripped its variables.

use std::fs;

use serde_json::json;

use super::login::{challenge, protected, with_token};
use super::{Host, request};
use crate::support::{Home, assert_says, wait_for};

/// Only stand-ins for `systemctl` and `xdg-open` are on its `PATH`.
fn home_with_desktop() -> Home {
    let mut home = Home::empty();
    let folder = home.root().to_owned();
    for (program, script) in [
        ("systemctl", r"printf 'DISPLAY=:7\nXAUTHORITY=/cookie\nOTHER=secret\n'"),
        ("xdg-open", r#"echo "$DISPLAY $XAUTHORITY [$OTHER] $1" > "$HOME/opened""#),
    ] {
        // By a child: a file that this process has open for writing may not run yet.
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod 700 "$0""#;
        let mut shell = home.program("/bin/sh");
        shell.args(["-c", write]).arg(folder.join(program)).arg(script);
        assert!(shell.status().unwrap().success());
    }
    home.unset("BEARERD_HOME").set("PATH", folder);
    home
}

fn needing_a_login(home: Home, check: impl FnOnce(&Host)) {
    let server = protected();
    let mut host = Host::start_in(home, &server.url());
    host.send(&request(1, "tools/call", json!({})));
    challenge(with_token(&server, None));
    check(&host);
}

#[test]
fn the_browser_opens_on_the_display_that_systemd_knows() {
    needing_a_login(home_with_desktop(), |host| {
        let opened = || fs::read_to_string(host.home.root().join("opened")).ok();
        let line = wait_for("the browser", || opened().filter(|line| line.ends_with('\n')));
        assert_says(&line, &[":7 /cookie [] http://", "/authorize"]);
    });
}

#[test]
fn over_ssh_that_display_is_left_alone() {
    let mut home = home_with_desktop();
    home.set("SSH_CONNECTION", "any");
    needing_a_login(home, |host| {
        assert_says(&host.error(1), &["bearerd login"]);
        assert!(!host.home.root().join("opened").exists());
    });
}
