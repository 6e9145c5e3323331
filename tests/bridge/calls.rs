//! Messages pass unchanged, side by side, and in both directions.

use serde_json::json;

use super::{Host, Server, initialize, notification, opened, reply, request};
use crate::support::Home;

#[test]
fn text_passes_as_it_is_but_on_one_line() {
    let server = Server::start();
    let mut host = opened(&server);
    let sent = r#"{"z":1e400, "jsonrpc":"2.0","id":123456789012345678901234567890,"method":"x"}"#;
    host.write(&format!("\u{feff}{sent}\r\n\n"));
    let call = server.expect("POST");
    assert_eq!(call.text, sent);
    assert_eq!(call.header("mcp-session-id"), Some("one"));
    assert_eq!(call.header("mcp-protocol-version"), Some("2025-03-26"));
    assert_eq!(call.header("authorization"), None);
    call.respond(200, &[], "{\r\n\"id\":123456789012345678901234567890,\n\"result\":{\"a\":\"\\n\",\"b\":1.10},\"new\":0}");
    assert_eq!(
        host.line(),
        r#"{  "id":123456789012345678901234567890, "result":{"a":"\n","b":1.10},"new":0}"#
    );
}

#[test]
fn nothing_overtakes_the_handshake_and_replies_outlast_the_input() {
    let server = Server::start();
    let mut host = Host::start(&server);
    host.send(&initialize());
    host.send(&notification("notifications/initialized", json!({})));
    (1..=20).for_each(|id| host.send(&request(id, "tools/call", json!({}))));
    host.close_input();
    server.open_session("one", json!({}));
    assert_eq!(host.receive()["id"], 0);
    let calls: Vec<_> = (0..20).map(|_| server.expect("tools/call")).collect();
    for call in calls.into_iter().rev() {
        let expected = call.reply(json!({}));
        call.answer(json!({}));
        assert_eq!(host.receive(), expected);
    }
    assert_eq!(server.expect("DELETE").header("mcp-session-id"), Some("one"));
    host.finish();
}

#[test]
fn a_stream_carries_progress_and_the_servers_requests() {
    let server = Server::start();
    let mut host = opened(&server);
    host.send(&request(1, "tools/call", json!({})));
    let call = server.expect("tools/call").stream();
    call.write(": hello\r\n\r\nid: 0\ndata:\n\nevent: ping\ndata: {}\n\n");
    // The server's ids are its own, so this is no reply to ours.
    for message in
        [notification("notifications/progress", json!({})), request(1, "roots/list", json!({}))]
    {
        call.event(&message);
        assert_eq!(host.receive(), message);
    }
    host.send(&reply(1, json!({ "roots": [] })));
    assert_eq!(server.expect("POST").json, reply(1, json!({ "roots": [] })));
    call.event(&reply(99, json!({})));
    call.event(&reply(1, json!({ "first": true })));
    call.event(&reply(1, json!({})));
    assert_eq!(host.receive(), reply(1, json!({ "first": true })));
    host.close_input();
    server.expect("DELETE").accept();
    host.finish();
}

#[test]
fn twenty_megabytes_pass_each_way() {
    let server = Server::start();
    let mut host = opened(&server);
    let big = "x".repeat(20 << 20);
    host.write(&format!("{{\"id\":1,\"method\":\"echo\",\"params\":{{\"text\":\"{big}\"}}}}\n"));
    let call = server.expect("echo").stream();
    assert!(call.json["params"]["text"] == big);
    let result = format!("{{\"id\":1,\"result\":{{\"text\":\"{big}\"}}}}");
    call.write(&format!("data: {result}\n\n"));
    assert!(host.line() == result);
}

#[test]
fn a_cancellation_is_passed_on_and_its_call_gets_no_reply() {
    let server = Server::start();
    let mut host = opened(&server);
    host.send(&request("a", "tools/call", json!({})));
    let call = server.expect("tools/call").stream();
    host.send(&notification("notifications/cancelled", json!({ "requestId": "a" })));
    assert_eq!(server.expect("notifications/cancelled").json["params"]["requestId"], "a");
    call.assert_hung_up();
    host.close_input();
    server.expect("DELETE").accept();
    host.finish();
}

#[test]
fn a_batch_gets_a_batch() {
    let server = Server::start();
    let mut host = opened(&server);
    host.send(&json!([request(1, "ping", json!({})), request(2, "ping", json!({}))]));
    (0..2).for_each(|_| server.expect("ping").answer(json!({})));
    assert_eq!(host.receive(), json!([reply(1, json!({})), reply(2, json!({}))]));
}

#[test]
fn configured_headers_are_sent() {
    let (server, mut home) = (Server::start(), Home::empty());
    home.set("TENANT", "acme");
    let entry = "headers = { X-Plain = \"1\" }\nheader_variables = { X-Tenant = \"TENANT\" }";
    std::fs::create_dir(home.paths().folder()).unwrap();
    std::fs::write(home.paths().config(), format!("[server.\"{}\"]\n{entry}", server.url()))
        .unwrap();
    let mut host = Host::start_in(home, &server.url());
    host.send(&initialize());
    let call = server.expect("initialize");
    assert_eq!((call.header("x-plain"), call.header("x-tenant")), (Some("1"), Some("acme")));
}

#[test]
fn files_serve_as_input_and_output() {
    let server = Server::with(|call| {
        call.answer(json!({}));
        None
    });
    let input = request(1, "ping", json!({})).to_string();
    let finished = Home::empty().run_with_input(&["mcp", &server.url()], &input);
    assert_eq!(finished.json(), reply(1, json!({})));
    assert_eq!(finished.code, Some(0));
}

#[test]
fn a_flood_of_calls_is_answered_in_full() {
    let server = Server::with(|call| {
        call.answer(json!({}));
        None
    });
    let mut host = Host::start(&server);
    (0..600).for_each(|id| host.send(&request(id, "ping", json!({}))));
    let mut answered: Vec<_> = (0..600).map(|_| host.receive()).collect();
    answered.sort_by_key(|reply| reply["id"].as_u64());
    assert!(answered.into_iter().eq((0..600).map(|id| reply(id, json!({})))));
    host.finish();
}
