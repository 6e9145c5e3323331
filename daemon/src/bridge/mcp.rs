//! The names in MCP that the bridge acts on, and the messages of 2026-07-28 that it makes itself.

use serde::Deserialize;

use super::message::{Message, Object};

/// The revisions that open with `initialize`, newest first.
pub const OLD_REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub const INITIALIZE: &str = "initialize";
pub const INITIALIZED: &str = "notifications/initialized";

pub const REVISION: &str = "2026-07-28";
pub const DISCOVER: &str = "server/discover";
pub const LISTEN: &str = "subscriptions/listen";
pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

// Keys of `_meta`.
pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// Each list that can change: its capability, and its field in a subscription's filter.
pub const LISTS: [(&str, &str); 3] = [
    ("tools", "toolsListChanged"),
    ("prompts", "promptsListChanged"),
    ("resources", "resourcesListChanged"),
];
/// What a server may ask of a host.
pub const INPUT_METHODS: [&str; 3] = ["elicitation/create", "sampling/createMessage", "roots/list"];

pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;

/// The revision that a message names, as only those of 2026-07-28 and later do.
pub fn revision_of(message: &Message) -> Option<String> {
    #[derive(Deserialize)]
    struct Params {
        _meta: Object,
    }
    message.view::<Params>()?._meta.get(VERSION)
}

/// A request of the bridge's own, on behalf of the client that `meta` describes.
pub fn own_request(method: &str, params: Object, meta: &Object) -> Message {
    let mut meta = meta.clone();
    meta.0.retain(|name, _| [VERSION, CLIENT_INFO, CAPABILITIES].contains(&name.as_str()));
    Message::request(method, &params.with("_meta", &meta))
}

/// The result that ends a subscription in good order.
pub fn end_of_subscription(request: &Message) -> Message {
    let meta = Object::default().with(SUBSCRIPTION_ID, &request.id);
    request.reply(&Object::default().with("resultType", "complete").with("_meta", &meta))
}

/// The reply that asks the host for `inputs`, each a name, a method and its `params`. The host then
/// repeats `request` with its answers and `state`.
pub fn input_required<'a>(
    request: &Message,
    state: &str,
    inputs: impl IntoIterator<Item = (String, &'a str, Object)>,
) -> Message {
    let mut requests = Object::default();
    for (name, method, params) in inputs {
        requests.set(&name, &Object::default().with("method", method).with("params", &params));
    }
    let result = Object::default().with("resultType", "input_required");
    request.reply(&result.with("requestState", state).with("inputRequests", &requests))
}
