//! All the processes on one key stay inside its limits together.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use bearerd::sandbox::Habits;
use bytes::Bytes;
use hyper::Response;

use super::scene;
use super::server::{FINE, ORDER, Server, TOO_FAST};
use crate::support::{Broker, FakeBroker, FakeLs, Home, assert_says, response, wait_until};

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
fn five_processes_stay_inside_the_limit_through_a_restart_and_a_crash() {
    let (ls, home, _first, token) = scene();
    ls.set_habits(Habits { limits: true, ..Habits::default() });
    let servers = [(); 5].map(|()| Server::start(&home, &[]));
    std::thread::scope(|scope| {
        for server in &servers {
            scope.spawn(|| (0..10).for_each(|_| assert_eq!(server.call("t1102", &token), FINE)));
        }
        wait_until("the budget to be used", || ls.counts().data_calls >= 10);
        home.run(&["restart"]).success();
        wait_until("it to be used again", || ls.counts().data_calls >= 30);
        home.kill_daemon();
        assert_eq!(servers[0].call(ORDER, &token), FINE);
    });
    assert_eq!((ls.counts().too_fast, ls.counts().orders), (0, 1));
}

/// A wrapped server of another broker, whose data calls get `reply`, and its token's header.
fn wrapped(broker: Broker, market: &str, reply: Response<Bytes>) -> (FakeLs, Home, Server, String) {
    let origin = FakeLs::start();
    let mut home = FakeBroker::on(&origin, broker).home();
    let server = Server::start(home.set("KIS_MARKET", market), &[]);
    let header = format!("authorization: Bearer {}\r\n", home.token());
    origin.script(move |_| reply.clone());
    (origin, home, server, header)
}

#[test]
fn on_kis_paper_an_order_follows_a_quote_and_a_hash_key() {
    let (origin, home, server, header) = wrapped(Broker::KIS, "virtual", response(200, &[], "{}"));
    let before = origin.arrivals();
    for (path, id) in
        [("/uapi/quote", "FHKST01010100"), ("/uapi/hashkey", ""), ("/uapi/order", "VTTC0012U")]
    {
        let reply = server.post(path, &format!("{header}tr_id: {id}\r\n"), "{}").reply();
        assert_eq!((reply.status, &*reply.body), (200, "{}"), "{path}");
    }
    assert_eq!(origin.arrivals(), before + 3);
    assert!(home.account().calls.unwrap().waited <= 1, "the hash key waits for nothing");
}

#[test]
fn a_limit_that_toss_states_binds_every_process() {
    let reply = response(200, &[("x-ratelimit-limit", "1")], "{}");
    let (_origin, home, server, header) = wrapped(Broker::TOSS, "real", reply);
    let began = Instant::now();
    assert_eq!(server.post("/api/v1/orders", &header, "{}").reply().status, 200);
    let client = home.client();
    // The built-in figure would allow these at once. The first may overtake the report.
    (0..4).for_each(|_| drop(client.pace("toss", "POST /api/v1/orders").unwrap()));
    assert!(began.elapsed() > Duration::from_secs(2));
}

#[test]
fn calls_that_queue_for_all_their_time_are_told_too_fast() {
    let (ls, _home, server, token) = scene();
    let codes = [(); 200].map(|()| server.begin("t1305", &token)).map(|call| call.reply().code());
    let count = |wanted| codes.iter().filter(|code| *code == wanted).count() as u64;
    assert_eq!((count(FINE), count(FINE) + count(TOO_FAST)), (ls.counts().data_calls, 200));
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
    let counted = || home.account().calls.unwrap().too_fast;
    wait_until("the daemon to count them", || counted() == ls.counts().too_fast);
    assert_says(&home.run(&["status"]).success(), &["too fast for the broker"]);
}

/// With limits so low that no second turn comes, this holds however loaded the machine is.
#[test]
fn no_process_gets_a_turn_back_from_a_restart_or_a_crash() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    home.configure(format!("[limits.ls]\n{ORDER} = 0.001"));
    let servers = [(); 5].map(|()| Server::start(&home, &[]));
    let tokens = servers.each_ref().map(Server::token);
    assert_eq!(servers[0].call(ORDER, &tokens[0]), FINE);
    for is_crash in [false, true] {
        if is_crash {
            home.kill_daemon()
        } else {
            drop(home.run(&["restart"]).success())
        }
        let orders = servers.each_ref().map(|server| server.begin(ORDER, &tokens[0]));
        assert_eq!(orders.map(|order| order.reply().code()), [TOO_FAST; 5]);
    }
    assert_eq!(ls.counts().orders, 1);
}
