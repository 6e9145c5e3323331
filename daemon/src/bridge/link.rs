//! HTTP to the server, with the token. A request is sent again only after a status that says it was
//! not acted on: 401, 403 for want of a scope, or a redirect.

use bearerd_proto::{Error, Paths, Result};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode};
use url::Url;

use super::Say;
use super::credentials::Credentials;
use super::message::Message;
use crate::config::ServerAddress;
use crate::errors::unavailable;
use crate::http;
use crate::oauth::Challenge;

const MAX_LOGINS: usize = 3;

pub struct Link {
    url: Url,
    client: Client,
    headers: HeaderMap,
    pub credentials: Credentials,
    pub say: Say,
}

/// What a refusal may lead to.
#[derive(Clone, Copy, PartialEq)]
pub enum Login {
    OnDemand,
    /// For what the host did not ask for, which must not open a tab or undo a `bearerd stop`.
    Never,
}

impl Link {
    pub fn new(address: ServerAddress, say: Say) -> Result<Self> {
        let paths = Paths::from_env()?;
        let settings = crate::issuer::config_file(&paths).server(&address)?;
        let url = address.url.clone();
        Ok(Self {
            headers: settings.headers()?,
            client: settings.route(&url, &url).build(&url)?,
            credentials: Credentials::new(&paths, address, say)?,
            url,
            say,
        })
    }

    pub async fn post(&self, mut headers: HeaderMap, message: &Message) -> Result<Response> {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let is_wanted = message.is_request() && message.method() != "subscriptions/listen";
        let login = if is_wanted { Login::OnDemand } else { Login::Never };
        self.send(Method::POST, &headers, Some(message), login).await
    }

    /// Sends a notification or a reply.
    pub async fn tell(&self, headers: HeaderMap, message: &Message) -> Result<()> {
        let status = self.post(headers, message).await?.status();
        if !status.is_success() {
            let what = if message.is_reply() { "a reply" } else { message.method() };
            (self.say)(&format!("the server did not take {what} (HTTP {status})"));
        }
        Ok(())
    }

    pub async fn send(
        &self,
        method: Method,
        headers: &HeaderMap,
        body: Option<&Message>,
        login: Login,
    ) -> Result<Response> {
        let mut token = match login {
            Login::OnDemand => self.credentials.token().await?,
            Login::Never => self.credentials.token_at_hand().await,
        };
        let (mut reported, mut logins) = (false, 0);
        loop {
            let response = self.attempt(&method, headers, body, token.as_deref()).await?;
            let challenge = http::challenge(response.headers());
            let unauthorized = response.status() == StatusCode::UNAUTHORIZED;
            let lacks_scope = response.status() == StatusCode::FORBIDDEN
                && Challenge::parse(&challenge).insufficient_scope;
            if !unauthorized && !lacks_scope {
                return Ok(response);
            }
            if unauthorized && !std::mem::replace(&mut reported, true) {
                // A reply belongs to a call that the host made.
                let is_wanted = login == Login::OnDemand || body.is_some_and(Message::is_reply);
                let next = match is_wanted {
                    true => self.credentials.fetch(token.clone()).await?,
                    false => self.credentials.fetch_if_running(token.clone()).await?,
                };
                if next.is_some() && next != token {
                    token = next;
                    continue;
                }
            }
            if login == Login::Never && logins < MAX_LOGINS {
                // Whoever waits for the next token would miss one that came during the request.
                let next = self.credentials.token_at_hand().await;
                if next.is_some() && next != token {
                    (token, logins) = (next, logins + 1);
                    continue;
                }
            }
            if login == Login::Never || logins == MAX_LOGINS || (unauthorized && logins > 0) {
                let why = format!("the server refuses the login (HTTP {})", response.status());
                return Err(self.credentials.login_required(&why));
            }
            logins += 1;
            self.credentials.log_in(challenge, token).await?;
            token = self.credentials.fetch(None).await?;
        }
    }

    async fn attempt(
        &self,
        method: &Method,
        headers: &HeaderMap,
        body: Option<&Message>,
        token: Option<&str>,
    ) -> Result<Response> {
        let mut url = self.url.clone();
        for _ in 0..=http::MAX_REDIRECTS {
            let mut request = self.client.request(method.clone(), url);
            request = request.headers(self.headers.clone()).headers(headers.clone());
            if let Some(token) = token {
                request = request.bearer_auth(token);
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
        if error.is_connect() { failure } else { may_have_run(&failure.message) }
    }
}

pub fn may_have_run(what: &str) -> Error {
    unavailable(format!("{what} (the call may have run, so it is not sent again)"))
}
