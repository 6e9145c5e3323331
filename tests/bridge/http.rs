//! Cookies, and the codings of replies.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use serde_json::json;

use super::server::Call;
use super::{Server, notification, opened, reply, request};
use crate::support::{Home, assert_says};

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";

/// Sends the head of a reply, whose body lasts until the connection closes.
fn begin(call: Call, kind: &str, encoding: &str) -> Call {
    call.write(&format!(
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: {kind}\r\n\
         content-encoding: {encoding}\r\n\r\n"
    ));
    call
}

/// A gzip stream of `start` and then `filler` over and over, until the reader hangs up.
fn expand_without_end(call: Call, kind: &str, start: &str, filler: &str) {
    let mut call = begin(call, kind, "gzip");
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    let mut block = |text: &str| {
        gzip.write_all(text.as_bytes()).and_then(|()| gzip.flush()).unwrap();
        std::mem::take(gzip.get_mut())
    };
    let filler = filler.repeat((1 << 20) / filler.len());
    call.stream.write_all(&[block(start), block(&filler)].concat()).unwrap();
    // It refers back only to filler, so it can follow itself.
    let more = block(&filler);
    std::thread::spawn(move || while call.stream.write_all(&more).is_ok() {});
}

#[test]
fn a_cookie_goes_back_to_its_server() {
    let server = Server::start();
    let mut host = opened(&server);
    for (sent, set) in [(None, "node=1"), (Some("node=1"), "node=2"), (Some("node=2"), "node=2")] {
        host.send(&request(1, "ping", json!({})));
        let call = server.expect("ping");
        assert_eq!(call.header("cookie"), sent);
        call.respond(200, &[("set-cookie", set)], &reply(1, json!({})).to_string());
        assert_eq!(host.receive(), reply(1, json!({})));
    }
}

#[test]
fn cookies_do_not_pile_up() {
    let server = Server::start();
    let mut host = opened(&server);
    for (round, sent) in [0, 80, 160, 60].into_iter().enumerate() {
        host.send(&request(1, "ping", json!({})));
        let call = server.expect("ping");
        assert_eq!(call.header("cookie").unwrap_or_default().matches('=').count(), sent);
        let too_long = format!("long={}", "x".repeat(4096));
        let set: Vec<_> = (0..80).map(|it| format!("c{round}-{it}=1")).chain([too_long]).collect();
        let headers: Vec<_> = set.iter().map(|cookie| ("set-cookie", &**cookie)).collect();
        call.respond(200, &headers, &reply(1, json!({})).to_string());
        assert_eq!(host.receive(), reply(1, json!({})));
    }
}

#[test]
fn a_reply_that_is_compressed_unasked_is_decoded() {
    let server = Server::start();
    let mut host = opened(&server);
    let text = reply(1, json!({})).to_string().into_bytes();
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&text).and_then(|()| zlib.write_all(&text)).unwrap();
    // RFC 7932: one stored block, and the empty last one.
    let head = ((text.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes();
    let brotli = [&head[..3], &text, &[3]].concat();
    for (encoding, body) in
        [("gzip", gzip.finish().unwrap()), ("deflate", zlib.finish().unwrap()), ("br", brotli)]
    {
        host.send(&request(1, "ping", json!({})));
        let call = server.expect("ping");
        assert_eq!(call.header("accept-encoding"), Some("identity"));
        begin(call, JSON, encoding).stream.write_all(&body).unwrap();
        assert_eq!(host.receive(), reply(1, json!({})), "{encoding}");
    }
}

#[test]
fn each_event_of_a_compressed_stream_arrives_before_the_next_is_sent() {
    let server = Server::start();
    let mut host = opened(&server);
    host.send(&request(1, "tools/call", json!({})));
    let call = begin(server.expect("tools/call"), EVENTS, "gzip");
    let mut gzip = GzEncoder::new(&call.stream, Compression::default());
    for size in [1, 4000, 5000, 20_000, 100_000, 1] {
        let event = notification("notifications/message", json!({ "data": "x".repeat(size) }));
        write!(gzip, "data: {event}\n\n").and_then(|()| gzip.flush()).unwrap();
        assert!(host.receive() == event, "{size}");
    }
}

#[test]
fn a_stream_is_decoded_across_its_chunks_and_outlasts_an_invalid_byte() {
    let server = Server::start();
    let mut host = opened(&server);
    host.send(&request(1, "tools/call", json!({})));
    let call = server.expect("tools/call").stream();
    let log = |text| notification("log", json!([text]));
    let write = |parts: &[&[u8]]| (&call.stream).write_all(&parts.concat()).unwrap();
    let event = format!("data: {}\r\n\r\n", log("가"));
    let (start, end) = event.as_bytes().split_at(event.find('가').unwrap() + 1);
    write(&["\u{feff}".as_bytes(), event.as_bytes(), start]);
    // The first event shows that the bridge has read the second's start.
    assert_eq!(host.receive(), log("가"));
    write(&[end, start, b"\xff", &end[2..], event.as_bytes()]);
    for text in ["가", "\u{fffd}\u{fffd}", "가"] {
        assert_eq!(host.receive(), log(text));
    }
}

#[test]
fn a_compressed_reply_that_expands_without_end_is_refused() {
    let server = Server::start();
    let mut host = opened(&server);
    let skipped = format!("data: {}\n\n", "x".repeat(1000));
    let bodies =
        [(JSON, "{", " "), (EVENTS, "data: ", "x"), (EVENTS, ":", "x"), (EVENTS, "", &skipped)];
    for (kind, start, filler) in bodies {
        host.send(&request(1, "tools/call", json!({})));
        expand_without_end(server.expect("tools/call"), kind, start, filler);
        assert_says(&host.error(1), &["128 MiB"]);
    }
    host.send(&request(2, "ping", json!({})));
    server.expect("ping").answer(json!({}));
    assert_eq!(host.receive(), reply(2, json!({})));
}

#[test]
fn the_limit_on_a_token_reply_counts_decoded_bytes() {
    let oauth = crate::support::OAuth::default();
    let server = Server::with(move |call| {
        let origin = format!("http://{}", call.header("host")?);
        match oauth.answer(&origin, &call.path, &call.text) {
            _ if call.path == "/token" => expand_without_end(call, JSON, "{", " "),
            Some(body) => {
                let call = begin(call, JSON, "gzip");
                write!(GzEncoder::new(&call.stream, Compression::default()), "{body}").unwrap();
            }
            None => call.respond(401, &[("www-authenticate", "Bearer")], ""),
        }
        None
    });
    let (mut home, url) = (Home::empty().capped(), server.url());
    home.set("OURS", "a-long-fixed-secret");
    let settings = "machine = true\nclient_id = 'us'\nclient_secret_variable = 'OURS'";
    home.configure(format!("[server.'{url}']\n{settings}\n"));
    assert_says(&home.run(&["token", &url]).failure(75), &["64 KiB"]);
}
