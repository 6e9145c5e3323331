//! A server of revisions 2025-03-26 to 2025-11-25: the handshake, the session, and
//! streams that resume.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use bearerd_proto::{ErrorCode, Result};
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::headers::{PROTOCOL_VERSION, SESSION_ID};
use crate::bridge::host::Outbox;
use crate::bridge::mcp::INITIALIZED;
use crate::bridge::message::{
    INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, Message, Object, RESOURCE_NOT_FOUND, own_id,
};
use crate::bridge::tasks::{Task, Waiters};
use crate::bridge::tokens::Initiator;
use crate::bridge::transport::client::HttpClient;
use crate::bridge::transport::response::{Answer, MessageStream, is_event_stream, no_reply};
use crate::errors::unavailable;

const MAX_FAILED_RESUMES: u32 = 4;

/// A session with the server, which is opened again if the server loses it.
pub struct Session {
    http: Rc<HttpClient>,
    /// For what the server sends outside any call.
    outbox: Outbox,
    /// The session's id and version. A new session is a new allocation, which tells it from a
    /// lost one even if the server gives the same id.
    headers: RefCell<Rc<HeaderMap>>,
    /// The request that opened it.
    initialize: RefCell<Option<Message>>,
    /// The requests whose effect lasts for a session: the log level, and each subscription.
    to_replay: RefCell<BTreeMap<String, Message>>,
    reopening: Mutex<()>,
    listener: RefCell<Option<Task>>,
    /// The open requests, since some servers reply on the GET stream.
    calls: Waiters,
}

impl Session {
    pub fn new(http: Rc<HttpClient>, outbox: Outbox) -> Rc<Self> {
        Rc::new(Self {
            http,
            outbox,
            headers: RefCell::default(),
            initialize: RefCell::default(),
            to_replay: RefCell::default(),
            reopening: Mutex::default(),
            listener: RefCell::default(),
            calls: Waiters::default(),
        })
    }

    fn headers(&self) -> Rc<HeaderMap> {
        self.headers.borrow().clone()
    }

    pub async fn open(&self, initialize: &Message) -> Result<Answer> {
        let response = self.http.post(HeaderMap::new(), initialize).await?;
        // The host may have to answer a ping before the handshake ends.
        self.headers.replace(Rc::new(session_of(&response)));
        let (answer, headers) = self.handshake(initialize, response).await?;
        self.headers.replace(Rc::new(headers));
        self.initialize.replace(Some(initialize.clone()));
        Ok(answer)
    }

    async fn handshake(
        &self,
        request: &Message,
        response: Response,
    ) -> Result<(Answer, HeaderMap)> {
        let mut headers = session_of(&response);
        let answer = self.answer(&headers, request, response, &self.outbox).await?;
        let version = answer.reply.body().get::<String>("protocolVersion");
        headers.extend(version.and_then(|version| Some((PROTOCOL_VERSION, version.parse().ok()?))));
        Ok((answer, headers))
    }

    /// Repeats the handshake, unless another call has replaced `lost` already.
    async fn reopen(self: &Rc<Self>, lost: &Rc<HeaderMap>) -> Result<()> {
        let _alone = self.reopening.lock().await;
        let opening = self.initialize.borrow().clone();
        let Some(opening) = opening.filter(|_| Rc::ptr_eq(lost, &self.headers())) else {
            return Ok(());
        };
        let opening = opening.with_id(Some(&own_id()));
        let response = self.http.post(HeaderMap::new(), &opening).await?;
        let (answer, headers) = self.handshake(&opening, response).await?;
        if answer.reply.is_error {
            return Err(unavailable("the server ended the session and refuses a new one")
                .remedy("try again later"));
        }
        self.http
            .send_one_way(headers.clone(), &Message::notification(INITIALIZED, &Object::default()))
            .await?;
        let to_replay: Vec<_> = self.to_replay.borrow().values().cloned().collect();
        for request in to_replay {
            self.exchange(&headers, &request.with_id(Some(&own_id())), &self.outbox).await?;
        }
        self.headers.replace(Rc::new(headers));
        self.start_listening();
        Ok(())
    }

    /// What the server sends before its reply goes to `outbox`.
    pub async fn call(self: &Rc<Self>, request: &Message, outbox: &Outbox) -> Result<Message> {
        let headers = self.headers();
        let mut answer = self.exchange(&headers, request, outbox).await?;
        if headers.contains_key(SESSION_ID) && says_session_is_lost(&answer) {
            self.reopen(&headers).await?;
            answer = self.exchange(&self.headers(), request, outbox).await?;
        }
        if !answer.reply.is_error {
            self.remember(request);
        }
        Ok(answer.reply)
    }

