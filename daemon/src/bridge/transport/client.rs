//! HTTP to the server, with the token. A request is sent again only after a status that says it was
//! not acted on: 401, 403 for want of a scope, or a redirect.

use bearerd_proto::{Error, Paths, Result};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode};
use url::Url;

use super::response::may_have_run;
use crate::bridge::host::Say;
use crate::bridge::mcp::LISTEN;
use crate::bridge::message::Message;
use crate::bridge::tokens::{Initiator, LoginTokens};
use crate::config::{ServerAddress, ServerSettings};
use crate::errors::unavailable;
use crate::http;
use crate::oauth::Challenge;

const MAX_LOGINS: usize = 3;
/// What servers say to a reply whose request, or whose session, has ended.
const NO_LONGER_WAITING: [u16; 4] = [400, 404, 409, 410];

/// Sends HTTP requests to one MCP server, with its configured headers and the login's token.
pub struct HttpClient {
    pub url: Url,
    client: Client,
    headers: HeaderMap,
    token_header: Option<String>,
    pub tokens: LoginTokens,
    pub say: Say,
}

impl HttpClient {
    pub fn new(
        paths: &Paths,
        address: ServerAddress,
        settings: &ServerSettings,
        say: Say,
    ) -> Result<Self> {
        let url = address.url.clone();
        Ok(Self {
            headers: settings.headers()?,
            token_header: settings.token_header.clone(),
            client: settings.route(&url, &url).build_with_cookies(&url)?,
            tokens: LoginTokens::new(paths, address, say)?,
            url,
            say,
        })
    }

    /// Posts a message of the host's to the server's URL.
    pub async fn post(&self, headers: HeaderMap, message: &Message) -> Result<Response> {
        self.post_to(&self.url, headers, message, Initiator::Host).await
    }

    /// `url` must have the server's origin. Only a request that the host waits for may lead to a login.
    pub async fn post_to(
        &self,
        url: &Url,
        mut headers: HeaderMap,
        message: &Message,
        initiator: Initiator,
    ) -> Result<Response> {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let is_wanted = message.is_request() && message.method() != LISTEN;
        let initiator = if is_wanted { initiator } else { Initiator::Bridge };
        self.send(Method::POST, url, &headers, Some(message), initiator).await
    }

    /// Asks for the event stream at the server's URL.
    pub async fn get_stream(
        &self,
        mut headers: HeaderMap,
        initiator: Initiator,
    ) -> Result<Response> {
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        self.send(Method::GET, &self.url, &headers, None, initiator).await
    }

    /// Sends a notification or a reply. It is an error if the server may still wait for the reply.
    pub async fn send_one_way(
        &self,
        url: &Url,
        headers: HeaderMap,
        message: &Message,
    ) -> Result<()> {
        let status = self.post_to(url, headers, message, Initiator::Bridge).await?.status();
        if !status.is_success() {
            let what = if message.is_reply() { "a reply" } else { message.method() };
            let refusal = format!("the server did not take {what} (HTTP {status})");
            if message.is_reply() && !NO_LONGER_WAITING.contains(&status.as_u16()) {
                return Err(unavailable(refusal));
            }
            (self.say)(&refusal);
        }
        Ok(())
    }

    /// Sends a request, and again with a new token or after a login if the server refuses the token.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: &HeaderMap,
        body: Option<&Message>,
        initiator: Initiator,
    ) -> Result<Response> {
        let mut token = self.tokens.token(initiator).await?;
        let (mut reported, mut logins) = (false, 0);
        loop {
            let response = self.attempt(&method, url, headers, body, token.as_deref()).await?;
            if !response.status().is_client_error() {
                return Ok(response);
            }
            let challenge = http::challenge(response.headers());
            let unauthorized = response.status() == StatusCode::UNAUTHORIZED;
            let lacks_scope = response.status() == StatusCode::FORBIDDEN
                && Challenge::parse(&challenge).insufficient_scope;
            if !unauthorized && !lacks_scope {
                return Ok(response);
            }
            if unauthorized && !std::mem::replace(&mut reported, true) {
                // A reply belongs to a call that the host made.
                let is_reply = body.is_some_and(Message::is_reply);
                let initiator = if is_reply { Initiator::Host } else { initiator };
                let next = self.tokens.fetch(token.clone(), initiator).await?;
                if next.is_some() && next != token {
                    token = next;
                    continue;
                }
            }
            if initiator == Initiator::Bridge && logins < MAX_LOGINS {
                // Whoever waits for the next token would miss one that came during the request.
                let next = self.tokens.token_without_starting().await;
                if next.is_some() && next != token {
                    (token, logins) = (next, logins + 1);
                    continue;
                }
            }
            let has_tried_enough = logins == MAX_LOGINS || (unauthorized && logins > 0);
            if initiator == Initiator::Bridge || has_tried_enough {
                let why = format!("the server refuses the login (HTTP {})", response.status());
                return Err(self.tokens.login_required(&why));
            }
            logins += 1;
            Box::pin(self.tokens.log_in(challenge, token)).await?;
            token = self.tokens.fetch(None, initiator).await?;
        }
    }

    /// One request with one token, through the redirects that a token may follow.
    async fn attempt(
        &self,
        method: &Method,
        url: &Url,
        headers: &HeaderMap,
        body: Option<&Message>,
        token: Option<&str>,
    ) -> Result<Response> {
        let mut url = url.clone();
        for _ in 0..=http::MAX_REDIRECTS {
            let mut request = self.client.request(method.clone(), url);
            request = request.headers(self.headers.clone()).headers(headers.clone());
            if let Some(token) = token {
                request = http::with_token(request, self.token_header.as_deref(), token);
            }
            if let Some(message) = body {
                request = request.body(message.text.clone());
            }
            let response = request.send().await.map_err(|error| self.failed(&error))?;
            match http::redirection(&response) {
                Some(next) => url = next,
                None => return Ok(response),
            }
        }
        Err(unavailable("the server redirects in a circle").remedy("check the URL"))
    }

    fn failed(&self, error: &reqwest::Error) -> Error {
        let failure = http::failed(&self.url, error);
        match &failure.remedy {
            _ if error.is_connect() => failure,
            Some(remedy) => may_have_run(failure.cause()).remedy(remedy),
            None => may_have_run(failure.cause()),
        }
    }
}
