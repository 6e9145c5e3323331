//! A server that speaks only the HTTP+SSE transport of 2024-11-05.

use std::time::Duration;

use serde_json::{Value, json};

use super::server::Call;
use super::{Host, Server, initialize, new_request, notification, reply, request};
use crate::support::{Home, assert_says};

/// Refuses what the bridge tries first, and gives the GET that follows.
pub fn fall_back(server: &Server, status: u16) -> Call {
    server.expect("initialize").respond(status, &[], "Cannot POST");
    if [400, 404, 405].contains(&status) {
        server.expect("server/discover").respond(status, &[], "Cannot POST");
    }
    server.expect("GET")
}

/// Plays the handshake on the stream that `get` asks for.
#[track_caller]
pub fn open_session(server: &Server, get: Call, session: &str) -> Call {
    assert_eq!(get.header("accept"), Some("text/event-stream"));
    let stream = get.stream();
    stream.write(&format!(": hello\n\nevent: endpoint\r\ndata: /messages?s={session}\r\n\r\n"));
    let result = json!({ "protocolVersion": "2024-11-05", "capabilities": { "logging": {} } });
    stream.event(&reply(accept(server, "initialize", session), result));
    accept(server, "notifications/initialized", session);
    stream
}

/// Takes the next POST, and gives its id.
#[track_caller]
pub fn accept(server: &Server, what: &str, session: &str) -> Value {
    let call = server.expect(what);
    assert_eq!(call.path, format!("/messages?s={session}"));
    let id = call.json["id"].clone();
    call.respond(202, &[], "Accepted");
    id
}

pub fn greet(host: &mut Host) {
    host.send(&initialize());
    host.send(&notification("notifications/initialized", json!({})));
}

fn opened(server: &Server, status: u16) -> (Host, Call) {
    let mut host = Host::start(server);
    greet(&mut host);
    let stream = open_session(server, fall_back(server, status), "one");
    assert_eq!(host.receive()["result"]["protocolVersion"], "2024-11-05");
    (host, stream)
}

#[test]
fn it_is_found_however_the_post_is_refused() {
    for status in [400, 403, 404, 405, 500] {
        let server = Server::with(Some);
        let (host, stream) = opened(&server, status);
        host.finish();
        stream.assert_hung_up();
        server.assert_no_more();
    }
}

#[test]
fn it_is_found_where_a_post_opens_the_stream_too() {
    let server = Server::with(Some);
    let mut host = Host::start(&server);
    greet(&mut host);
    for method in ["initialize", "server/discover"] {
        let stream = server.expect(method).stream();
        stream.write("event: endpoint\ndata: /messages?s=none\n\n");
        stream.assert_hung_up();
    }
    let _stream = open_session(&server, server.expect("GET"), "one");
    assert_eq!(host.receive()["result"]["protocolVersion"], "2024-11-05");
}

#[test]
fn calls_and_questions_share_the_stream() {
    let server = Server::with(Some);
    let (mut host, stream) = opened(&server, 405);
    for id in 1..=2 {
        host.send(&request(id, "tools/call", json!({})));
        accept(&server, "tools/call", "one");
    }
    for message in [reply(2, json!({})), request(1, "roots/list", json!({}))] {
        stream.event(&message);
        assert_eq!(host.receive(), message);
    }
    host.send(&reply(1, json!({ "roots": [] })));
    assert_eq!(accept(&server, "POST", "one"), 1);
    stream.event(&reply(1, json!({})));
    assert_eq!(host.receive(), reply(1, json!({})));
}

#[test]
fn an_endpoint_at_another_origin_is_sent_nothing() {
    let (server, elsewhere) = (Server::with(Some), Server::with(Some));
    let (ours, port) = (server.address, server.address.port());
    let mut host = Host::start(&server);
    for endpoint in [
        elsewhere.url(),
        format!("//{}/messages", elsewhere.address),
        format!("\\\\{}/messages", elsewhere.address),
        format!("http://{ours}@{}/messages", elsewhere.address),
        format!("http://localhost:{port}/messages"),
        format!("https://{ours}/messages"),
        format!("blob:http://{ours}/messages"),
    ] {
        host.send(&initialize());
        let stream = fall_back(&server, 405).stream();
        stream.write(&format!("event: endpoint\ndata: {endpoint}\n\n"));
        assert_says(&host.error(0), &["`endpoint`", "origin"]);
        stream.assert_hung_up();
    }
    host.finish();
    server.assert_no_more();
    elsewhere.assert_no_more();
}

