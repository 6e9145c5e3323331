//! The messages in the server's responses: one JSON body, or a stream of events.

use std::collections::VecDeque;
use std::time::Duration;

use bearerd_proto::{Error, Result};
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Response, StatusCode};
use sse_stream::Sse;

use super::events::{Events, PastLimit, next_chunk};
use crate::bridge::mcp::{DISCOVER, INITIALIZE};
use crate::bridge::message::{MAX_BYTES, Message, TOO_LARGE};
use crate::bridge::outbox::Outbox;
use crate::errors::unavailable;

/// What a stream may have besides a message of the largest size: field names, ids and keep-alives.
const MAX_FRAMING_BYTES: usize = 8 << 20;
const MAX_REFUSAL_BYTES: usize = 1 << 20;
/// How long a stream that has given its reply gets to end, which frees its connection for reuse.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

/// The reply to a request, and the HTTP status that it came with.
pub struct Answer {
    pub reply: Message,
    pub status: StatusCode,
    /// Whether the server sent `reply` under the request's id.
    pub is_own_reply: bool,
}

impl Answer {
    pub fn new(reply: Message, status: StatusCode) -> Self {
        Self { reply, status, is_own_reply: true }
    }

    /// What an HTTP error comes to: the JSON-RPC error in its body, or else one of ours.
    pub async fn refusal(request: &Message, mut response: Response) -> Self {
        let status = response.status();
        let body = read_body(&mut response, MAX_REFUSAL_BYTES).await.unwrap_or_default();
        let sent = Message::parse(body).ok();
        let is_own_reply = sent.as_ref().is_some_and(|sent| sent.key() == request.key());
        let reply = match sent {
            Some(reply) if reply.error_code().is_some() => reply.with_id(request.id.as_deref()),
            _ => {
                let what = format!("the server answered HTTP {status}");
                request.fail(&match status.as_u16() {
                    300..400 => unavailable(format!("{what}, which a token never follows"))
                        .remedy("use the new URL"),
                    404 | 405 => unavailable(what).remedy("check that the URL is its MCP endpoint"),
                    429 => unavailable(what).remedy("try again later"),
                    500.. => may_have_run(&what).remedy("try again later"),
                    _ => unavailable(what).remedy("check the URL and its settings"),
                })
            }
        };
        Self { reply, status, is_own_reply }
    }

    /// Whether the server rejected the request as one that it does not understand.
    pub fn is_not_understood(&self) -> bool {
        matches!(self.status.as_u16(), 400 | 404 | 405 | 406 | 415 | 422)
    }
}

enum Event {
    /// The text of a message or a batch, or else something to skip.
    Text(Vec<u8>),
    /// Where a server of the HTTP+SSE transport takes messages.
    Endpoint(String),
}

/// One stream, which may span several responses.
#[derive(Default)]
pub struct MessageStream {
    /// The current response, if its body is one JSON text.
    whole: Option<Response>,
    events: Option<Events>,
    ready: VecDeque<Message>,
    last_event_id: Option<String>,
    /// The pause that the server asks for before a reconnection.
    pub retry: Option<Duration>,
}

impl MessageStream {
    pub fn new(response: Response) -> Self {
        let mut stream = Self::default();
        stream.resume(response);
        stream
    }

    pub fn resume(&mut self, response: Response) {
        (self.whole, self.events) = match is_event_stream(&response) {
            // Compressed, a stream can go on for ever without a message.
            true => (None, Some(Events::new(response, MAX_BYTES + MAX_FRAMING_BYTES))),
            false => (Some(response), None),
        };
    }

    pub fn last_event_id(&self) -> Option<HeaderValue> {
        self.last_event_id.as_ref().filter(|id| !id.is_empty())?.parse().ok()
    }

    /// How long to wait before connecting again.
    pub fn pause(&self, failures: u32) -> Duration {
        match self.retry {
            Some(retry) if failures == 0 => retry.max(SHORTEST_PAUSE),
            retry => back_off(failures).max(retry.unwrap_or_default()),
        }
    }

