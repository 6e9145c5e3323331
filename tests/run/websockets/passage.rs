//! All but the token passes as it is.

use std::thread;

use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use super::program::{Ends, LS, close_of, try_open};
use crate::run::scene;

#[test]
fn only_the_tokens_bytes_change_even_across_fragments() {
    let mut ends = Ends::open();
    let text = |token: &str| {
        format!(
            "{{ \"body\" : {{\"token\":\"cached\", \"n\":1.50, \"s\":\"\\u00e9 한\"}},\n\
             \"header\":{{\"tr_type\":\"3\",\"token\" :  \"{token}\" }} }} "
        )
    };
    let whole = text("cached").into_bytes();
    let (start, end) = whole.split_at(whole.len() - 9);
    for frame in [
        Frame::message(start.to_vec(), OpCode::Data(Data::Text), false),
        Frame::pong("between"),
        Frame::message(end.to_vec(), OpCode::Data(Data::Continue), true),
    ] {
        ends.program.send(Message::Frame(frame)).unwrap();
    }
    assert_eq!(ends.broker.read().unwrap(), Message::Pong("between".into()));
    assert_eq!(ends.broker.read().unwrap(), Message::text(text(&ends.token)));
    for other in [Message::text("PING"), Message::binary(vec![0xff; 70_000]), Message::text("")] {
        ends.program.send(other.clone()).unwrap();
        assert_eq!(ends.broker.read().unwrap(), other);
    }
}

#[test]
fn pings_and_closes_go_from_end_to_end() {
    let mut ends = Ends::open();
    ends.program.send(Message::Ping("alive?".into())).unwrap();
    assert_eq!(ends.broker.read().unwrap(), Message::Ping("alive?".into()));
    // The library answers as it writes next. A pong of the relay's would be one too many.
    ends.broker.flush().unwrap();
    ends.broker.send("after".into()).unwrap();
    assert_eq!(ends.program.read().unwrap(), Message::Pong("alive?".into()));
    assert_eq!(ends.program.read().unwrap(), "after".into());

    ends.broker.close(Some(CloseFrame { code: 4001.into(), reason: "Bye".into() })).unwrap();
    assert_eq!(close_of(&mut ends.program), (4001, "Bye".into()));
    let _ = ends.program.flush();
    assert_eq!(close_of(&mut ends.broker).0, 4001);
}

#[test]
fn a_side_that_vanishes_ends_the_other() {
    let Ends { mut program, broker, server: _server, home: _home, ls: _ls, .. } = Ends::open();
    drop(broker);
    assert!(program.read().unwrap_err().to_string().contains("without closing handshake"));
    let Ends { program, mut broker, server: _server, home: _home, ls: _ls, .. } = Ends::open();
    drop(program);
    assert!(broker.read().unwrap_err().to_string().contains("without closing handshake"));
}

#[test]
fn the_handshake_keeps_its_headers_but_for_stand_ins_and_compression() {
    let (ls, _home, server, token) = scene();
    let sockets = ls.take_websockets(|_| None);
    let headers = [
        ("origin", "https://openapi.ls-sec.co.kr:9443"),
        ("sec-websocket-protocol", "quotes"),
        ("sec-websocket-extensions", "permessage-deflate"),
        ("authorization", "Bearer cached"),
        ("appkey", &server.variables["LS_APPKEY"]),
        ("mac_address", "0a"),
    ];
    let (_socket, reply) = try_open(&server, &format!("{LS}?a=1"), &headers).unwrap();
    assert_eq!(reply.headers()["sec-websocket-protocol"], "quotes");
    let (_broker, handshake) = sockets.accept();
    let bearer = format!("Bearer {token}");
    let arrived = headers.map(|(name, _)| handshake.headers().get(name)?.to_str().ok());
    assert_eq!(
        arrived,
        [Some(headers[0].1), Some("quotes"), None, Some(&bearer), None, Some("0a")]
    );
    assert_eq!(handshake.uri(), "/websocket?a=1");

    let of_a_page = try_open(&server, LS, &[("origin", "https://example.com")]).err().unwrap();
    assert_eq!(of_a_page.status(), 403);
}

#[test]
fn a_flood_each_way_arrives_whole_and_in_order() {
    const FRAMES: usize = 30_000;
    fn tick(number: usize) -> Message {
        Message::text(format!(
            r#"{{"body":{{"n":{number},"pad":"{}"}}}}"#,
            "x".repeat(number % 300)
        ))
    }
    let Ends { mut program, mut broker, server: _server, home: _home, ls: _ls, .. } = Ends::open();
    let broker = thread::spawn(move || {
        (0..FRAMES).for_each(|number| broker.write(tick(number)).unwrap());
        broker.flush().unwrap();
        (0..FRAMES).for_each(|number| assert_eq!(broker.read().unwrap(), tick(number)));
    });
    (0..FRAMES).for_each(|number| assert_eq!(program.read().unwrap(), tick(number)));
    (0..FRAMES).for_each(|number| program.write(tick(number)).unwrap());
    program.flush().unwrap();
    broker.join().unwrap();
}