#[test]
fn a_dropped_stream_fails_its_calls_and_a_new_session_takes_over() {
    let server = Server::with(Some);
    let (mut host, stream) = opened(&server, 405);
    host.send(&request(1, "resources/subscribe", json!({ "uri": "a:b" })));
    stream.event(&reply(accept(&server, "resources/subscribe", "one"), json!({})));
    assert_eq!(host.receive(), reply(1, json!({})));
    host.send(&request(2, "tools/call", json!({})));
    accept(&server, "tools/call", "one");
    drop(stream);
    assert_says(&host.error(2), &["may have run"]);

    // The host asks for nothing meanwhile.
    let stream = open_session(&server, server.expect("GET"), "two");
    stream.event(&reply(accept(&server, "resources/subscribe", "two"), json!({})));
    host.send(&request(3, "ping", json!({})));
    stream.event(&reply(accept(&server, "ping", "two"), json!({})));
    assert_eq!(host.receive(), reply(3, json!({})));
    host.finish();
    server.assert_no_more();
}

#[test]
fn a_post_that_is_never_answered_does_not_outlast_the_stream() {
    let server = Server::with(Some);
    let (mut host, stream) = opened(&server, 405);
    host.send(&request(1, "tools/call", json!({})));
    let _unanswered = server.expect("tools/call");
    drop(stream);
    assert_says(&host.error(1), &["may have run"]);
}

#[test]
fn a_call_that_finds_its_session_lost_goes_to_a_new_one() {
    let server = Server::with(Some);
    let (mut host, _first) = opened(&server, 405);
    host.send(&request(1, "tools/call", json!({})));
    server.expect("tools/call").respond(404, &[], "Could not find session");
    let stream = open_session(&server, server.expect("GET"), "two");
    stream.event(&reply(accept(&server, "tools/call", "two"), json!({})));
    assert_eq!(host.receive(), reply(1, json!({})));
}

/// A newer host's first call, which asks for progress. Gives the stream and the server's id of it.
fn call_of_new_host(server: &Server, host: &mut Host) -> (Call, Value) {
    let params = json!({ "name": "t", "_meta": { "progressToken": "p" } });
    host.send(&new_request(1, "tools/call", params));
    for method in ["tools/call", "server/discover", "initialize"] {
        server.expect(method).respond(405, &[], "");
    }
    (open_session(server, server.expect("GET"), "one"), accept(server, "tools/call", "one"))
}

fn progress(number: usize, text: &str) -> Value {
    let params = json!({ "progressToken": "p", "progress": number, "message": text });
    notification("notifications/progress", params)
}

#[test]
fn a_new_host_gets_the_progress_and_the_question_of_its_call() {
    let server = Server::with(Some);
    let mut host = Host::start(&server);
    let (stream, _) = call_of_new_host(&server, &mut host);
    stream.event(&progress(1, ""));
    assert_eq!(host.receive(), progress(1, ""));
    stream.event(&request(7, "elicitation/create", json!({ "message": "Sure?" })));
    assert_eq!(host.receive()["result"]["resultType"], "input_required");
}

#[test]
fn a_new_host_that_pauses_loses_no_progress() {
    const COUNT: usize = 100;
    let server = Server::with(Some);
    let mut host = Host::reading_ahead(0, Home::empty(), &server.url());
    let (stream, id) = call_of_new_host(&server, &mut host);
    let text = "x".repeat(64 << 10);
    std::thread::spawn(move || {
        (0..COUNT).for_each(|number| stream.event(&progress(number, &text)));
        stream.event(&reply(id, json!({})));
    });
    std::thread::sleep(Duration::from_secs(3));
    let numbers = std::iter::from_fn(|| host.receive()["params"]["progress"].as_u64());
    assert_eq!(Vec::from_iter(numbers), Vec::from_iter(0..COUNT as u64));
}

