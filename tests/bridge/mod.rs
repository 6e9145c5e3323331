//! `bearerd mcp`, between a host and a server that each test plays step by step.

mod calls;
#[cfg(target_os = "linux")]
mod desktop;
mod discovery;
mod failures;
#[cfg(unix)]
mod forwarded;
mod host;
mod http;
mod limits;
mod login;
mod new_host;
mod old_host;
#[cfg(target_os = "linux")]
mod remote;
mod server;
mod sessions;
mod settings;
mod sse;
mod stateless;
#[cfg(unix)]
mod stdio;

use serde_json::{Value, json};

use self::host::Host;
use self::server::Server;

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

/// A request of revision 2026-07-28.
fn new_request(id: u32, method: &str, mut params: Value) -> Value {
    params["_meta"][VERSION] = "2026-07-28".into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({ "elicitation": {} });
    request(id, method, params)
}

fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

fn reply(id: impl Into<Value>, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "result": result })
}

fn initialize() -> Value {
    let (capabilities, info) =
        (json!({ "sampling": {} }), json!({ "name": "host", "version": "1" }));
    let params = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": capabilities,
        "clientInfo": info,
    });
    request(0, "initialize", params)
}

/// A bridge whose handshake with `server` is done, in the session `one`.
fn opened(server: &Server) -> Host {
    let mut host = Host::start(server);
    host.send(&initialize());
    host.send(&notification("notifications/initialized", json!({})));
    server.open_session("one", json!({}));
    assert_eq!(host.receive()["id"], 0);
    host
}
