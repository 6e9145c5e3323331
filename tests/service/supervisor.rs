//! `serve --supervise`, which the Windows task runs.

use bearerd_proto::Mode;

use crate::support::{Home, Process, assert_says, wait_until};

fn supervised(home: &Home) -> Process {
    let supervisor = home.spawn(&["serve", "--supervise"]);
    wait_until("a daemon", || home.has_daemon());
    supervisor
}

#[test]
fn a_crashed_daemon_comes_back_unasked_and_a_stopped_one_does_not() {
    let home = Home::empty();
    assert_says(&home.run(&["service", "print", "--manager=windows"]).success(), &["--supervise"]);
    let supervisor = supervised(&home);
    let first = home.status().pid;
    crate::support::kill(first);
    wait_until("the next daemon", || home.client().status().is_ok_and(|it| it.pid != first));
    assert_eq!(home.status().mode, Mode::Managed);
    home.stop();
    supervisor.finish().success();
    assert!(!home.has_daemon());
}

#[cfg(unix)]
#[test]
fn stop_cancels_a_restart_that_is_due() {
    use crate::support::{Signal, signal};

    let home = Home::empty();
    let supervisor = supervised(&home);
    signal(supervisor.pid(), Signal::STOP);
    home.kill_daemon();
    home.run(&["stop"]).success();
    signal(supervisor.pid(), Signal::CONT);
    supervisor.finish().success();
    assert!(!home.has_daemon());
}

#[test]
fn a_daemon_that_cannot_be_set_up_is_not_tried_again() {
    let home = Home::empty();
    let _in_the_way = home.serve();
    assert_says(&home.run(&["serve", "--supervise"]).failure(78), &["is not restarted"]);
}
