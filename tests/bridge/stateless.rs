//! Revision 2026-07-28 on both sides.

use serde_json::{Value, json};

use super::{Host, SUBSCRIPTION_ID, Server, new_request, notification};
use crate::support::assert_says;

fn tool(name: &str, properties: Value) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object", "properties": properties } })
}

fn mirrored(kind: &str, header: &str) -> Value {
    json!({ "type": kind, "x-mcp-header": header })
}

#[test]
fn names_go_into_headers_safely() {
    let server = Server::start();
    let mut host = Host::start(&server);
    let names = [
        ("a b", "a b"),
        ("Hello, 世界", "=?base64?SGVsbG8sIOS4lueVjA==?="),
        (" padded ", "=?base64?IHBhZGRlZCA=?="),
        ("line1\nline2", "=?base64?bGluZTEKbGluZTI=?="),
        ("=?base64?literal?=", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="),
    ];
    for (id, (uri, header)) in (1..).zip(names) {
        let request = new_request(id, "resources/read", json!({ "uri": uri }));
        host.send(&request);
        let call = server.expect("resources/read");
        assert_eq!(call.json, request);
        assert_eq!(call.header("mcp-protocol-version"), Some("2026-07-28"));
        assert_eq!(call.header("mcp-method"), Some("resources/read"));
        assert_eq!(call.header("mcp-name"), Some(header));
        call.answer(json!({}));
        assert_eq!(host.receive()["id"], id);
    }
    host.finish();
    server.assert_no_more();
}

#[test]
fn a_header_mismatch_is_corrected_from_the_tools_schema() {
    let server = Server::start();
    let mut host = Host::start(&server);
    let arguments = json!({ "at": { "zone": 7 }, "dry": false, "note": null });
    host.send(&new_request(1, "tools/call", json!({ "name": "t", "arguments": arguments })));
    server.expect("tools/call").refuse(400, -32020, "mismatch");
    server.expect("tools/list").answer(json!({ "tools": [], "nextCursor": "2" }));
    let properties = json!({
        "at": { "properties": { "zone": mirrored("integer", "Zone") } },
        "dry": mirrored("boolean", "Dry"),
        "note": mirrored("string", "Note"),
    });
    server.expect("tools/list").answer(json!({ "tools": [tool("t", properties)] }));
    let call = server.expect("tools/call");
    let sent = ["zone", "dry", "note"].map(|name| call.header(&format!("mcp-param-{name}")));
    assert_eq!(sent, [Some("7"), Some("false"), None]);
    call.answer(json!({}));
    assert_eq!(host.receive()["id"], 1);
}

#[test]
fn tools_with_impossible_headers_are_left_out() {
    let server = Server::start();
    let mut host = Host::start(&server);
    host.send(&new_request(1, "tools/list", json!({})));
    let good = tool("good", json!({ "x-mcp-header": mirrored("string", "A") }));
    let tools = json!([
        tool("empty", json!({ "a": mirrored("string", "") })),
        tool("spaced", json!({ "a": mirrored("string", "A B") })),
        tool("number", json!({ "a": mirrored("number", "A") })),
        tool("twice", json!({ "a": mirrored("string", "A"), "b": mirrored("string", "a") })),
        tool("nested", json!({ "a": { "items": mirrored("string", "A") } })),
        good,
    ]);
    server.expect("tools/list").answer(json!({ "tools": tools }));
    assert_eq!(host.receive()["result"]["tools"], json!([good]));
    assert_says(&host.stderr(), &["left out the tool twice"]);
}

#[test]
fn a_cancellation_closes_the_stream_and_the_inputs_end_a_subscription() {
    let server = Server::start();
    let mut host = Host::start(&server);
    host.send(&new_request(1, "tools/call", json!({})));
    let call = server.expect("tools/call").stream();
    host.send(&notification("notifications/cancelled", json!({ "requestId": 1 })));
    call.assert_hung_up();
    host.send(&new_request(2, "subscriptions/listen", json!({})));
    let _stream = server.expect("subscriptions/listen").stream();
    host.close_input();
    assert_eq!(host.receive()["result"]["_meta"][SUBSCRIPTION_ID], 2);
    host.finish();
    server.assert_no_more();
}

#[test]
fn a_new_servers_refusal_is_not_taken_for_an_old_server() {
    let server = Server::start();
    let mut host = Host::start(&server);
    host.send(&new_request(1, "x", json!({})));
    server.expect("x").refuse(404, -32601, "no such method");
    server.expect("server/discover").answer(json!({ "supportedVersions": ["2026-07-28"] }));
    assert_eq!(host.error(1), "no such method");
    host.finish();
    server.assert_no_more();
}
