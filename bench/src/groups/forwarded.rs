//! A fetch through a socket that a real sshd forwards, beside the echo through the same session.

use std::fs;
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::Path;

use crate::contender::Contender;
use crate::daemon::{BEARERD, User};
use crate::issuer::{self, Issuer, LONG, USUAL};
use crate::measure::{Job, MICROS, MILLIS, Measure, TENFOLD};
use crate::peers::{self, FLOOR, SSHD};
use crate::process::{self, Process, free_address, output, wait_for};
use crate::rounds::{interleave, printing, turn};

const ROUNDS: usize = 21;

pub fn run() -> Vec<Measure> {
    let Some(sshd) = process::find(SSHD) else { return Vec::new() };
    let (near, far) =
        (User::of(&Issuer::start(), &[USUAL, LONG]), User::with_variables(Vec::new()));
    let daemon = near.server();
    let echo = peers::echo(&daemon.contender);
    let folder = far.paths.folder();
    let [far_daemon, far_echo] = ["daemon.sock", "echo.sock"].map(|name| folder.join(name));
    let links = [[&*far_daemon, &daemon.contender.socket], [&far_echo, &echo.contender.socket]];
    let _session = forward(&sshd, folder, links);

    let contenders = [
        (BEARERD, daemon.contender.clone(), &far_daemon),
        (FLOOR, echo.contender.clone(), &far_echo),
        (TENFOLD, near.contender(LONG), &far_daemon),
    ];
    let fetches = contenders.map(|(name, contender, socket)| {
        let contender = Contender { socket: socket.clone(), ..contender };
        turn(name, move || contender.kept_micros())
    });
    let (name, token) = (crate::daemon::name(USUAL), issuer::token(USUAL));
    let mut command = far.keyless(&["token", &name]);
    command.env("BEARERD_SOCKET", &far_daemon);
    let commands = [
        printing(BEARERD, command, &token),
        printing("local", near.keyless(&["token", &name]), &token),
    ];
    vec![
        Measure::new("Fetch", MICROS, interleave(ROUNDS, fetches)).grows_as(Job::Linear),
        Measure::new("`token`", MILLIS, interleave(ROUNDS, commands)),
    ]
}

/// Starts an sshd with keys of its own, and an `ssh` that leads each first path to the second.
fn forward(sshd: &Path, folder: &Path, links: [[&Path; 2]; 2]) -> [Process; 2] {
    let command = |program: &str, line: &str| {
        let mut command = process::command(program, folder);
        command.args(line.split_whitespace()).current_dir(folder);
        command
    };
    for key in ["host", "user"] {
        output(command("ssh-keygen", "-q -t ed25519 -f").args([key, "-N", ""]));
    }
    let (address, root) = (free_address(), folder.display());
    let settings = format!(
        "ListenAddress {address}\nHostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\n\
         PidFile none\nStrictModes no\n"
    );
    fs::write(folder.join("sshd_config"), settings).expect("the folder is writable");
    // As root it would switch users, and the namespace has only one.
    let mut server = command("unshare", "--map-user=nobody");
    let server = Process::silent(server.arg(sshd).args(["-D", "-e", "-f", "sshd_config"]));
    wait_for(SSHD, || TcpStream::connect(address).is_ok());

    let mut client = command(
        "ssh",
        "-N -F none -i user -o BatchMode=yes -o UserKnownHostsFile=known \
         -o StrictHostKeyChecking=accept-new",
    );
    for [far, near] in links {
        client.arg("-L").arg(format!("{}:{}", far.display(), near.display()));
    }
    let client = Process::silent(client.arg(format!("ssh://nobody@{address}")));
    wait_for("the tunnel", || links.iter().all(|[far, _]| UnixStream::connect(far).is_ok()));
    [client, server]
}
