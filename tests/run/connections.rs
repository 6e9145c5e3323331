//! An order finds a safe connection to the broker, and descriptors, whatever else goes on.

use std::thread::sleep;
use std::time::Duration;

use super::raw_broker::RawBroker;
use super::server::{FINE, ORDER, Server};

/// Whether the second of two orders, `pause` apart, went on the connection of the first.
fn is_reused(broker: &RawBroker, pause: Duration) -> bool {
    let home = broker.home();
    let server = Server::start(&home, &[]);
    let token = server.token();
    assert_eq!(server.call(ORDER, &token), FINE);
    sleep(pause);
    assert_eq!(server.call(ORDER, &token), FINE);
    broker.calls()[0] == broker.calls()[1]
}

#[test]
fn a_connection_is_not_used_near_the_end_of_its_stated_keep_alive() {
    for (header, pause_ms, reused) in [
        ("Keep-Alive: timeout=60\r\n", 0, true),
        ("Keep-Alive: timeout=2\r\n", 1100, false),
        ("keep-alive: max=100, Timeout = \"1\"\r\n", 600, false),
        ("Keep-Alive: timeout=0\r\n", 0, false),
        ("Keep-Alive: timeout=soon\r\n", 0, true),
    ] {
        let broker = RawBroker::with_headers(header);
        assert_eq!(is_reused(&broker, Duration::from_millis(pause_ms)), reused, "{header}");
    }
}

#[test]
fn the_time_that_a_reply_took_to_come_counts_against_the_keep_alive() {
    let broker = RawBroker::start(|_, stream| {
        sleep(Duration::from_millis(1500));
        super::raw_broker::reply(stream, "Keep-Alive: timeout=3\r\n", r#"{"rsp_cd":"00000"}"#);
    });
    assert!(!is_reused(&broker, Duration::from_millis(600)));
}

#[cfg(unix)]
mod with_256_descriptors {
    use super::*;
    use crate::support::{Home, wait_until};

    fn scene(broker: &RawBroker) -> (Home, Server, String) {
        let home = broker.home();
        let server = Server::under_ulimit(&home, "-n 256");
        let token = server.token();
        (home, server, token)
    }

    /// The quotes that wait have 10 s, and an order that had to wait for them would be refused.
    #[test]
    fn waiting_quotes_hold_no_connections_and_block_no_order() {
        let broker = RawBroker::with_headers("");
        let (_home, mut server, token) = scene(&broker);
        let mut quotes: Vec<_> = (0..100).map(|_| server.begin("t1305", &token)).collect();
        wait_until("them to queue", || broker.calls().len() >= 2);
        assert_eq!(server.call(ORDER, &token), FINE);
        assert!(broker.most_open() <= 4, "{} connections", broker.most_open());
        assert!(!server.run.stderr().contains("descriptors"));

        quotes.extend((0..200).map(|_| server.begin("t1305", &token)));
        assert_eq!(server.call(ORDER, &token), FINE);
        assert!(broker.calls().len() < 10, "the order came through while the quotes waited");
        server.run.wait_for_message("more are waiting than `run` has file descriptors for");
    }

    #[test]
    fn idle_and_unfinished_connections_block_no_order() {
        let broker = RawBroker::with_headers("");
        let (_home, server, token) = scene(&broker);
        let host = &server.host;
        let no_body =
            format!("POST /oauth2/token HTTP/1.1\r\nhost: {host}\r\ncontent-length: 9\r\n\r\n");
        for start in ["", "POST /", &no_body] {
            let _idle: Vec<_> = (0..260).map(|_| server.send_text(start)).collect();
            assert_eq!(server.call(ORDER, &token), FINE, "{start}");
        }
    }

    #[test]
    fn quotes_that_the_broker_never_answers_block_no_order() {
        let broker = RawBroker::start(|target, stream| {
            if target.contains("order") {
                super::super::raw_broker::reply(stream, "", r#"{"rsp_cd":"00000"}"#);
            }
        });
        let (_home, server, token) = scene(&broker);
        let _quotes: Vec<_> = (0..200).map(|tr| server.begin(&format!("x{tr}"), &token)).collect();
        wait_until("them to be sent", || broker.calls().len() >= 20);
        for order in [(); 10].map(|()| server.begin(ORDER, &token)) {
            assert_eq!(order.reply().code(), FINE);
        }
    }

    #[test]
    fn more_orders_than_there_are_descriptors_for_wait_for_them() {
        let broker = RawBroker::start(|_, stream| {
            sleep(Duration::from_millis(500));
            super::super::raw_broker::reply(stream, "", r#"{"rsp_cd":"00000"}"#);
        });
        let home = broker.home();
        home.configure(format!("[limits.ls]\n{ORDER} = 1000"));
        let server = Server::under_ulimit(&home, "-n 256");
        let token = server.token();
        for order in [(); 120].map(|()| server.begin(ORDER, &token)) {
            assert_eq!(order.reply().code(), FINE);
        }
        assert_eq!(broker.calls().len(), 120);
    }

    #[test]
    fn callers_that_keep_giving_up_on_a_silent_broker_use_up_no_descriptors() {
        let broker = RawBroker::start(|_, _| {});
        let (_home, server, token) = scene(&broker);
        for number in 1..=60 {
            let _call = server.begin(&format!("x{number}"), &token);
            wait_until("it to be sent", || broker.calls().len() == number);
        }
        assert!(broker.most_open() < 30, "{} connections", broker.most_open());
    }

    #[test]
    fn the_child_has_the_limit_that_run_was_started_with() {
        let home = RawBroker::with_headers("").home();
        assert_eq!(Server::under_ulimit(&home, "-Sn 256").variables["LIMIT"], "256");
    }
}
