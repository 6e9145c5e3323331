//! A host of 2026-07-28, and a server that needs `initialize`.

use serde_json::{Value, json};

use super::server::Call;
use super::{Host, SUBSCRIPTION_ID, Server, new_request, notification, reply, request};
use crate::support::{assert_says, wait_until};

fn translated(server: &Server, capabilities: Value) -> Host {
    let mut host = Host::start(server);
    host.send(&new_request(0, "server/discover", json!({})));
    server.expect("server/discover").refuse(400, -32000, "Server not initialized");
    let params = server.open_session("one", capabilities.clone());
    assert_eq!(params["capabilities"], json!({ "elicitation": {} }));
    let expected = json!({
        "resultType": "complete",
        "supportedVersions": ["2026-07-28"],
        "capabilities": capabilities,
        "ttlMs": 0,
        "cacheScope": "private",
        "_meta": { "io.modelcontextprotocol/serverInfo": { "name": "old", "version": "1" } },
    });
    assert_eq!(host.receive(), reply(0, expected));
    host
}

#[test]
fn a_host_may_begin_with_any_request() {
    let server = Server::start();
    let mut host = Host::start(&server);
    host.send(&new_request(1, "resources/read", json!({ "uri": "a:b" })));
    server.expect("resources/read").respond(400, &[], "");
    server.expect("server/discover").respond(400, &[], "");
    server.open_session("one", json!({}));
    let call = server.expect("resources/read");
    assert_eq!(call.json["params"], json!({ "uri": "a:b" }));
    assert_eq!(call.header("mcp-protocol-version"), Some("2025-03-26"));
    call.refuse(200, -32002, "not found");
    assert_eq!(host.receive()["error"]["code"], -32602);
    host.close_input();
    server.expect("DELETE").accept();
    host.finish();
}

#[test]
fn a_question_becomes_required_input_and_the_call_runs_once() {
    let server = Server::start();
    let mut host = translated(&server, json!({}));
    host.send(&new_request(1, "tools/call", json!({ "name": "t" })));
    let call = server.expect("tools/call").stream();
    call.event(&request(7, "elicitation/create", json!({ "message": "Sure?" })));
    let result = host.receive()["result"].clone();
    assert_eq!(result["resultType"], "input_required");
    let question = json!({ "method": "elicitation/create", "params": { "message": "Sure?" } });
    assert_eq!(result["inputRequests"], json!({ "input": question }));

    let answers = json!({ "input": { "action": "accept" } });
    let params =
        json!({ "name": "t", "requestState": result["requestState"], "inputResponses": answers });
    host.send(&new_request(2, "tools/call", params.clone()));
    let answer = server.expect("POST");
    assert_eq!(answer.json, reply(7, json!({ "action": "accept" })));
    answer.accept();
    call.event(&call.reply(json!({ "content": [] })));
    let done = host.receive();
    assert_eq!((&done["id"], &done["result"]["resultType"]), (&json!(2), &json!("complete")));

    host.send(&new_request(3, "tools/call", params));
    assert!(host.error(3).contains("requestState"));
    server.assert_no_more();
}

/// Makes a call whose server asks a question. Gives its stream, and the parameters that answer it.
fn awaiting_input(server: &Server, host: &mut Host, id: u32) -> (Call, Value) {
    host.send(&new_request(id, "tools/call", json!({ "name": "t" })));
    let call = server.expect("tools/call").stream();
    call.event(&request(id, "elicitation/create", json!({ "message": "Sure?" })));
    let state = host.receive()["result"]["requestState"].clone();
    (call, json!({ "requestState": state, "inputResponses": { "input": { "action": "accept" } } }))
}

#[test]
fn a_ping_is_answered_while_its_call_waits_for_input() {
    let server = Server::start();
    let mut host = translated(&server, json!({}));
    let (call, _) = awaiting_input(&server, &mut host, 1);
    call.event(&request(8, "ping", json!({})));
    assert_eq!(server.expect("POST").json, reply(8, json!({})));
}

#[test]
fn an_answer_that_the_server_cannot_take_fails_a_call_that_has_no_result() {
    let server = Server::start();
    let mut host = translated(&server, json!({}));
    let (call, answer) = awaiting_input(&server, &mut host, 1);
    host.send(&new_request(2, "tools/call", answer));
    server.expect("POST").respond(500, &[], "");
    assert_says(&host.error(2), &["HTTP 500", "may have run"]);
    let cancellation = server.expect("notifications/cancelled");
    assert_eq!(cancellation.json["params"]["requestId"], call.json["id"]);
    cancellation.accept();

    let (ended, answer) = awaiting_input(&server, &mut host, 3);
    ended.event(&ended.reply(json!({ "content": [] })));
    ended.assert_hung_up();
    host.send(&new_request(4, "tools/call", answer));
    server.expect("POST").respond(500, &[], "");
    assert_eq!(host.receive()["result"]["resultType"], "complete");
}

