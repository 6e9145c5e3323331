//! A server of revision 2026-07-28: each request stands alone, and dropping one cancels it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bearerd_proto::Result;
use reqwest::header::HeaderMap;

use super::headers::{self, ArgumentHeader};
use crate::bridge::mcp::{HEADER_MISMATCH, REVISION, VERSION, own_request};
use crate::bridge::message::{Message, Object, Raw};
use crate::bridge::outbox::Outbox;
use crate::bridge::transport::client::HttpClient;
use crate::bridge::transport::response::{Answer, MessageStream, no_reply};

const MAX_TOOL_PAGES: usize = 100;

/// The client of such a server. It remembers only which headers each tool wants.
pub struct StatelessClient {
    pub http: Rc<HttpClient>,
    /// By the name of the tool.
    argument_headers: RefCell<HashMap<String, Vec<ArgumentHeader>>>,
}

impl StatelessClient {
    pub fn new(http: Rc<HttpClient>) -> Rc<Self> {
        Rc::new(Self { http, argument_headers: RefCell::default() })
    }

    /// What the server sends before its reply goes to `outbox`.
    pub async fn call(&self, request: &Message, outbox: &Outbox) -> Result<Answer> {
        let headers = self.headers(request);
        let answer = self.exchange(headers.clone(), request, outbox).await?;
        if request.method() == "tools/call"
            && answer.is_not_understood()
            && answer.reply.error_code() == Some(HEADER_MISMATCH)
        {
            self.list_tools(&request.body().child("_meta"), outbox).await?;
            let corrected = self.headers(request);
            if corrected != headers {
                return self.exchange(corrected, request, outbox).await;
            }
        }
        Ok(answer)
    }

    pub async fn send_one_way(&self, notification: &Message) -> Result<()> {
        self.http.send_one_way(&self.http.url, self.headers(notification), notification).await
    }

    fn headers(&self, message: &Message) -> HeaderMap {
        let params = message.body();
        let version = params.child("_meta").get::<String>(VERSION);
        let mut headers =
            headers::standard(message, &params, version.as_deref().unwrap_or(REVISION));
        if message.method() == "tools/call"
            && let Some(tool) = params.get::<String>("name")
            && let Some(argument_headers) = self.argument_headers.borrow().get(&tool)
        {
            headers.extend(
                argument_headers
                    .iter()
                    .filter_map(|argument_header| argument_header.header(&params)),
            );
        }
        headers
    }

    async fn exchange(
        &self,
        headers: HeaderMap,
        request: &Message,
        outbox: &Outbox,
    ) -> Result<Answer> {
        let response = self.http.post(headers, request).await?;
        let status = response.status();
        if !status.is_success() {
            return Ok(Answer::refusal(request, response).await);
        }
        let answer = MessageStream::new(response).answer_to(request, status, outbox).await?;
        let mut answer = answer.ok_or_else(no_reply)?;
        if request.method() == "tools/list" {
            answer.reply = self.learn_tools(answer.reply);
        }
        Ok(answer)
    }

    /// Reads every page of tools, to learn their headers.
    async fn list_tools(&self, meta: &Object, outbox: &Outbox) -> Result<()> {
        let mut params = Object::default();
        for _ in 0..MAX_TOOL_PAGES {
            let request = own_request("tools/list", params.clone(), meta);
            let page = self.exchange(self.headers(&request), &request, outbox).await?;
            let Some(cursor) = page.reply.body().take("nextCursor") else { break };
            params.set("cursor", &cursor);
        }
        Ok(())
    }

    /// Notes each tool's headers, and leaves out a tool that asks for impossible ones.
    fn learn_tools(&self, reply: Message) -> Message {
        let result = reply.body();
        let mut tools: Vec<Raw> = result.get("tools").unwrap_or_default();
        let listed = tools.len();
        tools.retain(|tool| {
            let tool = Object::parse(tool.get().as_bytes());
            let name: String = tool.get("name").unwrap_or_default();
            headers::argument_headers(&tool.get("inputSchema").unwrap_or_default())
                .map_err(|why| {
                    (self.http.say)(&format!("left out the tool {name}: its x-mcp-header {why}"));
                })
                .map(|argument_headers| {
                    self.argument_headers.borrow_mut().insert(name, argument_headers)
                })
                .is_ok()
        });
        if tools.len() == listed {
            return reply;
        }
        reply.with_body(&result.with("tools", &tools))
    }
}
