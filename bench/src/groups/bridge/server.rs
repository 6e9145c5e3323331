//! A lean MCP server on loopback that wants a token, and issues it to a machine client.

use hyper::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use hyper::{Method, StatusCode};
use serde_json::{Value, json};

use crate::http::{self, JSON, Request, Response, empty, typed};

pub const AUTHORIZATION_VALUE: &str = "Bearer benchmark-token";

/// What the tool answers to call `id`: `size` bytes that fit no other call.
pub fn text(id: u64, size: usize) -> String {
    format!("{id:015} ").repeat(size / 16)
}

/// Serves until the program ends, and gives the MCP endpoint.
pub fn start() -> String {
    http::serve(None, |request| Some(route(request))) + "/mcp"
}

fn route(request: &Request) -> Response {
    let sent = request.headers().get(AUTHORIZATION);
    match request.uri().path() {
        "/mcp" if sent.is_none_or(|sent| sent != AUTHORIZATION_VALUE) => challenge(),
        "/mcp" if request.method() == Method::POST => answer(request.body()),
        "/mcp" => empty(StatusCode::METHOD_NOT_ALLOWED),
        path => match oauth_document(path, &http::origin(request)) {
            Some(document) => typed(JSON, document.to_string()),
            None => empty(StatusCode::NOT_FOUND),
        },
    }
}

fn oauth_document(path: &str, origin: &str) -> Option<Value> {
    Some(match path {
        "/.well-known/oauth-protected-resource/mcp" => {
            json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]})
        }
        "/.well-known/oauth-authorization-server" => json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "response_types_supported": ["code"],
        }),
        "/token" => {
            let (kind, token) = AUTHORIZATION_VALUE.split_once(' ')?;
            json!({"access_token": token, "token_type": kind, "expires_in": 3600})
        }
        _ => return None,
    })
}

fn answer(body: &[u8]) -> Response {
    let message: Value = serde_json::from_slice(body).expect("a bridge sends JSON");
    let (id, params) = (&message["id"], &message["params"]);
    let reply = |result: &str| format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
    match message["method"].as_str() {
        _ if id.is_null() => empty(StatusCode::ACCEPTED),
        Some("initialize") => {
            let result = json!({
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "benchmark", "version": "1"},
            });
            typed(JSON, reply(&result.to_string()))
        }
        Some("tools/call") => {
            let number =
                |name: &str| params["arguments"][name].as_u64().expect("the host sends it");
            let text = text(number("call"), number("size") as usize);
            let reply = reply(&format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#));
            if params["arguments"]["streamed"] == true {
                typed("text/event-stream", format!("event: message\ndata: {reply}\n\n"))
            } else {
                typed(JSON, reply)
            }
        }
        _ => empty(StatusCode::BAD_REQUEST),
    }
}

fn challenge() -> Response {
    let mut response = empty(StatusCode::UNAUTHORIZED);
    response.headers_mut().insert(WWW_AUTHENTICATE, "Bearer".parse().expect("it is valid"));
    response
}