#[test]
fn an_answer_that_comes_too_late_still_gets_the_result() {
    let server = Server::start();
    let mut host = translated(&server, json!({}));
    let (call, answer) = awaiting_input(&server, &mut host, 1);
    (0..40).for_each(|_| call.event(&notification("notifications/message", json!({}))));
    host.send(&new_request(2, "tools/call", answer));
    server.expect("POST").respond(400, &[], "");
    wait_until("the note", || host.stderr().contains("HTTP 400"));
    call.event(&call.reply(json!({ "content": [] })));
    assert_eq!(host.receive()["result"]["resultType"], "complete");
}

#[test]
fn only_256_calls_wait_for_input() {
    let server = Server::start();
    let mut host = translated(&server, json!({}));
    let mut waiting = Vec::from_iter((1..=256).map(|id| awaiting_input(&server, &mut host, id)));
    host.send(&new_request(300, "tools/call", json!({ "name": "t" })));
    assert_says(&host.error(300), &["wait for input", "not sent"]);

    let (call, answer) = &waiting[0];
    host.send(&new_request(301, "tools/call", answer.clone()));
    server.expect("POST").accept();
    call.event(&call.reply(json!({ "content": [] })));
    assert_eq!(host.receive()["result"]["resultType"], "complete");
    let _newest = awaiting_input(&server, &mut host, 302);

    // One that the server has ended gives way, and its question is refused.
    let (call, _) = waiting.remove(1);
    call.event(&call.reply(json!({ "content": [] })));
    call.assert_hung_up();
    host.send(&new_request(303, "tools/call", json!({ "name": "t" })));
    let posts = [(); 2].map(|()| server.next().json);
    assert!(posts.iter().any(|post| post["method"] == "tools/call"), "{posts:?}");
    assert!(posts.iter().any(|post| post["id"] == 2 && post["error"].is_object()), "{posts:?}");
}

#[test]
fn only_256_mib_of_calls_wait_for_input() {
    let server = Server::start();
    let mut host = translated(&server, json!({}));
    // A debug build reads white space much faster than it translates text.
    let padding = " ".repeat(8 << 20);
    let _waiting = Vec::from_iter((1..=32).map(|id| {
        host.send(&new_request(id, "tools/call", json!({ "name": "t" })));
        let call = server.expect("tools/call").stream();
        call.write(&format!("data: {{\"id\":{id},{padding}\"method\":\"roots/list\"}}\n\n"));
        assert_eq!(host.receive()["result"]["resultType"], "input_required");
        call
    }));
    host.send(&new_request(33, "tools/call", json!({ "name": "t" })));
    assert_says(&host.error(33), &["wait for input", "not sent"]);
}

#[test]
fn logs_are_filtered_and_a_cancellation_names_the_servers_id() {
    let server = Server::start();
    let mut host = translated(&server, json!({ "logging": {} }));
    let meta = json!({ "io.modelcontextprotocol/logLevel": "warning" });
    host.send(&new_request(1, "tools/call", json!({ "_meta": meta })));
    server.expect("logging/setLevel").answer(json!({}));
    let call = server.expect("tools/call").stream();
    let log = |level| notification("notifications/message", json!({ "level": level }));
    call.event(&log("info"));
    call.event(&log("error"));
    assert_eq!(host.receive(), log("error"));
    host.send(&notification("notifications/cancelled", json!({ "requestId": 1 })));
    assert_eq!(
        server.expect("notifications/cancelled").json["params"]["requestId"],
        call.json["id"]
    );
}

#[test]
fn a_subscription_gets_only_what_it_asked_for() {
    let server = Server::with(Some);
    let changing = json!({ "listChanged": true });
    let capabilities =
        json!({ "tools": changing, "prompts": changing, "resources": { "subscribe": true } });
    let mut host = translated(&server, capabilities);
    let stream = server.expect("GET").stream();
    let agreed = json!({ "toolsListChanged": true, "resourceSubscriptions": ["a:b"] });
    let mut wanted = agreed.clone();
    wanted["resourcesListChanged"] = true.into();
    host.send(&new_request(5, "subscriptions/listen", json!({ "notifications": wanted })));
    server.expect("resources/subscribe").answer(json!({}));
    let tag = json!({ SUBSCRIPTION_ID: 5 });
    assert_eq!(host.receive()["params"], json!({ "notifications": agreed, "_meta": tag }));

    stream.event(&notification("notifications/prompts/list_changed", json!({})));
    stream.event(&notification("notifications/resources/updated", json!({ "uri": "a:bc" })));
    stream.event(&notification("notifications/resources/updated", json!({ "uri": "a:b" })));
    stream.event(&notification("notifications/tools/list_changed", json!({})));
    assert_eq!(host.receive()["params"], json!({ "uri": "a:b", "_meta": tag }));
    assert_eq!(
        host.receive(),
        notification("notifications/tools/list_changed", json!({ "_meta": tag }))
    );
}

