//! An order is never sent twice, and never late.

use std::thread::sleep;
use std::time::Duration;

use bearerd::sandbox::Keys;
use bearerd_proto::Request;

use super::scene;
use super::server::{DEAD_TOKEN, FINE, ORDER, Server, TOO_FAST};
use crate::support::{FakeLs, Home, response, wait_until};

/// On a loaded machine an order may be refused for being late. It was not sent then, so
/// it is placed again.
fn place(server: &Server, token: &str) -> super::server::Reply {
    crate::support::wait_for("an order to be sent", || {
        Some(server.begin(ORDER, token).reply()).filter(|reply| reply.status != 503)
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
    wait_until("the second token to be replaced too", || ls.counts().issuances == 3);
    assert_eq!(ls.arrivals(), 5, "three issuances and two calls");
}

#[test]
fn a_refusal_that_comes_too_late_for_a_second_try_is_passed_on_and_reported() {
    let (ls, home, server, token) = scene();
    ls.issue_to_rival(&Keys::default());
    ls.stall();
    let order = server.begin(ORDER, &token);
    ls.wait_for_arrivals(2);
    sleep(Duration::from_millis(5300));
    ls.release();
    assert_eq!(order.reply().code(), DEAD_TOKEN);
    wait_until("the token to be replaced", || home.token() != token);
    assert_eq!(ls.counts().orders, 0);
}

#[test]
fn a_refusal_is_reported_for_a_caller_that_has_gone() {
    for tr in [ORDER, "t1102"] {
        let (ls, home, server, token) = scene();
        ls.issue_to_rival(&Keys::default());
        ls.stall();
        let call = server.begin(tr, &token);
        ls.wait_for_arrivals(2);
        drop(call);
        // By the time that the gateway has answered this, it has seen the other connection close.
        assert_eq!(server.call(tr, "another token"), DEAD_TOKEN);
        ls.release();
        wait_until("the token to be replaced", || home.token() != token);
        assert_eq!(ls.counts().data_calls, 1, "{tr} is not sent again");
    }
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
    ls.stall();
    let mut report = home.wire();
    report.send(Request::Token { account: None, refused: Some(token.clone()) }.encode());
    ls.wait_for_arrivals(2);
    server.begin(ORDER, &token).reply().assert_unsent("the issuer sent no token in time");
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
    server.begin(ORDER, &token).reply().assert_unsent("no connection to the broker");
    assert_eq!(home.account().calls, None, "no turn was spent on it");
}

#[test]
fn an_order_waits_for_a_new_token_that_takes_two_seconds() {
    let (ls, _home, server, token) = scene();
    ls.issue_to_rival(&Keys::default());
    let sandbox = (*ls).clone();
    ls.script(move |request| {
        if !request.headers().contains_key("tr_cd") {
            sleep(Duration::from_secs(2));
        }
        sandbox.answer(request)
    });
    assert_eq!(server.call(ORDER, &token), FINE);
    assert_eq!(ls.counts().orders, 1);
}

#[test]
fn an_issuer_that_says_too_often_is_not_passed_off_as_the_budget() {
    let (ls, _home, server, token) = scene();
    ls.issue_to_rival(&Keys::default());
    let sandbox = (*ls).clone();
    ls.script(move |request| match request.headers().contains_key("tr_cd") {
        true => sandbox.answer(request),
        false => response(429, &[("retry-after", "60")], "{}"),
    });
    let token_request = || server.post("/oauth2/token", "", &server.stand_ins());
    let order = || server.begin(ORDER, &token).reply();
    for reply in [order(), order(), token_request().reply()] {
        reply.assert_unsent("bearerd");
        assert!(reply.head.contains("Retry-After: "), "{reply:?}");
    }
    assert_eq!(ls.counts().orders, 0);
}

#[cfg(unix)]
mod in_a_stopped_run {
    use std::io::{Read, Write};

    use super::*;
    use crate::support::{Signal, signal};

    /// A request that leaves its connection open.
    fn order(server: &Server, token: &str, number: &str) -> String {
        format!(
            "POST /stock/order?{number} HTTP/1.1\r\nhost: {}\r\nauthorization: Bearer \
             {token}\r\ntr_cd: {ORDER}\r\ncontent-length: 2\r\n\r\n{{}}",
            server.host
        )
    }

    #[test]
    fn an_order_that_lay_unread_is_not_sent_whatever_comes_behind_it() {
        let (ls, home, server, token) = scene();
        let (tell, sent) = std::sync::mpsc::channel();
        ls.script(move |request| {
            tell.send(request.uri().query().unwrap_or("quote").to_owned()).unwrap();
            response(200, &[], "{}")
        });
        let order = |number| order(&server, &token, number);
        let mut kept = server.send_text(&order("first"));
        assert!(kept.0.read(&mut [0; 4096]).unwrap() > 0);

        signal(server.run.pid(), Signal::STOP);
        kept.0.write_all(order("late").as_bytes()).unwrap();
        let [queued, before_a_part, alone] = [(); 3].map(|()| server.send_text(&order("late")));
        let quote = server.begin("t1102", &token);
        sleep(Duration::from_secs(6));
        let mut late = [
            (kept, order("behind")),
            (queued, order("behind")),
            (before_a_part, "PO".into()),
            (alone, String::new()),
        ];
        for (connection, more) in &mut late {
            connection.0.write_all(more.as_bytes()).unwrap();
        }
        let fresh = server.begin(ORDER, &token);
        signal(server.run.pid(), Signal::CONT);

        for (connection, _) in &mut late {
            let mut status = [0; 12];
            connection.0.read_exact(&mut status).unwrap();
            assert_eq!(String::from_utf8_lossy(&status), "HTTP/1.1 503");
        }
        assert_eq!(quote.reply().status, 200);
        // Only Linux tells when in a stop an order came.
        assert_eq!(fresh.reply().status, if cfg!(target_os = "linux") { 200 } else { 503 });
        assert_eq!(place(&server, &token).status, 200);
        assert!(sent.try_iter().all(|number| number != "late"));
        wait_until("the late orders' rows", || {
            let rows = home.run(&["calls", "--json"]).success();
            rows.matches(r#""outcome":"unsent""#).count() >= late.len()
        });
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn pipelined_orders_of_a_caller_that_has_gone_are_not_sent() {
        let (ls, _home, server, token) = scene();
        signal(server.run.pid(), Signal::STOP);
        drop(server.send_text(&order(&server, &token, "gone").repeat(2)));
        signal(server.run.pid(), Signal::CONT);
        (0..3).for_each(|_| assert_eq!(server.call("t1102", &token), FINE));
        assert_eq!(ls.counts().data_calls, 3);
    }

    #[test]
    fn pipelined_orders_on_a_long_idle_connection_are_not_taken_for_old() {
        let (ls, _home, server, token) = scene();
        let mut connection = server.send_text("");
        sleep(Duration::from_secs(6));
        connection.0.write_all(order(&server, &token, "new").repeat(2).as_bytes()).unwrap();
        ls.wait_for_arrivals(3);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_call_that_waited_through_a_sleep_is_not_sent() {
    let (ls, mut home, _, token) = scene();
    let clock = crate::support::WallClock::install(&mut home);
    let server = Server::start(&home, &[]);
    let calls = [(); 5].map(|()| server.begin("t1305", &token));
    wait_until("them to queue", || ls.counts().data_calls >= 2);
    clock.advance(bearerd::clock::HOUR);
    let sent = ls.counts().data_calls;
    let refused =
        calls.map(|call| call.reply().status).iter().filter(|&&status| status == 503).count();
    // One may have been on its way as the clock moved.
    assert!(ls.counts().data_calls <= sent + 1 && refused > 0);
    assert_eq!(ls.counts().data_calls + refused as u64, 5);
}
