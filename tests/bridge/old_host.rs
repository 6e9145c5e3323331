//! A host that opens with `initialize`, and a server of 2026-07-28 alone.

use serde_json::{Value, json};

use super::{Host, SUBSCRIPTION_ID, Server, VERSION, initialize, notification, reply, request};
use crate::support::Home;

fn translated(server: &Server, capabilities: Value) -> Host {
    translated_for(Host::start(server), server, capabilities)
}

fn translated_for(mut host: Host, server: &Server, capabilities: Value) -> Host {
    host.send(&initialize());
    server.expect("initialize").refuse(400, -32020, "Mcp-Method is missing");
    let info = json!({ "name": "new", "version": "2" });
    server.expect("server/discover").answer(json!({
        "supportedVersions": ["2026-07-28"],
        "capabilities": capabilities,
        "instructions": "Be brief.",
        "_meta": { "io.modelcontextprotocol/serverInfo": info },
    }));
    let expected = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": capabilities,
        "instructions": "Be brief.",
        "serverInfo": info,
    });
    assert_eq!(host.receive(), reply(0, expected));
    host.send(&notification("notifications/initialized", json!({})));
    host
}

fn asking_for_a_sample() -> Value {
    let question = json!({ "method": "sampling/createMessage", "params": { "maxTokens": 5 } });
    json!({
        "resultType": "input_required",
        "inputRequests": { "q": question },
        "requestState": "s",
    })
}

#[test]
fn the_session_is_put_into_each_request() {
    let server = Server::start();
    let mut host = translated(&server, json!({ "logging": {} }));
    for (id, method) in [(1, "ping"), (2, "logging/setLevel")] {
        host.send(&request(id, method, json!({ "level": "error" })));
        assert_eq!(host.receive(), reply(id, json!({})));
    }
    host.send(&request(3, "tools/call", json!({ "name": "t", "_meta": { "progressToken": 9 } })));
    let call = server.expect("tools/call");
    let meta = json!({
        "progressToken": 9,
        VERSION: "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "sampling": {} },
        "io.modelcontextprotocol/clientInfo": { "name": "host", "version": "1" },
        "io.modelcontextprotocol/logLevel": "error",
    });
    assert_eq!(call.json["params"]["_meta"], meta);
    assert_eq!(call.header("mcp-name"), Some("t"));
    call.answer(json!({ "content": [], "structuredContent": [1] }));
    assert_eq!(host.receive(), reply(3, json!({ "content": [] })));
    host.finish();
    server.assert_no_more();
}

#[test]
fn required_input_becomes_a_request_to_the_host() {
    let server = Server::start();
    let mut host = translated(&server, json!({}));
    host.send(&request(1, "tools/call", json!({ "name": "t" })));
    server.expect("tools/call").answer(asking_for_a_sample());
    let question = host.receive();
    assert_eq!(
        question,
        request(question["id"].clone(), "sampling/createMessage", json!({ "maxTokens": 5 }))
    );
    host.send(&reply(question["id"].clone(), json!({ "model": "m" })));

    let second = server.expect("tools/call");
    assert_ne!(second.json["id"], 1);
    assert_eq!(second.json["params"]["inputResponses"], json!({ "q": { "model": "m" } }));
    assert_eq!(second.json["params"]["requestState"], "s");
    second.answer(json!({ "resultType": "input_required", "requestState": "t" }));
    let third = server.expect("tools/call");
    assert_eq!(third.json["params"].get("inputResponses"), None);
    assert_eq!(third.json["params"]["requestState"], "t");
    third.answer(json!({ "content": [] }));
    assert_eq!(host.receive(), reply(1, json!({ "content": [] })));
}

#[test]
fn a_question_that_gets_no_answer_ends_its_call() {
    let server = Server::start();
    let mut host = translated(&server, json!({}));
    let ask = |host: &mut Host, id: u32| {
        host.send(&request(id, "tools/call", json!({})));
        server.expect("tools/call").answer(asking_for_a_sample());
        host.receive()["id"].clone()
    };
    let refused = ask(&mut host, 1);
    host.send(&json!({ "id": refused, "error": { "code": -1, "message": "declined" } }));
    assert_eq!(host.error(1), "declined");

    let withdrawn = ask(&mut host, 2);
    host.send(&notification("notifications/cancelled", json!({ "requestId": 2 })));
    assert_eq!(
        host.receive(),
        notification("notifications/cancelled", json!({ "requestId": withdrawn }))
    );

    ask(&mut host, 3);
    host.close_input();
    assert!(host.error(3).contains("keep stdin open"));
    host.finish();
    server.assert_no_more();
}

#[test]
fn a_question_is_withdrawn_though_the_hosts_queue_is_full() {
    let server = Server::start();
    let host = Host::reading_ahead(0, Home::empty(), &server.url());
    let mut host = translated_for(host, &server, json!({}));
    host.send(&request(1, "tools/call", json!({})));
    server.expect("tools/call").answer(asking_for_a_sample());
    let question = host.receive()["id"].clone();
    for id in 2..50 {
        host.send(&request(id, "tools/call", json!({})));
        server.expect("tools/call").answer(json!({ "text": "x".repeat(64 << 10) }));
    }
    host.send(&notification("notifications/cancelled", json!({ "requestId": 1 })));
    // The bridge reads its input in order, so this call shows that it has read the cancellation.
    host.send(&request(50, "tools/call", json!({})));
    server.expect("tools/call").answer(json!({}));
    let messages: Vec<_> = (0..50).map(|_| host.receive()).collect();
    let withdrawal = notification("notifications/cancelled", json!({ "requestId": question }));
    assert!(messages.contains(&withdrawal));
}

#[test]
fn changes_reach_the_host_through_a_subscription() {
    let server = Server::start();
    let capabilities =
        json!({ "tools": { "listChanged": true }, "resources": { "subscribe": true } });
    let mut host = translated(&server, capabilities);
    let listen = |filter: Value| {
        let stream = server.expect("subscriptions/listen").stream();
        assert_eq!(stream.json["params"]["notifications"], filter);
        let tag = json!({ "_meta": { SUBSCRIPTION_ID: stream.json["id"] } });
        stream.event(&notification("notifications/subscriptions/acknowledged", tag.clone()));
        (stream, tag)
    };
    drop(listen(json!({ "toolsListChanged": true })));
    let (again, tag) = listen(json!({ "toolsListChanged": true }));
    again.event(&notification("notifications/tools/list_changed", tag));
    assert_eq!(host.receive(), notification("notifications/tools/list_changed", json!({})));

    host.send(&request(1, "resources/subscribe", json!({ "uri": "a:b" })));
    let _wider = listen(json!({ "toolsListChanged": true, "resourceSubscriptions": ["a:b"] }));
    assert_eq!(host.receive(), reply(1, json!({})));
    again.assert_hung_up();
}
