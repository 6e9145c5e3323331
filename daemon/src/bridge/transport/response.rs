//! The messages in the server's responses: one JSON body, or a stream of events.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::time::Duration;

use bearerd_proto::{Error, Result};
use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Response, StatusCode};
use sse_core::{SseDecoder, SseEvent};

use crate::bridge::host::Outbox;
use crate::bridge::message::{MAX_BYTES, Message, TOO_LARGE};
use crate::errors::unavailable;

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
}

impl Answer {
    /// What an HTTP error comes to: the JSON-RPC error in its body, or else one of ours.
    pub async fn refusal(request: &Message, mut response: Response) -> Self {
        let status = response.status();
        let body = read_body(&mut response, MAX_REFUSAL_BYTES).await.unwrap_or_default();
        let reply = match Message::parse(body) {
            Ok(reply) if reply.error_code().is_some() => reply.with_id(request.id.as_deref()),
            _ => {
                let what = format!("the server answered HTTP {status}");
                request.fail(&match status.as_u16() {
                    300..400 => unavailable(format!("{what}, which a token never follows"))
                        .remedy("use the new URL"),
                    404 | 405 => unavailable(what)
                        .remedy("check that the URL is its Streamable HTTP endpoint"),
                    429 => unavailable(what).remedy("try again later"),
                    500.. => may_have_run(&what).remedy("try again later"),
                    _ => unavailable(what).remedy("check the URL and its settings"),
                })
            }
        };
        Self { reply, status }
    }

    /// Whether the server rejected the request as one that it does not understand.
    pub fn is_not_understood(&self) -> bool {
        matches!(self.status.as_u16(), 400 | 404 | 405 | 406 | 415 | 422)
    }
}

/// One stream, which may span several responses.
pub struct MessageStream {
    response: Option<Response>,
    decoder: SseDecoder,
    unread: Bytes,
    ready: VecDeque<Message>,
    /// The pause that the server asks for before a reconnection.
    pub retry: Option<Duration>,
}

impl MessageStream {
    pub fn new(response: Option<Response>) -> Self {
        let decoder = SseDecoder::with_limit(const { NonZeroUsize::new(MAX_BYTES).unwrap() });
        Self { response, decoder, unread: Bytes::new(), ready: VecDeque::new(), retry: None }
    }

    pub fn resume(&mut self, response: Response) {
        self.decoder.reconnect();
        (self.response, self.unread) = (Some(response), Bytes::new());
    }

    pub fn last_event_id(&self) -> Option<HeaderValue> {
        self.decoder.last_event_id().filter(|id| !id.is_empty())?.parse().ok()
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
        while self.ready.is_empty() {
            let Some(text) = self.next_text().await? else { break };
            let texts = Message::split_batch(&text).unwrap_or_else(|| vec![text]);
            self.ready.extend(texts.into_iter().flat_map(Message::parse));
        }
        Ok(self.ready.pop_front())
    }

    async fn next_text(&mut self) -> Result<Option<Vec<u8>>> {
        if let Some(mut whole) = self.response.take_if(|response| !is_event_stream(response)) {
            return read_body(&mut whole, MAX_BYTES).await.map(Some);
        }
        while let Some(response) = &mut self.response {
            match self.decoder.next(&mut self.unread) {
                Some(Ok(SseEvent::Message(event))) if event.event == "message" => {
                    return Ok(Some(event.data.into_bytes()));
                }
                Some(Ok(SseEvent::Message(_))) => {}
                Some(Ok(SseEvent::Retry(pause))) => {
                    self.retry = Some(Duration::from_millis(pause.into()));
                }
                Some(Err(_)) => return Err(too_large()),
                None => match response.chunk().await {
                    Ok(Some(chunk)) => self.unread = chunk,
                    _ => self.response = None,
                },
            }
        }
        Ok(None)
    }

    /// Passes messages on to `outbox` until the reply to `request` comes, or the response ends.
    pub async fn reply_to(
        &mut self,
        request: &Message,
        outbox: &Outbox,
    ) -> Result<Option<Message>> {
        while let Some(message) = self.next().await? {
            if !message.is_reply() {
                let _ = outbox.send(message).await;
            } else if message.key() == request.key() {
                self.drain_in_background();
                return Ok(Some(message));
            } else if message.id.is_none() && message.is_error {
                return Ok(Some(message.with_id(request.id.as_deref())));
            }
        }
        Ok(None)
    }

    fn drain_in_background(&mut self) {
        if let Some(mut response) = self.response.take() {
            let to_the_end = async move { while let Ok(Some(_)) = response.chunk().await {} };
            tokio::task::spawn_local(tokio::time::timeout(DRAIN_TIMEOUT, to_the_end));
        }
    }
}

pub fn back_off(failures: u32) -> Duration {
    FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(failures)).min(LONGEST_PAUSE)
}

pub fn is_event_stream(response: &Response) -> bool {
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
    while let Some(chunk) = response.chunk().await.map_err(|_| no_reply())? {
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
