//! The manual's two tunnels, through a real sshd in a network of the test's own.

use std::fs;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use bearerd::clock::{MINUTE, Millis};

use super::Forwarder;
use super::clocks::sent_order;
use crate::run::server::{FINE, ORDER, Server};
use crate::support::{FakeLs, Home, Process, WallClock, assert_says, isolated, wait_until};

const RECIPES: &str = include_str!("../../docs/another-machine.md");
const SERVER_SETTING: &str = "StreamLocalBindUnlink yes";
/// LS allows one a second.
const SLOW_CALL: &str = "t1305";

/// An sshd with its own keys, and the settings by which `ssh` knows it as `server`.
struct Sshd {
    home: Home,
    _process: Process,
}

impl Sshd {
    fn start() -> Self {
        assert_says(RECIPES, &[SERVER_SETTING]);
        let home = Home::empty();
        for key in ["host", "user"] {
            let arguments = ["-q", "-t", "ed25519", "-N", "", "-f", key];
            Process::spawn(home.program("ssh-keygen").args(arguments)).finish().success();
        }
        let root = home.root().display();
        let server = format!(
            "ListenAddress 127.0.0.1:2222\nHostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\n\
             PidFile none\nStrictModes no\n{SERVER_SETTING}\n"
        );
        let client = format!(
            "Host server\nHostName 127.0.0.1\nPort 2222\nUser nobody\nIdentityFile {root}/user\n\
             BatchMode yes\nUserKnownHostsFile {root}/known\nStrictHostKeyChecking accept-new\n"
        );
        fs::write(home.root().join("sshd_config"), server).unwrap();
        fs::write(home.root().join("ssh_config"), client).unwrap();
        // As root it would switch users, and the namespace has only one. Seen from outside, `nobody`
        // is still we.
        let mut command = home.program("unshare");
        command.args(["--map-user=nobody", "/usr/sbin/sshd", "-D", "-e", "-f"]);
        let mut process = Process::spawn(command.arg(home.root().join("sshd_config")));
        process.wait_for_message("Server listening");
        Self { home, _process: process }
    }

    /// Runs the manual's line that has `direction`, with our paths in place of its own.
    fn tunnel(&self, direction: &str, far: &Path, near: &Path) -> Process {
        let is_meant = |line: &&str| line.starts_with("ssh ") && line.contains(direction);
        let paths = format!("{}:{}", far.display(), near.display());
        let words = RECIPES.lines().find(is_meant).unwrap().split(' ').skip(1);
        let words = words.map(|word| if word.starts_with('/') { &paths } else { word });
        let mut ssh =
            Process::spawn(self.home.program("ssh").args(["-F", "ssh_config"]).args(words));
        wait_until("the tunnel", || {
            assert!(ssh.is_running(), "{}", ssh.stderr());
            UnixStream::connect(far).is_ok()
        });
        ssh
    }
}

/// `carrier` is the program that connects to the daemon.
fn both_sides_share_one_daemon(direction: &str, carrier: &str, clock_error: Millis) {
    let (ls, sshd) = (FakeLs::start(), Sshd::start());
    // The far side has the keys too, so that a daemon started there by mistake could issue.
    let (near, mut far) = (Home::with_keys(&ls), Home::with_keys(&ls));
    let socket = Forwarder::point(&mut far);
    WallClock::install(&mut far).advance(clock_error);
    near.run(&["start"]).success();
    let (daemon, tunnel) = (near.status().pid, sshd.tunnel(direction, &socket, &near.endpoint()));
    let token = far.token();
    assert_eq!(near.token(), token);

    let (here, there) = (Server::start(&near, &[]), Server::start(&far, &[]));
    let began = Instant::now();
    for server in [&here, &there, &here, &there] {
        assert_eq!(server.call(SLOW_CALL, &token), FINE);
    }
    // A budget for each side would let these pass in a second.
    assert!(began.elapsed() >= Duration::from_secs(3));
    assert_eq!(near.account().calls.unwrap().granted, 4);
    far.token();
    let programs = near.account().programs;
    let is_carrier = |name: &str| name.starts_with(&format!("(through {carrier}"));
    assert!(programs.iter().any(|it| is_carrier(&it.name) && it.pid.is_none()), "{programs:?}");

    tunnel.kill();
    wait_until("the tunnel's end", || UnixStream::connect(&socket).is_err());
    assert_says(&far.run(&["token"]).failure(75), &["try later"]);
    there.begin(ORDER, &token).reply().assert_unsent("try later");
    assert_eq!(ls.counts().orders, 0);

    let _tunnel = sshd.tunnel(direction, &socket, &near.endpoint());
    assert_eq!(far.token(), token);
    assert_eq!(there.call(ORDER, &token), FINE);
    assert_eq!(sent_order(&near)["program"], "sh");
    let counts = ls.counts();
    assert_eq!((counts.attempts, counts.orders, near.status().pid), (1, 1, daemon));
    assert!(!far.paths().lock().exists());
}

#[test]
#[ignore = "needs namespaces and sshd; .ci/privileged runs it"]
fn with_the_daemon_on_the_laptop() {
    isolated(|| both_sides_share_one_daemon(" -R ", "ssh)", -7 * MINUTE));
}

#[test]
#[ignore = "needs namespaces and sshd; .ci/privileged runs it"]
fn with_the_daemon_on_the_server() {
    isolated(|| both_sides_share_one_daemon(" -L ", "sshd", 7 * MINUTE));
}
