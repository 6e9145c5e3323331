//! The standard streams are shared with the host and with other processes, which expect them to
//! stay as they were.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use serde_json::{Value, json};

use super::{Server, reply, request};
use crate::support::{FakeLs, Home, wait_for};

/// The end that is read, and the end that is written.
type Ends = (OwnedFd, OwnedFd);

fn pipe() -> Ends {
    io::pipe().map(|(reader, writer)| (reader.into(), writer.into())).unwrap()
}

fn socket() -> Ends {
    UnixStream::pair().map(|(reader, writer)| (reader.into(), writer.into())).unwrap()
}

/// Makes a call that is larger than any buffer, both ways, and ends the bridge.
fn assert_flags_are_kept(connect: fn() -> Ends, flags: OFlags, is_killed: bool) {
    let (server, home) = (Server::start(), Home::empty());
    let ((stdin, input), (output, stdout)) = (connect(), connect());
    let shared = [&stdin, &stdout];
    shared.iter().for_each(|end| fcntl_setfl(end, flags).unwrap());
    let non_blocking = || shared.map(|end| fcntl_getfl(end).unwrap() & OFlags::NONBLOCK);
    let mut command = home.command(&["mcp", &server.url()]);
    command.stdin(stdin.try_clone().unwrap()).stdout(stdout.try_clone().unwrap());
    let mut bridge = command.spawn().unwrap();

    let (mut input, large) = (File::from(input), json!({ "text": "x".repeat(1 << 20) }));
    input.write_all(format!("{}\n", request(1, "tools/call", large.clone())).as_bytes()).unwrap();
    server.expect("tools/call").answer(large.clone());
    let (mut output, mut line) = (BufReader::new(File::from(output)), String::new());
    output.read_line(&mut line).unwrap();
    assert!(serde_json::from_str::<Value>(&line).unwrap() == reply(1, large));
    assert_eq!(non_blocking(), [flags; 2], "while it runs");

    if is_killed {
        bridge.kill().unwrap();
    }
    drop(input);
    let status = wait_for("the bridge to exit", || bridge.try_wait().unwrap());
    assert_eq!(status.success(), !is_killed);
    assert_eq!(non_blocking(), [flags; 2], "after it has ended");
}

#[test]
fn stdin_and_stdout_keep_their_flags_while_the_bridge_runs_and_however_it_ends() {
    for connect in [pipe, socket] {
        assert_flags_are_kept(connect, OFlags::empty(), false);
        assert_flags_are_kept(connect, OFlags::empty(), true);
        assert_flags_are_kept(connect, OFlags::NONBLOCK, false);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn lines_that_wait_together_in_a_terminal_are_all_read() {
    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut keyboard = File::from(openpt(flags).unwrap());
    unlockpt(&keyboard).unwrap();
    let terminal = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
    fcntl_setfl(&terminal, OFlags::NONBLOCK).unwrap();
    (1..=3).for_each(|id| writeln!(keyboard, "{}", request(id, "ping", json!({}))).unwrap());

    let (server, home) = (Server::start(), Home::empty());
    let mut command = home.command(&["mcp", &server.url()]);
    let mut bridge = command.stdin(terminal).stdout(std::process::Stdio::null()).spawn().unwrap();
    (1..=3).for_each(|_| server.expect("ping").answer(json!({})));
    bridge.kill().unwrap();
    bridge.wait().unwrap();
}

#[test]
fn a_watch_and_a_wrapped_program_leave_them_blocking_too() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let wrapped = ["run", "--", "/bin/sh", "-c", "echo started; read -r _"];
    for arguments in [&["token", "--watch"][..], &wrapped] {
        let ((stdin, input), (output, stdout)) = (pipe(), pipe());
        let is_blocking = |end| !fcntl_getfl(end).unwrap().contains(OFlags::NONBLOCK);
        let mut command = home.command(arguments);
        command.stdin(stdin.try_clone().unwrap()).stdout(stdout.try_clone().unwrap());
        let mut child = command.spawn().unwrap();
        let mut output = BufReader::new(File::from(output));
        output.read_line(&mut String::new()).unwrap();
        assert!(is_blocking(&stdin) && is_blocking(&stdout), "{arguments:?} while it runs");
        drop((input, output));
        wait_for("it to exit", || child.try_wait().unwrap());
        assert!(is_blocking(&stdin) && is_blocking(&stdout), "{arguments:?} after it has ended");
    }
}
