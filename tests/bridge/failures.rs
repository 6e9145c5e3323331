//! Whatever goes wrong, a request gets one reply, and a call that may have run is not sent again.

use serde_json::json;

use super::server::Call;
use super::{Host, Server, initialize, opened, reply, request};
use crate::support::assert_says;

#[test]
fn a_call_that_may_have_run_is_sent_once() {
    let failures: [fn(Call); 7] = [
        drop,
        |call| drop(call.stream()),
        |call| call.stream().write("data: {\"id\":"),
        |call| call.respond(502, &[], "<html>"),
        |call| call.respond(200, &[], "<html>"),
        |call| call.write("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"),
        Call::accept,
    ];
    let server = Server::start();
    let mut host = opened(&server);
    for (id, fail) in (1..).zip(failures) {
        host.send(&request(id, "tools/call", json!({})));
        let call = server.expect("tools/call");
        assert_eq!(call.json["id"], id);
        fail(call);
        assert_says(&host.error(id), &["may have run"]);
    }
    host.close_input();
    server.expect("DELETE").accept();
    host.finish();
    server.assert_no_more();
}

#[test]
fn an_error_in_a_refusal_is_passed_on_with_the_requests_id() {
    let server = Server::start();
    let mut host = opened(&server);
    for (id, status, code) in [(1, 422, -32602), (2, 403, -32601), (3, 500, -32603)] {
        host.send(&request(id, "x", json!({})));
        server.expect("x").refuse(status, code, "no");
        let error = json!({ "code": code, "message": "no" });
        assert_eq!(host.receive(), json!({ "jsonrpc": "2.0", "id": id, "error": error }));
    }
}

#[test]
fn a_bad_line_is_answered_and_the_bridge_carries_on() {
    let server = Server::start();
    let mut host = opened(&server);
    let lines = [
        ("hello", json!(null), -32700),
        ("[]", json!(null), -32600),
        ("7", json!(null), -32600),
        (r#"{"id":4}"#, json!(4), -32600),
        (r#"{"id":5,"method":5}"#, json!(5), -32600),
    ];
    for (line, id, code) in lines {
        host.write(&format!("{line}\n"));
        let answer = host.receive();
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&id, &json!(code)), "{line}");
    }
    host.send(&request(1, "ping", json!({})));
    server.expect("ping").answer(json!({}));
    assert_eq!(host.receive(), reply(1, json!({})));
}

#[test]
fn a_message_past_the_limit_is_refused_either_way() {
    let server = Server::start();
    let mut host = opened(&server);
    host.write("{\"id\":1,\"method\":\"x\",\"params\":");
    (0..129).for_each(|_| host.write(&" ".repeat(1 << 20)));
    host.write("{}}\n");
    assert_says(&host.error(1), &["128 MiB"]);
    host.send(&request(2, "y", json!({})));
    let call = server.expect("y");
    call.write("HTTP/1.1 200 OK\r\ncontent-length: 134217729\r\n\r\n");
    assert_says(&host.error(2), &["128 MiB"]);
}

#[test]
fn a_redirect_is_followed_only_within_the_origin() {
    let (server, elsewhere) = (Server::start(), Server::start());
    let mut host = opened(&server);
    host.send(&request(1, "ping", json!({})));
    server.expect("ping").respond(307, &[("location", "/mcp/")], "");
    let call = server.expect("ping");
    assert_eq!(call.path, "/mcp/");
    call.respond(307, &[("location", &elsewhere.url())], "");
    assert_says(&host.error(1), &["307", "use the new URL"]);
    elsewhere.assert_no_more();
}

#[test]
fn a_url_that_is_no_mcp_endpoint_is_named_as_the_cause() {
    let server = Server::start();
    let mut host = Host::start(&server);
    host.send(&initialize());
    server.expect("initialize").respond(404, &[], "Not Found");
    server.expect("server/discover").respond(404, &[], "Not Found");
    assert_says(&host.error(0), &["404", "MCP endpoint"]);
    host.finish();
}