    /// `None` when the response has ended or broken. What is no message, such as a
    /// keep-alive, is skipped.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        while self.read_to_message().await?.is_some() {}
        Ok(self.ready.pop_front())
    }

    /// Reads until a message is ready or the response ends, or else gives the `endpoint` event that
    /// comes first.
    async fn read_to_message(&mut self) -> Result<Option<String>> {
        while self.ready.is_empty() {
            let text = match self.next_event().await? {
                Some(Event::Text(text)) => text,
                Some(Event::Endpoint(endpoint)) => return Ok(Some(endpoint)),
                None => return Ok(None),
            };
            let texts = Message::split_batch(&text).unwrap_or_else(|| vec![text]);
            self.ready.extend(texts.into_iter().flat_map(Message::parse));
        }
        self.events.iter().for_each(Events::reset_limit);
        Ok(None)
    }

    /// The `endpoint` event that a stream of the HTTP+SSE transport begins with.
    pub async fn endpoint(&mut self) -> Result<Option<String>> {
        self.read_to_message().await
    }

    async fn next_event(&mut self) -> Result<Option<Event>> {
        if let Some(mut whole) = self.whole.take() {
            return read_body(&mut whole, MAX_BYTES).await.map(|body| Some(Event::Text(body)));
        }
        while let Some(events) = &mut self.events {
            let Some(event) = events.next().await else { break };
            let Sse { event, data, id, retry } = event.map_err(|PastLimit| too_large())?;
            self.last_event_id = id.or(self.last_event_id.take());
            // A pause of over 49 days is a mistake, and the call would never be resumed.
            let retry = retry.filter(|&pause| pause <= u32::MAX.into());
            self.retry = retry.map(Duration::from_millis).or(self.retry);
            match (event.as_deref().unwrap_or_default(), data) {
                (_, Some(data)) if data.len() > MAX_BYTES => return Err(too_large()),
                ("" | "message", Some(data)) => return Ok(Some(Event::Text(data.into_bytes()))),
                ("endpoint", Some(data)) => return Ok(Some(Event::Endpoint(data))),
                _ => {}
            }
        }
        self.events = None;
        Ok(None)
    }

    /// Passes messages on to `outbox` until the reply to `request` comes, or the response ends.
    pub async fn answer_to(
        &mut self,
        request: &Message,
        status: StatusCode,
        outbox: &Outbox,
    ) -> Result<Option<Answer>> {
        // Some servers of the HTTP+SSE transport take any request to their URL for the GET.
        if [INITIALIZE, DISCOVER].contains(&request.method()) && self.endpoint().await?.is_some() {
            let error = unavailable("the server answers a POST with an `endpoint` event");
            let reply = request.fail(&error.remedy("tell its operator"));
            return Ok(Some(Answer::new(reply, StatusCode::METHOD_NOT_ALLOWED)));
        }
        while let Some(message) = self.next().await? {
            if !message.is_reply() {
                outbox.send(message).await;
            } else if message.key() == request.key() {
                self.drain_in_background();
                return Ok(Some(Answer::new(message, status)));
            } else if message.id.is_none() && message.is_error {
                return Ok(Some(Answer::new(message.with_id(request.id.as_deref()), status)));
            }
        }
        Ok(None)
    }

    fn drain_in_background(&mut self) {
        if let Some(mut events) = self.events.take() {
            let to_the_end = async move { while events.next().await.is_some() {} };
            tokio::task::spawn_local(tokio::time::timeout(DRAIN_TIMEOUT, to_the_end));
        }
    }
}

pub fn back_off(failures: u32) -> Duration {
    FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(failures)).min(LONGEST_PAUSE)
}

/// Whether `response` is an event stream that the server has granted.
pub fn is_open(response: &Response) -> bool {
    response.status().is_success() && is_event_stream(response)
}

fn is_event_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
    let wanted = b"text/event-stream";
    kind.and_then(|kind| kind.get(..wanted.len()))
        .is_some_and(|kind| kind.eq_ignore_ascii_case(wanted))
}

async fn read_body(response: &mut Response, limit: usize) -> Result<Vec<u8>> {
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    let mut body = Vec::new();
    while let Some(chunk) = next_chunk(response).await.map_err(|_| no_reply())? {
        if body.len() + chunk.len() > limit {
            return Err(too_large());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// A failure after which the server may have acted on the request.
pub fn may_have_run(cause: &str) -> Error {
    unavailable(format!("{cause} (the call may have run, so it is not sent again)"))
}

fn too_large() -> Error {
    may_have_run(&format!("the server's message is {TOO_LARGE}")).remedy("ask for less")
}

pub fn no_reply() -> Error {
    may_have_run("the server's response ended without a JSON-RPC reply")
        .remedy("check the URL and the server")
}
