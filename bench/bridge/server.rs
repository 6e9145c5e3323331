//! A lean MCP server on loopback that wants a token, and issues it to a machine client.

use std::convert::Infallible;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, WWW_AUTHENTICATE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;

type Response = hyper::Response<Full<Bytes>>;

pub const AUTHORIZATION_VALUE: &str = "Bearer benchmark-token";
const JSON: &str = "application/json";

/// What the tool answers to call `id`: `size` bytes that fit no other call.
pub fn text(id: u64, size: usize) -> String {
    format!("{id:015} ").repeat(size / 16)
}

/// Serves until the program ends, and gives the MCP endpoint.
pub fn start() -> String {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
    let runtime = runtime.expect("a runtime starts");
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).expect("a port is free");
    let address = listener.local_addr().expect("it is bound");
    std::thread::spawn(move || runtime.block_on(accept(listener)));
    format!("http://{address}/mcp")
}

async fn accept(listener: TcpListener) {
    loop {
        let (stream, _) = listener.accept().await.expect("the server accepts");
        stream.set_nodelay(true).expect("it is TCP");
        tokio::spawn(
            http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(route)),
        );
    }
}

async fn route(request: Request<Incoming>) -> Result<Response, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let origin = || format!("http://{}", head.headers[HOST].to_str().expect("it is ASCII"));
    let authorized =
        head.headers.get(AUTHORIZATION).is_some_and(|sent| sent == AUTHORIZATION_VALUE);
    Ok(match head.uri.path() {
        "/mcp" if !authorized => challenge(),
        "/mcp" if head.method == Method::POST => answer(&body),
        "/mcp" => empty(StatusCode::METHOD_NOT_ALLOWED),
        path => match oauth_document(path, &origin()) {
            Some(document) => typed(JSON, document.to_string()),
            None => empty(StatusCode::NOT_FOUND),
        },
    })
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

fn typed(content_type: &str, body: String) -> Response {
    let head = hyper::Response::builder().header(CONTENT_TYPE, content_type);
    head.body(body.into()).expect("the header is valid")
}

fn challenge() -> Response {
    let mut response = empty(StatusCode::UNAUTHORIZED);
    response.headers_mut().insert(WWW_AUTHENTICATE, "Bearer".parse().expect("it is valid"));
    response
}

fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}
