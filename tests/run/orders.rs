//! An order is never sent twice, and never late.

use bearerd::sandbox::Keys;

use super::scene;
use super::server::{FINE, ORDER, Server, TOO_FAST};
use crate::support::{FakeLs, Home, response};

/// On a loaded machine an order may be refused for being late. It was not sent then, so
/// it is placed again.
fn place(server: &Server, token: &str) -> super::server::Reply {
    crate::support::wait_for("an order to be sent", || {
        Some(server.begin(ORDER, token).reply()).filter(|reply| !reply.body.contains(TOO_FAST))
    })
}

#[test]
fn an_order_is_not_repeated_after_a_plain_500_or_a_dropped_connection() {
    let (ls, _home, server, token) = scene();
    assert_eq!(place(&server, &token).code(), FINE);
    let before = ls.arrivals();
    ls.hang_up();
    let reply = place(&server, &token);
    assert_eq!(reply.status, 502);
    assert!(reply.body.contains("may have run"), "{reply:?}");
    ls.reply_with(500, &[], "<html>Internal Server Error</html>");
    let reply = place(&server, &token);
    assert_eq!((reply.status, &*reply.body), (500, "<html>Internal Server Error</html>"));
    assert_eq!(ls.arrivals(), before + 2);
}

#[test]
fn an_order_is_not_repeated_after_its_caller_times_out() {
    let (ls, _home, server, token) = scene();
    ls.stall();
    let order = server.begin(ORDER, &token);
    ls.wait_for_arrivals(2);
    drop(order);
    ls.release();
    assert_eq!(server.call("t1102", &token), FINE);
    assert_eq!(ls.arrivals(), 3);
}

#[test]
fn an_order_with_a_refused_token_runs_once() {
    let (ls, _home, server, token) = scene();
    ls.issue_to_rival(&Keys::default());
    assert_eq!(place(&server, &token).code(), FINE);
    assert_eq!((ls.counts().orders, ls.counts().refusals), (1, 1));
}

#[test]
fn a_second_refusal_goes_to_the_caller() {
    let (ls, _home, server, token) = scene();
    let sandbox = (*ls).clone();
    ls.script(move |request| match request.headers().contains_key("tr_cd") {
        true => response(200, &[], r#"{"rsp_cd":"IGW00123"}"#),
        false => sandbox.answer(request),
    });
    assert_eq!(server.call("t1102", &token), "IGW00123");
    assert_eq!((ls.counts().issuances, ls.arrivals()), (2, 4));
}

#[test]
fn an_order_without_a_turn_is_refused_and_stays_unsent() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    home.configure("[limits.ls]\nCSPAT00601 = 0.01");
    let server = Server::start(&home, &[]);
    let token = server.token();
    assert_eq!(place(&server, &token).code(), FINE);
    assert_eq!(server.call(ORDER, &token), TOO_FAST);
    assert_eq!(server.call("t1102", &token), FINE);
    assert_eq!(ls.counts().orders, 1);
}

#[test]
fn an_order_is_not_sent_once_a_slow_issuance_has_made_it_late() {
    let (ls, home, server, token) = scene();
    home.run(&["revoke", "ls"]).success();
    ls.stall();
    assert_eq!(server.call(ORDER, &token), TOO_FAST);
    ls.release();
    assert_eq!(server.call("t1102", &token), FINE);
    assert_eq!(ls.counts().orders, 0);
}

/// The origin takes the connection, and never answers the TLS handshake.
#[cfg(target_os = "linux")]
#[test]
fn an_order_does_not_wait_out_a_slow_connection() {
    let authority = crate::support::Authority::generate();
    let ls = FakeLs::over_tls(authority.certify("127.0.0.1"));
    let mut home = Home::with_keys(&ls);
    let server = Server::start(home.set("SSL_CERT_FILE", authority.file()), &[]);
    let token = server.token();
    let address = ls.origin().trim_start_matches("https://").to_owned();
    drop(ls);
    let _silent = std::net::TcpListener::bind(address).unwrap();
    assert_eq!(server.call(ORDER, &token), TOO_FAST);
    assert_eq!(home.account().calls, None, "no turn was spent on it");
}

#[cfg(target_os = "linux")]
#[test]
fn an_order_that_lay_unread_while_run_was_frozen_is_not_sent() {
    use crate::support::{Signal, signal};

    let (ls, _home, server, token) = scene();
    signal(server.run.pid(), Signal::STOP);
    let [order, quote] = [ORDER, "t1102"].map(|tr| server.begin(tr, &token));
    std::thread::sleep(std::time::Duration::from_secs(2));
    signal(server.run.pid(), Signal::CONT);
    assert_eq!([order.reply().code(), quote.reply().code()], [TOO_FAST, FINE]);
    assert_eq!(place(&server, &token).code(), FINE);
    assert_eq!(ls.counts().orders, 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_call_that_waited_through_a_sleep_is_not_sent() {
    let (ls, mut home, _, token) = scene();
    let clock = crate::support::WallClock::install(&mut home);
    let server = Server::start(&home, &[]);
    let calls = [(); 5].map(|()| server.begin("t1305", &token));
    crate::support::wait_until("them to queue", || ls.counts().data_calls >= 2);
    clock.advance(bearerd::clock::HOUR);
    let sent = ls.counts().data_calls;
    let refused =
        calls.map(|call| call.reply().code()).iter().filter(|code| *code == TOO_FAST).count();
    // One may have been on its way as the clock moved.
    assert!(ls.counts().data_calls <= sent + 1 && refused > 0);
    assert_eq!(ls.counts().data_calls + refused as u64, 5);
}
