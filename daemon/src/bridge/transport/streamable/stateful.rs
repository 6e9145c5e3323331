//! One session at a server of revisions 2025-03-26 to 2025-11-25: its id, and streams that resume.

use std::cell::RefCell;
use std::rc::Rc;

use bearerd_proto::{ErrorCode, Result};
use reqwest::header::HeaderMap;
use reqwest::{Method, Response, StatusCode};
use tokio::time::sleep;

use super::headers::{PROTOCOL_VERSION, SESSION_ID};
use crate::bridge::mcp::INITIALIZE;
use crate::bridge::message::Message;
use crate::bridge::outbox::Outbox;
use crate::bridge::tasks::Waiters;
use crate::bridge::tokens::Initiator;
use crate::bridge::transport::client::HttpClient;
use crate::bridge::transport::response::{Answer, MessageStream, is_open, no_reply};

const MAX_FAILED_RESUMES: u32 = 4;

/// Carries one session's messages: a POST for each, and a GET stream for the rest.
pub struct StreamableLink {
    http: Rc<HttpClient>,
    /// The session's id and version, as the handshake gives them.
    headers: RefCell<HeaderMap>,
    /// The open requests, since some servers reply on the GET stream.
    calls: Rc<Waiters>,
}

impl StreamableLink {
    pub fn new(http: Rc<HttpClient>, calls: Rc<Waiters>) -> Self {
        Self { http, headers: RefCell::default(), calls }
    }

    fn headers(&self) -> HeaderMap {
        self.headers.borrow().clone()
    }

    pub fn has_id(&self) -> bool {
        self.headers.borrow().contains_key(SESSION_ID)
    }

    pub async fn exchange(&self, request: &Message, outbox: &Outbox) -> Result<Answer> {
        if request.method() == INITIALIZE {
            return Box::pin(self.handshake(request, outbox)).await;
        }
        let mut on_get_stream = self.calls.add(request.key());
        let on_post = async {
            let response = self.http.post(self.headers(), request).await?;
            self.answer(request, response, outbox).await
        };
        tokio::select! {
            biased;
            reply = on_get_stream.arrival() => Ok(Answer::new(reply, StatusCode::OK)),
            answer = on_post => answer,
        }
    }

    async fn handshake(&self, request: &Message, outbox: &Outbox) -> Result<Answer> {
        let response = self.http.post(HeaderMap::new(), request).await?;
        // The host may have to answer a ping before the handshake ends.
        let id = response.headers().get(SESSION_ID).map(|id| (SESSION_ID, id.clone()));
        self.headers.borrow_mut().extend(id);
        let answer = self.answer(request, response, outbox).await?;
        let version = answer.reply.body().get::<String>("protocolVersion");
        let version = version.and_then(|version| Some((PROTOCOL_VERSION, version.parse().ok()?)));
        self.headers.borrow_mut().extend(version);
        Ok(answer)
    }

    /// Reads the reply from `response`, and resumes its stream if that breaks first.
    async fn answer(
        &self,
        request: &Message,
        response: Response,
        outbox: &Outbox,
    ) -> Result<Answer> {
        let status = response.status();
        if !status.is_success() {
            return Ok(Answer::refusal(request, response).await);
        }
        let mut stream = MessageStream::new(response);
        let (mut seen, mut failures) = (None, 0);
        loop {
            if let Some(answer) = stream.answer_to(request, status, outbox).await? {
                return Ok(answer);
            }
            let last = stream.last_event_id();
            if last != seen {
                (seen, failures) = (last, 0);
            }
            if seen.is_none() || failures == MAX_FAILED_RESUMES {
                return Err(no_reply());
            }
            sleep(stream.pause(failures)).await;
            failures += 1;
            match Box::pin(self.get(&stream)).await {
                Ok(response) if is_open(&response) => {
                    // A server that names a pause is being polled, and may have no news for long.
                    failures = if stream.retry.is_some() { 0 } else { failures };
                    stream.resume(response);
                }
                Ok(response) if is_lasting_refusal(&response) => return Err(no_reply()),
                _ => {}
            }
        }
    }

    pub async fn send_one_way(&self, message: &Message) -> Result<()> {
        self.http.send_one_way(&self.http.url, self.headers(), message).await
    }

    async fn get(&self, stream: &MessageStream) -> Result<Response> {
        let mut headers = self.headers();
        if let Some(id) = stream.last_event_id() {
            headers.insert("last-event-id", id);
        }
        self.http.get_stream(headers, Initiator::Bridge).await
    }

    /// Keeps the GET stream open for as long as the server offers one in this session.
    pub async fn listen(&self, outbox: &Outbox) {
        let (mut stream, mut failures) = (MessageStream::default(), 0);
        loop {
            match self.get(&stream).await {
                Ok(response) if is_open(&response) => {
                    stream.resume(response);
                    self.relay(&mut stream, outbox).await;
                    failures = 0;
                }
                // It may be only the place in the stream that the server has forgotten.
                Ok(response)
                    if is_lasting_refusal(&response) && stream.last_event_id().is_some() =>
                {
                    stream = MessageStream::default();
                }
                Ok(response) if is_lasting_refusal(&response) => return,
                Err(error) if error.code == ErrorCode::LoginRequired => {
                    self.http.tokens.changed.notified().await;
                    continue;
                }
                _ => failures += 1,
            }
            sleep(stream.pause(failures)).await;
        }
    }

    async fn relay(&self, stream: &mut MessageStream, outbox: &Outbox) {
        while let Some(next) = stream.next().await.transpose() {
            match next {
                Ok(reply) if reply.is_reply() => drop(self.calls.deliver(&reply.key(), reply)),
                Ok(message) => outbox.send(message).await,
                Err(error) => (self.http.say)(&error.message),
            }
        }
    }

    pub async fn close(&self) {
        if self.has_id() {
            let (http, headers) = (&self.http, self.headers());
            // A server that is not told ends the session by itself.
            let _ = http.send(Method::DELETE, &http.url, &headers, None, Initiator::Bridge).await;
        }
    }
}

/// Whether asking again would not help. 409 means that the server has yet to notice that the last
/// connection broke.
fn is_lasting_refusal(response: &Response) -> bool {
    !matches!(response.status().as_u16(), 408 | 409 | 429 | 500 | 502..)
}
