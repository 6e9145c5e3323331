//! Websockets of a read-only run.

use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

use super::program::{LS, open, receive, send, subscription, try_open};
use crate::run::read_only::scene;
use crate::support::assert_says;

#[test]
fn a_subscription_gets_the_real_token_and_the_program_never_sees_it() {
    let (ls, home, server, stand_in) = scene();
    let sockets = ls.take_websockets(|_| None);
    let (mut program, (mut broker, _)) = (open(&server, LS), sockets.accept());
    send(&mut program, &subscription(&stand_in, "3", "005930"));
    let (request, real) = (receive(&mut broker), home.token());
    assert_eq!(request, subscription(&real, "3", "005930"));
    send(&mut broker, &request);
    let echo = receive(&mut program);
    assert_eq!(echo["body"], request["body"]);
    assert!(!echo.to_string().contains(&real[real.len() - 16..]), "{echo}");
}

#[test]
fn an_unknown_message_closes_it_unsent() {
    let (ls, _home, server, stand_in) = scene();
    let sockets = ls.take_websockets(|_| None);
    let (mut program, (mut broker, _)) = (open(&server, LS), sockets.accept());
    let header = json!({ "token": stand_in, "tr_type": "9" });
    send(&mut program, &json!({ "header": header, "body": { "tr_cd": "CSPAT00601" } }));
    let Message::Close(Some(close)) = program.read().unwrap() else { panic!("no close") };
    assert_says(&close.reason, &["read-only"]);
    assert!(broker.read().unwrap().is_close());
}

#[test]
fn a_handshake_is_no_way_to_another_path() {
    let (ls, _home, server, stand_in) = scene();
    let (arrivals, bearer) = (ls.arrivals(), format!("Bearer {stand_in}"));
    let headers = [("authorization", bearer.as_str()), ("tr_cd", "CSPAT00601")];
    for port in [8080, 9443] {
        let url = format!("wss://openapi.ls-sec.co.kr:{port}/stock/order");
        assert!(try_open(&server, &url, &headers).is_err());
    }
    assert_eq!(ls.arrivals(), arrivals);
}
