//! A server of revision 2026-07-28: each request stands alone, and dropping one cancels it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bearerd_proto::Result;
use reqwest::header::HeaderMap;
use serde::Deserialize;

use super::headers::{self, Mirror};
use super::host::Sink;
use super::incoming::{Answer, Incoming, no_reply};
use super::link::Link;
use super::message::{Message, Object, Raw, own_id};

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
const MAX_TOOL_PAGES: usize = 100;

/// The revision that a message names, as only those of 2026-07-28 and later do.
pub fn revision_of(message: &Message) -> Option<String> {
    #[derive(Deserialize)]
    struct Params {
        _meta: Object,
    }
    message.view::<Params>()?._meta.get(VERSION)
}

/// A request of the bridge's own, on behalf of the client that `meta` describes.
pub fn own_request(method: &str, mut params: Object, meta: &Object) -> Message {
    let mut meta = meta.clone();
    meta.0.retain(|name, _| [VERSION, CLIENT_INFO, CAPABILITIES].contains(&name.as_str()));
    params.set("_meta", &meta);
    Message::call(Some(&own_id()), method, &params)
}

/// The result that ends a subscription in good order.
pub fn end_of_subscription(request: &Message) -> Message {
    let mut result = Object::default();
    result.set("resultType", "complete");
    result.edit("_meta", |meta| meta.set(SUBSCRIPTION_ID, &request.id));
    request.reply(&result)
}

pub struct Stateless {
    pub link: Rc<Link>,
    mirrors: RefCell<HashMap<String, Vec<Mirror>>>,
}

impl Stateless {
    pub fn new(link: Rc<Link>) -> Rc<Self> {
        Rc::new(Self { link, mirrors: RefCell::default() })
    }

    /// What the server sends before its reply goes to `sink`.
    pub async fn call(&self, request: &Message, sink: &Sink) -> Result<Answer> {
        let headers = self.headers(request);
        let answer = self.exchange(headers.clone(), request, sink).await?;
        if request.method() == "tools/call"
            && answer.is_turned_away()
            && answer.reply.error_code() == Some(HEADER_MISMATCH)
        {
            self.list_tools(&request.body().child("_meta"), sink).await?;
            let corrected = self.headers(request);
            if corrected != headers {
                return self.exchange(corrected, request, sink).await;
            }
        }
        Ok(answer)
    }

    pub async fn tell(&self, notification: &Message) -> Result<()> {
        self.link.tell(self.headers(notification), notification).await
    }

    fn headers(&self, message: &Message) -> HeaderMap {
        let params = message.body();
        let version = params.child("_meta").get::<String>(VERSION);
        let mut headers =
            headers::standard(message, &params, version.as_deref().unwrap_or(REVISION));
        if message.method() == "tools/call"
            && let Some(tool) = params.get::<String>("name")
            && let Some(mirrors) = self.mirrors.borrow().get(&tool)
        {
            headers.extend(mirrors.iter().filter_map(|mirror| mirror.header(&params)));
        }
        headers
    }

    async fn exchange(&self, headers: HeaderMap, request: &Message, sink: &Sink) -> Result<Answer> {
        let response = self.link.post(headers, request).await?;
        let status = response.status();
        if !status.is_success() {
            return Ok(Answer::refusal(request, response).await);
        }
        let reply = Incoming::new(Some(response)).reply_to(request, sink).await?;
        let reply = reply.ok_or_else(no_reply)?;
        let lists_tools = request.method() == "tools/list";
        Ok(Answer { reply: if lists_tools { self.learn_tools(reply) } else { reply }, status })
    }

    async fn list_tools(&self, meta: &Object, sink: &Sink) -> Result<()> {
        let mut params = Object::default();
        for _ in 0..MAX_TOOL_PAGES {
            let request = own_request("tools/list", params.clone(), meta);
            let page = self.exchange(self.headers(&request), &request, sink).await?;
            let Some(cursor) = page.reply.body().take("nextCursor") else { break };
            params.set("cursor", &cursor);
        }
        Ok(())
    }

    /// Notes each tool's headers, and leaves out a tool that asks for impossible ones.
    fn learn_tools(&self, reply: Message) -> Message {
        let mut result = reply.body();
        let mut tools: Vec<Raw> = result.get("tools").unwrap_or_default();
        let listed = tools.len();
        tools.retain(|tool| {
            let tool = Object::parse(tool.get().as_bytes());
            let name: String = tool.get("name").unwrap_or_default();
            headers::mirrors(&tool.get("inputSchema").unwrap_or_default())
                .map_err(|why| {
                    (self.link.say)(&format!("left out the tool {name}: its x-mcp-header {why}"));
                })
                .map(|mirrors| self.mirrors.borrow_mut().insert(name, mirrors))
                .is_ok()
        });
        if tools.len() == listed {
            return reply;
        }
        result.set("tools", &tools);
        reply.with_body(&result)
    }
}
