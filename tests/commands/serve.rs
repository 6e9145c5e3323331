//! `bearerd serve`.

use bearerd_proto::Mode;

use crate::support::{FakeLs, Home, assert_says};

#[test]
fn a_second_daemon_leaves_the_first_alone() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let first = home.serve();
    assert_says(&home.run(&["serve"]).failure(78), &["already", &first.pid().to_string()]);
    let status = home.status();
    assert_eq!((status.pid, status.mode), (first.pid(), Mode::Managed));
    assert_eq!(ls.arrivals(), 0, "nothing is issued until someone asks");
}

#[test]
fn what_a_killed_daemon_left_behind_is_no_obstacle() {
    let home = Home::empty();
    home.serve().kill();
    let second = home.serve();
    assert_eq!(home.status().pid, second.pid());
}

#[cfg(unix)]
#[test]
fn a_signal_stops_it_cleanly_though_clients_are_connected() {
    use crate::support::{Signal, signal};

    for stop in [Signal::TERM, Signal::INT] {
        let home = Home::empty();
        let daemon = home.serve();
        let mut idle = home.wire();
        idle.status();
        signal(daemon.pid(), stop);
        assert_eq!(daemon.finish().success(), "", "the log goes to stderr");
        assert!(!home.endpoint().exists());
    }
}

#[cfg(unix)]
#[test]
fn a_home_too_long_for_a_socket_is_explained() {
    let ls = FakeLs::start();
    let mut home = Home::with_keys(&ls);
    let long = home.root().join("long".repeat(30));
    home.set("BEARERD_HOME", long);
    for command in ["serve", "start", "token"] {
        assert_says(&home.run(&[command]).failure(78), &["too long", "BEARERD_HOME"]);
    }
}