#[test]
fn a_cancelled_call_does_not_leave_the_logs_off() {
    let server = Server::start();
    let mut host = translated(&server, json!({ "logging": {} }));
    let params = json!({ "_meta": { "io.modelcontextprotocol/logLevel": "info" } });
    host.send(&new_request(1, "tools/call", params.clone()));
    let unanswered = server.expect("logging/setLevel");
    host.send(&notification("notifications/cancelled", json!({ "requestId": 1 })));
    unanswered.assert_hung_up();
    host.send(&new_request(2, "tools/call", params));
    server.expect("logging/setLevel").answer(json!({}));
    server.expect("tools/call");
}

#[test]
fn an_error_that_asks_for_a_visit_becomes_required_input() {
    let server = Server::start();
    let mut host = translated(&server, json!({}));
    let visit = json!({ "mode": "url", "url": "http://127.0.0.1/connect", "message": "Connect" });
    let demand_visit = || {
        let (call, mut visit) = (server.expect("tools/call"), visit.clone());
        visit["elicitationId"] = "e".into();
        let error = json!({ "code": -32042, "message": "m", "data": { "elicitations": [visit] } });
        let body = json!({ "jsonrpc": "2.0", "id": call.json["id"], "error": error });
        call.respond(200, &[], &body.to_string());
    };
    let can_visit = json!({ "elicitation": { "url": {} } });
    let call = |id, params| {
        let mut call = new_request(id, "tools/call", params);
        call["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = can_visit.clone();
        call
    };
    host.send(&call(1, json!({ "name": "t" })));
    demand_visit();
    let result = host.receive()["result"].clone();
    assert_eq!(result["resultType"], "input_required");
    let question = json!({ "method": "elicitation/create", "params": visit });
    assert_eq!(result["inputRequests"], json!({ "0": question }));

    let answer = |action: &str| {
        let responses = json!({ "0": { "action": action } });
        json!({ "name": "t", "requestState": result["requestState"], "inputResponses": responses })
    };
    host.send(&call(2, answer("decline")));
    assert!(host.error(2).contains("declined"));
    host.send(&call(3, answer("accept")));
    let repeat = server.expect("tools/call");
    assert_eq!(repeat.json["params"], json!({ "name": "t" }));
    repeat.refuse(200, -32002, "not found");
    assert_eq!(host.receive()["error"]["code"], -32602);

    host.send(&new_request(4, "tools/call", json!({ "name": "t" })));
    demand_visit();
    let error = host.receive()["error"].clone();
    assert_eq!(
        (&error["code"], &error["data"]["requiredCapabilities"]),
        (&json!(-32021), &can_visit)
    );
}

#[test]
fn any_json_survives_translation() {
    let odd = format!(r#"{{"a":1e400,"b":{}{}}}"#, "[".repeat(500), "]".repeat(500));
    let reserved = r#""z":0,"$serde_json::private::RawValue":0"#;
    let server = Server::start();
    let mut host = Host::start(&server);
    let mut request = new_request(1, "tools/call", json!({ "name": "t" }));
    request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
        json!({ "elicitation": { "url": "ODD" } });
    host.write(&format!("{request}\n").replace(r#""ODD""#, &odd));
    // These are too odd for the test's own parser to find the method.
    server.expect("POST").respond(400, &[], "");
    server.expect("POST").respond(400, &[], "");
    let opening = server.expect("POST");
    assert!(opening.text.contains(r#""initialize""#) && opening.text.contains(&odd));
    let id = opening.text.split('"').find(|word| word.starts_with("bearerd-")).unwrap();
    let opened = reply(id, json!({ "protocolVersion": "2025-11-25", "capabilities": {} }));
    opening.respond(200, &[], &opened.to_string());
    server.expect("notifications/initialized").accept();

    let visit = format!(r#"{{"url":{odd},{reserved}}}"#);
    let error = format!(r#"{{"code":-32042,"data":{{"elicitations":[{visit}]}}}}"#);
    let call = server.expect("tools/call");
    let body = format!(r#"{{"id":{},"error":{error}}}"#, call.json["id"]);
    call.respond(200, &[], &body);
    let line = host.line();
    assert!(line.contains("input_required") && line.contains(&odd), "{line}");
}
