//! All the processes on one key stay inside its limits together.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use bearerd::sandbox::Habits;
use bytes::Bytes;
use hyper::Response;

use super::scene;
use super::server::{FINE, ORDER, Server, TOO_FAST};
use crate::support::{Broker, FakeBroker, FakeLs, Home, assert_says, response, wait_until};

/// The span in which the daemon grants no more turns than the limit: a second, and most of the margin.
const PACED_SPAN: Duration = Duration::from_millis(1100);

/// When each call was begun and when it was answered. Its turn came in between, however loaded the
/// machine is, whereas a delay can bring calls to the broker closer together than their turns.
#[derive(Default)]
struct Timings(Mutex<Vec<(Instant, Instant)>>);

impl Timings {
    fn call(&self, server: &Server, tr: &str, token: &str) {
        let begun = Instant::now();
        assert_eq!(server.call(tr, token), FINE);
        self.0.lock().unwrap().push((begun, Instant::now()));
    }

    /// Asserts that no stretch of time wholly holds more calls than `limit` allows in it.
    fn assert_within(&self, limit: u128) {
        let calls = self.0.lock().unwrap();
        for &(from, _) in calls.iter() {
            for &(_, to) in calls.iter().filter(|(_, to)| *to > from) {
                let count = calls.iter().filter(|call| from <= call.0 && call.1 <= to).count();
                let allowed = limit * ((to - from).as_micros() / PACED_SPAN.as_micros() + 1);
                assert!(count as u128 <= allowed, "{count} calls in {:?}", to - from);
            }
        }
    }
}

#[test]
fn five_processes_use_the_budget_and_never_exceed_it() {
    let (_ls, home, _first, token) = scene();
    let servers = [(); 5].map(|()| Server::start(&home, &[]));
    // The TR, its limit, and the calls of each process.
    let lanes = [("t1305", 1, 2), ("t1102", 10, 20)].map(|lane| (lane, Timings::default()));
    std::thread::scope(|scope| {
        for server in &servers {
            for ((tr, _, calls), timings) in &lanes {
                scope.spawn(|| (0..*calls).for_each(|_| timings.call(server, tr, &token)));
            }
        }
    });
    for ((tr, limit, _), timings) in lanes {
        timings.assert_within(limit as u128);
        let timings = timings.0.into_inner().unwrap();
        // The median, so that one stall of a loaded machine is not held against the pace.
        let mut spans: Vec<_> =
            timings.windows(limit + 1).map(|calls| calls[limit].1 - calls[0].1).collect();
        spans.sort();
        let span = spans[spans.len() / 2];
        assert!(span.mul_f64(0.85) <= Duration::from_secs(1), "{limit} of {tr} took {span:?}");
    }
}

#[test]
fn five_processes_stay_inside_the_limit_through_a_restart_and_a_crash() {
    let (ls, home, _first, token) = scene();
    let (servers, timings) = ([(); 5].map(|()| Server::start(&home, &[])), Timings::default());
    std::thread::scope(|scope| {
        for server in &servers {
            scope.spawn(|| (0..10).for_each(|_| timings.call(server, "t1102", &token)));
        }
        wait_until("the budget to be used", || ls.counts().data_calls >= 10);
        home.run(&["restart"]).success();
        wait_until("it to be used again", || ls.counts().data_calls >= 30);
        home.kill_daemon();
        assert_eq!(servers[0].call(ORDER, &token), FINE);
    });
    timings.assert_within(10);
    assert_eq!((ls.counts().data_calls, ls.counts().orders), (51, 1));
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

#[test]
fn a_hash_key_with_an_orders_headers_is_not_logged_as_that_order() {
    let (_origin, home, server, header) = wrapped(Broker::KIS, "real", response(200, &[], "{}"));
    server.post("/uapi/hashkey", &format!("{header}tr_id: TTTC0802U\r\n"), "{}").reply();
    let logged = || Some(home.run(&["calls", "--json"])).filter(|it| !it.stdout.is_empty());
    let row = crate::support::wait_for("the record", logged).json();
    assert_eq!([&row["call"], &row["kind"]], ["POST /uapi/hashkey", "read"]);
}
