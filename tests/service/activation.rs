//! `serve` on an inherited socket, and what must leave that socket alone.

use std::fs::File;
use std::os::unix::net::UnixDatagram;

use bearerd_proto::Mode;
use rustix::fs::{FlockOperation, fcntl_lock};

use super::stand_in::Socket;
use crate::support::{FakeLs, Home, PATIENCE, Signal, assert_says, signal, wait_until};

#[test]
fn an_activated_daemon_reports_readiness_and_leaves_the_socket() {
    let mut home = Home::empty();
    let address = home.root().join("notify");
    let manager = UnixDatagram::bind(&address).unwrap();
    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    let socket = Socket::listen(home.set("NOTIFY_SOCKET", address));
    let mut early = home.wire();
    let daemon = socket.activate(&home);
    let mut message = [0; 64];
    let length = manager.recv(&mut message).unwrap();
    assert_eq!(&message[..length], b"READY=1\n");
    assert_eq!(early.status().pid, daemon.pid());
    home.stop();
    daemon.finish().success();
    drop(home.wire());
    assert!(socket.was_used());
}

#[test]
fn an_activated_daemon_takes_over_while_a_client_has_the_start_lock() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let token = home.token();
    let start_lock = File::create(home.paths().folder().join("start.lock")).unwrap();
    fcntl_lock(&start_lock, FlockOperation::LockExclusive).unwrap();
    let socket = Socket::listen(&home);
    let mut daemon = socket.activate(&home);
    daemon.wait_for_message("listening");
    wait_until("the keys to arrive", || !home.status().holders.is_empty());
    assert_eq!((home.status().pid, home.status().mode), (daemon.pid(), Mode::Managed));
    assert_eq!((home.drop_keys().token(), ls.arrivals()), (token, 1));
    home.stop();
}

#[test]
fn a_socket_at_another_path_is_refused() {
    let (home, other) = (Home::empty(), Home::empty());
    let daemon = Socket::listen(&other).activate(&home);
    assert_says(&daemon.finish().failure(78), &["listens somewhere else"]);
}

#[test]
fn a_foreground_serve_leaves_a_listening_socket_alone() {
    let home = Home::empty();
    let socket = Socket::listen(&home);
    assert_says(&home.run(&["serve"]).failure(78), &["a service manager has the socket"]);
    let daemon = socket.activate(&home);
    assert_eq!(home.wire().status().pid, daemon.pid());
}

#[test]
fn nothing_but_a_request_wakes_a_dormant_service() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls).with_systemctl();
    home.install();
    home.stop();
    home.mark("listens");
    let socket = Socket::listen(&home);
    let mut daemon = socket.activate(&home);
    daemon.wait_for_message("listening");
    home.token();
    assert_eq!(home.status().holders.len(), 1);
    signal(daemon.pid(), Signal::TERM);
    daemon.finish().success();

    assert_says(&home.run(&["status"]).failure(69), &["the service is installed"]);
    assert_says(&home.run(&["serve"]).failure(78), &["a service manager has the socket"]);
    assert_says(&home.run(&["stop"]).stderr, &["stopped"]);
    assert!(!socket.was_used());
}
