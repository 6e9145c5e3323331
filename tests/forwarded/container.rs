//! The folder that holds only the socket.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use bearerd_proto::SOCKET_VARIABLE;

use crate::service::stand_in::Socket;
use crate::support::{BEARERD, FakeLs, Home, Process, Wire, assert_says, wait_until};

/// Mounts `$1` at `$2`, hides the daemon's home `$3`, and fetches a token for each line of input.
const CONTAINER: &str = r#"mount --bind -o ro "$1" "$2"; mount -t tmpfs none "$3"
    echo "sees:" $(find "$2" "$3" -mindepth 1 -printf '%f\n') "."
    while read -r round; do echo "$round: $("$0" token || echo $?)"; done"#;

fn folder(home: &Home) -> PathBuf {
    home.paths().folder().join("socket")
}

fn caller_of(home: &Home) -> Home {
    let mut caller = Home::empty();
    caller.set(SOCKET_VARIABLE, folder(home).join("bearerd.sock"));
    caller
}

#[test]
#[ignore = "needs namespaces; .ci/privileged runs it"]
fn a_mount_shows_only_the_socket_and_outlasts_the_daemon() {
    let ls = FakeLs::start();
    let (host, mut inside) = (Home::with_keys(&ls), Home::empty());
    let (token, mount) = (host.token(), inside.root().join("mount"));
    fs::create_dir(&mount).unwrap();
    let mut command = inside.set(SOCKET_VARIABLE, mount.join("bearerd.sock")).program("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-ec", CONTAINER, BEARERD]);
    let (stdin, mut input) = std::io::pipe().unwrap();
    let container =
        Process::spawn_reading(command.arg(folder(&host)).arg(mount).arg(host.root()), stdin);
    let mut assert_gets = |round: &str, expected: &str| {
        writeln!(input, "{round}").unwrap();
        wait_until(round, || container.stdout().contains(round));
        assert_says(&container.stdout(), &[&format!("{round}: {expected}")]);
    };
    assert_gets("first", &token);
    assert_says(&container.stdout(), &["sees: bearerd.sock ."]);
    host.run(&["restart"]).success();
    assert_gets("restarted", &token);
    host.kill_daemon();
    assert_gets("killed", "75");
    host.run(&["start"]).success();
    assert_gets("revived", &token);
    assert_eq!(ls.counts().issuances, 1);
}

#[test]
fn a_caller_there_wakes_a_service() {
    let home = Home::empty();
    let (socket, caller) = (Socket::listen(&home), caller_of(&home));
    let mut first = socket.activate(&home);
    first.wait_for_message("listening");
    home.stop();
    first.finish().success();
    let mut waiting = Wire::connect(&folder(&home).join("bearerd.sock")).unwrap();
    let second = socket.activate(&home);
    assert_eq!(waiting.status().pid, second.pid());
    assert_eq!(caller.run(&["status", "--json"]).json()["pid"], second.pid());
}

#[test]
fn status_and_doctor_name_it_and_a_daemon_serves_without_it() {
    let home = Home::empty();
    home.run(&["start"]).success();
    let advice = format!("for a container, mount {}", folder(&home).display());
    assert_says(&home.run(&["status"]).success(), &[&advice]);
    assert_says(&home.run(&["doctor"]).stdout, &["for a container, mount", "/socket"]);
    assert!(!caller_of(&home).run(&["status"]).success().contains("mount"));

    fs::remove_dir_all(folder(&home)).unwrap();
    fs::write(folder(&home), "").unwrap();
    home.run(&["restart"]).success();
    assert!(!home.run(&["status"]).success().contains("mount"));
    assert_says(&home.run(&["doctor"]).stdout, &["containers cannot reach it"]);
}

#[test]
fn the_longest_home_has_it_and_takes_a_read_only_run() {
    const LONGEST_SOCKET_PATH: usize = 107;
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let room = LONGEST_SOCKET_PATH - home.root().join("bearerd.sock").as_os_str().len() - 1;
    let long = home.root().join("a".repeat(room));
    let _daemon = home.set("BEARERD_HOME", &long).serve();
    assert!(long.join("socket/bearerd.sock").exists());
    let stand_in = home.run(&["run", "--read-only", "--", BEARERD, "token"]).success();
    assert!(!stand_in.is_empty() && stand_in != home.token());
    let is_socket = |path: &PathBuf| path.exists() && !path.is_file() && !path.is_dir();
    let entries = fs::read_dir(&long).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(entries.filter(is_socket).collect::<Vec<_>>(), [long.join("bearerd.sock")]);
}
