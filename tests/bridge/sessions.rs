//! Sessions and streams of the revisions up to 2025-11-25.

use std::time::{Duration, Instant};

use serde_json::json;

use super::server::Call;
use super::{Server, initialize, notification, opened, reply, request};

#[test]
fn a_lost_session_is_reopened_once_with_its_subscriptions() {
    let server = Server::start();
    let mut host = opened(&server);
    host.send(&request(1, "resources/subscribe", json!({ "uri": "a:b" })));
    server.expect("resources/subscribe").answer(json!({}));
    assert_eq!(host.receive()["id"], 1);

    (2..=3).for_each(|id| host.send(&request(id, "tools/call", json!({}))));
    let (first, second) = (server.expect("tools/call"), server.expect("tools/call"));
    first.refuse(404, -32001, "Session not found");
    second.refuse(400, -32000, "Bad Request: No valid session ID provided");
    assert_eq!(server.open_session("two", json!({})), initialize()["params"]);
    let again = server.expect("resources/subscribe");
    assert_eq!(again.json["params"]["uri"], "a:b");
    again.answer(json!({}));
    for _ in 0..2 {
        let call = server.expect("tools/call");
        assert_eq!(call.header("mcp-session-id"), Some("two"));
        let expected = call.reply(json!({}));
        call.answer(json!({}));
        assert_eq!(host.receive(), expected);
    }
}

#[test]
fn a_lost_session_is_known_in_any_words() {
    let refusals: [fn(Call); 4] = [
        |call| call.respond(400, &[], "Invalid session"),
        |call| call.refuse(400, -32000, "Bad Request: Server not initialized"),
        |call| call.refuse(404, -32603, "expired"),
        |call| call.fail(404, -32001, "gone"),
    ];
    let server = Server::start();
    let mut host = opened(&server);
    for refuse in refusals {
        host.send(&request(1, "ping", json!({})));
        refuse(server.expect("ping"));
        server.open_session("next", json!({}));
        server.expect("ping").answer(json!({}));
        assert_eq!(host.receive(), reply(1, json!({})));
    }
}

#[test]
fn a_server_that_loses_every_session_gets_two_tries() {
    let server = Server::start();
    let mut host = opened(&server);
    host.send(&request(1, "ping", json!({})));
    server.expect("ping").refuse(404, -32001, "gone");
    server.open_session("two", json!({}));
    server.expect("ping").refuse(404, -32001, "gone again");
    assert_eq!(host.error(1), "gone again");
}

#[test]
fn a_broken_stream_is_resumed_after_the_pause_that_the_server_names() {
    let server = Server::with(Some);
    let mut host = opened(&server);
    server.expect("GET").respond(405, &[], "");
    host.send(&request(1, "tools/call", json!({})));
    let call = server.expect("tools/call").stream();
    call.write("id: e1\nretry: 18446744073709551615\ndata:\n\n");
    // Of an event that is cut off, only a whole `retry` line counts.
    call.write(&format!("id: half\nretry: 700\ndata: {}\nretry: 1", reply(1, json!("cut off"))));
    let broken = Instant::now();
    drop(call);
    let resumed = server.expect("GET").stream();
    assert!(broken.elapsed() >= Duration::from_millis(700));
    assert_eq!(resumed.header("last-event-id"), Some("e1"));
    resumed.event(&reply(1, json!({})));
    assert_eq!(host.receive(), reply(1, json!({})));
}

#[test]
fn the_get_stream_is_kept_open() {
    let server = Server::with(Some);
    let host = opened(&server);
    let changed = notification("notifications/tools/list_changed", json!({}));
    for (last, next) in [(None, "1"), (Some("1"), "2")] {
        let stream = server.expect("GET").stream();
        assert_eq!(stream.header("last-event-id"), last);
        stream.write(&format!("retry: 1\nid: {next}\ndata: {changed}\n\n"));
        assert_eq!(host.receive(), changed);
    }
}

#[test]
fn the_end_of_a_session_does_not_undo_a_stop() {
    let server = Server::start();
    let mut host = opened(&server);
    host.home.run(&["stop"]).success();
    host.close_input();
    let _delete = server.expect("DELETE");
    assert!(!host.home.has_daemon());
}

#[cfg(unix)]
#[test]
fn sigterm_ends_the_session() {
    let server = Server::start();
    let host = opened(&server);
    crate::support::signal(host.child.id(), crate::support::Signal::TERM);
    server.expect("DELETE").accept();
    host.finish();
}

#[test]
fn a_methods_own_error_is_not_taken_for_a_lost_session() {
    let server = Server::start();
    let mut host = opened(&server);
    for (status, code) in [(400, -32602), (400, -32603), (404, -32602), (404, -32002)] {
        host.send(&request(1, "tools/call", json!({})));
        server.expect("tools/call").fail(status, code, "no browser has that session ID");
        assert_eq!(host.receive()["error"]["code"], code);
    }
    server.assert_no_more();
}