    /// Notes a request that a new session would need again.
    fn remember(&self, request: &Message) {
        let uri = || request.body().get::<String>("uri").unwrap_or_default();
        let mut to_replay = self.to_replay.borrow_mut();
        match request.method() {
            "logging/setLevel" => to_replay.insert(String::new(), request.clone()),
            "resources/subscribe" => to_replay.insert(uri(), request.clone()),
            "resources/unsubscribe" => to_replay.remove(&uri()),
            _ => None,
        };
    }

    async fn exchange(
        &self,
        headers: &HeaderMap,
        request: &Message,
        outbox: &Outbox,
    ) -> Result<Answer> {
        let mut on_get_stream = self.calls.add(request.key());
        let on_post = async {
            let response = self.http.post(headers.clone(), request).await?;
            self.answer(headers, request, response, outbox).await
        };
        tokio::select! {
            biased;
            reply = on_get_stream.arrival() => Ok(Answer { reply, status: StatusCode::OK }),
            answer = on_post => answer,
        }
    }

    /// Reads the reply from `response`, and resumes its stream if that breaks first.
    async fn answer(
        &self,
        headers: &HeaderMap,
        request: &Message,
        response: Response,
        outbox: &Outbox,
    ) -> Result<Answer> {
        let status = response.status();
        if !status.is_success() {
            return Ok(Answer::refusal(request, response).await);
        }
        let mut stream = MessageStream::new(Some(response));
        let (mut seen, mut failures) = (None, 0);
        loop {
            if let Some(reply) = stream.reply_to(request, outbox).await? {
                return Ok(Answer { reply, status });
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
            match self.get(headers, &stream).await {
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

    /// Sends a notification or a reply. If the session is lost, so is what it was about.
    pub async fn send_one_way(self: &Rc<Self>, message: &Message) -> Result<()> {
        let sent = self.http.send_one_way(HeaderMap::clone(&self.headers()), message).await;
        if message.method() == INITIALIZED {
            self.start_listening();
        }
        sent
    }

    async fn get(&self, headers: &HeaderMap, stream: &MessageStream) -> Result<Response> {
        let mut headers = headers.clone();
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        if let Some(id) = stream.last_event_id() {
            headers.insert("last-event-id", id);
        }
        self.http.send(Method::GET, &headers, None, Initiator::Bridge).await
    }

    fn start_listening(self: &Rc<Self>) {
        self.listener.replace(Some(Task::spawn(self.clone().listen())));
    }

    /// Keeps the GET stream open for as long as the server offers one in this session.
    async fn listen(self: Rc<Self>) {
        let (headers, mut stream, mut failures) = (self.headers(), MessageStream::new(None), 0);
        loop {
            match self.get(&headers, &stream).await {
                Ok(response) if is_open(&response) => {
                    stream.resume(response);
                    self.relay(&mut stream).await;
                    failures = 0;
                }
                // It may be only the place in the stream that the server has forgotten.
                Ok(response)
                    if is_lasting_refusal(&response) && stream.last_event_id().is_some() =>
                {
                    stream = MessageStream::new(None);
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

    async fn relay(&self, stream: &mut MessageStream) {
        while let Some(next) = stream.next().await.transpose() {
            match next {
                Ok(reply) if reply.is_reply() => drop(self.calls.deliver(&reply.key(), reply)),
                Ok(message) => drop(self.outbox.send(message).await),
                Err(error) => (self.http.say)(&error.message),
            }
        }
    }

    pub async fn close(&self) {
        self.listener.take();
        self.to_replay.take();
        let headers = self.headers.take();
        if headers.contains_key(SESSION_ID) {
            // A server that is not told ends the session by itself.
            let _ = self.http.send(Method::DELETE, &headers, None, Initiator::Bridge).await;
        }
    }
}

fn session_of(response: &Response) -> HeaderMap {
    response.headers().get(SESSION_ID).map(|id| (SESSION_ID, id.clone())).into_iter().collect()
}

fn is_open(response: &Response) -> bool {
    response.status().is_success() && is_event_stream(response)
}

/// Whether asking again would not help. 409 means that the server has yet to notice that the last
/// connection broke.
fn is_lasting_refusal(response: &Response) -> bool {
    !matches!(response.status().as_u16(), 408 | 409 | 429 | 500 | 502..)
}

/// The specification says 404. Servers modelled on the TypeScript SDK's examples say 400.
fn says_session_is_lost(answer: &Answer) -> bool {
    // A method gave these, so the call has run, whatever status they come with.
    if let Some(METHOD_NOT_FOUND | INVALID_PARAMS | INTERNAL_ERROR | RESOURCE_NOT_FOUND) =
        answer.reply.error_code()
    {
        return false;
    }
    let message = || answer.reply.body().get::<String>("message").unwrap_or_default();
    match answer.status {
        StatusCode::NOT_FOUND => true,
        StatusCode::BAD_REQUEST => message().to_lowercase().contains("session id"),
        _ => false,
    }
}
