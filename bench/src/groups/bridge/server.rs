//! A lean MCP server on loopback that wants a token, and issues it to a machine client.

use std::sync::{LazyLock, Mutex};

use bytes::Bytes;
use hyper::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use hyper::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::http::{self, JSON, Request, Response, empty, typed};
use crate::sample;

pub const AUTHORIZATION_VALUE: &str = "Bearer benchmark-token";
pub const STREAMABLE_PATH: &str = "/mcp";
pub const SSE_PATH: &str = "/sse";
const MESSAGES_PATH: &str = "/messages";
const EVENT_STREAM: &str = "text/event-stream";

static PROSE: LazyLock<String> =
    LazyLock::new(|| sample::prose(&mut sample::random("results"), 12 << 20));
/// The stream of each HTTP+SSE session, whose id is its place.
static SESSIONS: Mutex<Vec<UnboundedSender<Bytes>>> = Mutex::new(Vec::new());

/// What the tool answers to call `id`: about `size` bytes from a place that depends on the call.
pub fn text(id: u64, size: usize) -> &'static str {
    let start = fastrand::Rng::with_seed(id).usize(..PROSE.len() - size);
    let boundary = |from| (from..).find(|&at| PROSE.is_char_boundary(at)).expect("the end is one");
    &PROSE[boundary(start)..boundary(start + size)]
}

/// Serves until the program ends, and gives the origin.
pub fn start() -> String {
    http::serve(None, route)
}

fn route(request: &Request) -> Response {
    let (path, sent) = (request.uri().path(), request.headers().get(AUTHORIZATION));
    if ![STREAMABLE_PATH, SSE_PATH, MESSAGES_PATH].contains(&path) {
        let document = oauth_document(path, &http::origin(request));
        return document.map_or(empty(StatusCode::NOT_FOUND), |it| typed(JSON, it.to_string()));
    }
    match (request.method(), path) {
        _ if sent.is_none_or(|sent| sent != AUTHORIZATION_VALUE) => challenge(),
        (&Method::POST, STREAMABLE_PATH) => answer(request.body())
            .map_or(empty(StatusCode::ACCEPTED), |event| typed(EVENT_STREAM, event)),
        (&Method::GET, SSE_PATH) => open_session(),
        (&Method::POST, MESSAGES_PATH) => answer_in_session(request),
        _ => empty(StatusCode::METHOD_NOT_ALLOWED),
    }
}

fn open_session() -> Response {
    let ((events, stream), mut sessions) =
        (unbounded_channel(), SESSIONS.lock().expect("no holder panics"));
    let endpoint = format!("event: endpoint\ndata: {MESSAGES_PATH}?session={}\n\n", sessions.len());
    events.send(endpoint.into()).expect("we hold the stream");
    sessions.push(events);
    http::streamed(EVENT_STREAM, stream)
}

fn answer_in_session(request: &Request) -> Response {
    let id =
        request.uri().query().and_then(|it| it.strip_prefix("session=")?.parse::<usize>().ok());
    if let Some(event) = answer(request.body()) {
        // The bridge may have been ended since it sent this.
        let _ = SESSIONS.lock().expect("no holder panics")[id.expect("a bridge names its session")]
            .send(event.into());
    }
    empty(StatusCode::ACCEPTED)
}

fn oauth_document(path: &str, origin: &str) -> Option<Value> {
    if let Some(path) = path.strip_prefix("/.well-known/oauth-protected-resource") {
        return Some(
            json!({"resource": format!("{origin}{path}"), "authorization_servers": [origin]}),
        );
    }
    Some(match path {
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

/// The reply as an event, which is how the SDKs' servers send it. A notification has none.
fn answer(body: &[u8]) -> Option<String> {
    let message: Value = serde_json::from_slice(body).expect("a bridge sends JSON");
    let (id, params) = (message.get("id")?, &message["params"]);
    let (member, value) = match message["method"].as_str()? {
        "initialize" => (
            "result",
            json!({
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "benchmark", "version": "1"},
            }),
        ),
        "tools/call" => {
            let number =
                |name: &str| params["arguments"][name].as_u64().expect("the host sends it");
            let text = text(number("call"), number("size") as usize);
            ("result", json!({"content": [{"type": "text", "text": text}]}))
        }
        _ => ("error", json!({"code": -32601, "message": "Method not found"})),
    };
    Some(format!(
        "event: message\ndata: {{\"jsonrpc\":\"2.0\",\"id\":{id},\"{member}\":{value}}}\n\n"
    ))
}

fn challenge() -> Response {
    let mut response = empty(StatusCode::UNAUTHORIZED);
    response.headers_mut().insert(WWW_AUTHENTICATE, "Bearer".parse().expect("it is valid"));
    response
}
