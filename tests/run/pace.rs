//! All the processes on one key stay inside its limits together.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use bearerd::sandbox::Habits;

use super::scene;
use super::server::{FINE, Server, TOO_FAST};
use crate::support::wait_until;

#[test]
fn five_processes_use_the_budget_and_never_exceed_it() {
    let (ls, home, _first, token) = scene();
    ls.set_habits(Habits { limits: true, ..Habits::default() });
    let servers = [(); 5].map(|()| Server::start(&home, &[]));
    // The TR, its limit, and the calls of each process.
    let lanes = [("t1305", 1, 2), ("t1102", 10, 20)].map(|lane| (lane, Mutex::new(Vec::new())));
    std::thread::scope(|scope| {
        for server in &servers {
            for ((tr, _, calls), answered) in &lanes {
                scope.spawn(|| {
                    for _ in 0..*calls {
                        assert_eq!(server.call(tr, &token), FINE);
                        answered.lock().unwrap().push(Instant::now());
                    }
                });
            }
        }
    });
    assert_eq!(ls.counts().too_fast, 0);
    for ((tr, limit, _), answered) in lanes {
        let answered = answered.into_inner().unwrap();
        // The median, so that one stall of a loaded machine is not held against the pace.
        let mut spans: Vec<_> =
            answered.windows(limit + 1).map(|calls| calls[limit] - calls[0]).collect();
        spans.sort();
        let span = spans[spans.len() / 2];
        assert!(span.mul_f64(0.85) <= Duration::from_secs(1), "{limit} of {tr} took {span:?}");
    }
}

#[test]
fn a_server_stays_inside_the_limit_through_a_restart_and_a_crash() {
    let (ls, home, server, token) = scene();
    ls.set_habits(Habits { limits: true, ..Habits::default() });
    let calls = |count| (0..count).for_each(|_| assert_eq!(server.call("t1305", &token), FINE));
    calls(1);
    home.run(&["restart"]).success();
    calls(4);
    home.kill_daemon();
    calls(4);
}

#[test]
fn callers_that_give_up_are_not_sent_and_starve_nobody() {
    let (ls, home, server, token) = scene();
    assert_eq!(server.call("t1305", &token), FINE);
    // More than could be served within the last caller's patience.
    let leaving = [(); 20].map(|()| server.begin("t1305", &token));
    wait_until("them to queue", || home.account().calls.unwrap().waited > 0);
    drop(leaving);
    assert_eq!(server.call("t1305", &token), FINE);
    let sent = ls.counts().data_calls;
    assert!(sent < 8, "{sent} calls were sent");
}

#[test]
fn the_sandbox_does_refuse_what_is_not_paced() {
    let (ls, home, _, token) = scene();
    ls.set_habits(Habits { limits: true, ..Habits::default() });
    home.configure("[limits.ls]\nt1305 = 1000");
    let mut server = Server::start(&home, &[]);
    let calls = [(); 8].map(|()| server.begin("t1305", &token));
    assert!(calls.map(|call| call.reply().code()).contains(&TOO_FAST.into()));
    assert_eq!(ls.counts().data_calls, 8, "none is sent again");
    server.run.wait_for_message("calls come too fast");
}