#[test]
fn the_stream_is_read_while_the_server_has_yet_to_take_our_reply() {
    let server = Server::with(Some);
    let mut host = Host::start(&server);
    let (stream, _) = call_of_new_host(&server, &mut host);
    stream.event(&request(7, "ping", json!({})));
    let unanswered = server.expect("POST");
    assert_eq!(unanswered.json, reply(7, json!({})));
    for number in 0..100 {
        stream.event(&progress(number, ""));
        assert_eq!(host.receive(), progress(number, ""));
    }
}

#[test]
fn a_call_that_waits_for_input_does_not_hold_up_the_others() {
    let server = Server::with(Some);
    let mut host = Host::start(&server);
    let (stream, id) = call_of_new_host(&server, &mut host);
    stream.event(&request(7, "elicitation/create", json!({ "message": "Sure?" })));
    let state = host.receive()["result"]["requestState"].clone();
    (0..500).for_each(|number| stream.event(&progress(number, "")));
    stream.event(&request(8, "elicitation/create", json!({ "message": "Really?" })));
    assert_eq!(accept(&server, "POST", "one"), 8);
    stream.event(&request(9, "ping", json!({})));
    assert_eq!(accept(&server, "POST", "one"), 9);
    host.send(&new_request(2, "tools/list", json!({})));
    stream.event(&reply(accept(&server, "tools/list", "one"), json!({})));
    assert_eq!(host.receive()["id"], 2);

    let answers = json!({ "input": { "action": "accept" } });
    let meta = json!({ "progressToken": "p" });
    let params = json!({ "requestState": state, "inputResponses": answers, "_meta": meta });
    host.send(&new_request(3, "tools/call", params));
    accept(&server, "POST", "one");
    (0..32).for_each(|number| assert_eq!(host.receive(), progress(number, "")));
    stream.event(&reply(id, json!({})));
    assert_eq!(host.receive()["id"], 3);
}

#[test]
fn a_question_passes_by_a_call_that_waits_for_input() {
    let server = Server::with(Some);
    let mut host = Host::start(&server);
    let (stream, _) = call_of_new_host(&server, &mut host);
    host.send(&new_request(2, "tools/call", json!({ "name": "t" })));
    accept(&server, "tools/call", "one");
    let states = [(7, 2), (8, 1)].map(|(question, call)| {
        stream.event(&request(question, "elicitation/create", json!({ "message": "Sure?" })));
        let asked = host.receive();
        assert_eq!(asked["id"], call);
        asked["result"]["requestState"].clone()
    });

    // With both waiting, a third stays with the newer. The ping shows that it has been read.
    stream.event(&request(9, "roots/list", json!({})));
    stream.event(&request(10, "ping", json!({})));
    assert_eq!(accept(&server, "POST", "one"), 10);
    let answers = json!({ "input": { "action": "accept" } });
    let params = json!({ "requestState": states[0], "inputResponses": answers });
    host.send(&new_request(3, "tools/call", params));
    server.expect("POST").respond(500, &[], "");
    assert_says(&host.error(3), &["HTTP 500"]);
    accept(&server, "notifications/cancelled", "one");
    let refusal = server.expect("POST").json;
    assert_eq!((&refusal["id"], &refusal["error"]["code"]), (&json!(9), &json!(-32603)));
}

#[test]
fn a_newer_call_that_wants_no_logs_does_not_swallow_them() {
    let server = Server::with(Some);
    let mut host = Host::start(&server);
    let (stream, _) = call_of_new_host(&server, &mut host);
    let meta = json!({ "io.modelcontextprotocol/logLevel": "warning" });
    host.send(&new_request(2, "tools/call", json!({ "_meta": meta })));
    stream.event(&reply(accept(&server, "logging/setLevel", "one"), json!({})));
    accept(&server, "tools/call", "one");
    host.send(&new_request(3, "tools/call", json!({})));
    accept(&server, "tools/call", "one");
    let log = |level| notification("notifications/message", json!({ "level": level }));
    stream.event(&log("info"));
    stream.event(&log("error"));
    assert_eq!(host.receive(), log("error"));
}
