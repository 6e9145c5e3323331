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
use super::host::Sink;
use super::incoming::{Answer, Incoming, is_event_stream, no_reply};
use super::link::{Link, Login};
use super::message::{
    INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, Message, Object, RESOURCE_NOT_FOUND, own_id,
};
use super::tasks::{Task, Waiters};
use crate::errors::unavailable;

pub const INITIALIZE: &str = "initialize";
pub const INITIALIZED: &str = "notifications/initialized";
const MAX_FAILED_RESUMES: u32 = 4;

pub struct Session {
    link: Rc<Link>,
    /// For what the server sends outside any call.
    sink: Sink,
    /// The session's id and version. A new session is a new allocation.
    headers: RefCell<Rc<HeaderMap>>,
    opening: RefCell<Option<Message>>,
    /// The requests whose effect lasts for a session: the log level, and each subscription.
    lasting: RefCell<BTreeMap<String, Message>>,
    reopening: Mutex<()>,
    listener: RefCell<Option<Task>>,
    /// Some servers reply on the GET stream.
    calls: Waiters,
}

impl Session {
    pub fn new(link: Rc<Link>, sink: Sink) -> Rc<Self> {
        Rc::new(Self {
            link,
            sink,
            headers: RefCell::default(),
            opening: RefCell::default(),
            lasting: RefCell::default(),
            reopening: Mutex::default(),
            listener: RefCell::default(),
            calls: Waiters::default(),
        })
    }

    fn headers(&self) -> Rc<HeaderMap> {
        self.headers.borrow().clone()
    }

    pub async fn open(&self, initialize: &Message) -> Result<Answer> {
        let response = self.link.post(HeaderMap::new(), initialize).await?;
        // The host may have to answer a ping before the handshake ends.
        self.headers.replace(Rc::new(session_of(&response)));
        let (answer, headers) = self.handshake(initialize, response).await?;
        self.headers.replace(Rc::new(headers));
        self.opening.replace(Some(initialize.clone()));
        Ok(answer)
    }

    async fn handshake(
        &self,
        request: &Message,
        response: Response,
    ) -> Result<(Answer, HeaderMap)> {
        let mut headers = session_of(&response);
        let answer = self.answer(&headers, request, response, &self.sink).await?;
        let version = answer.reply.body().get::<String>("protocolVersion");
        headers.extend(version.and_then(|version| Some((PROTOCOL_VERSION, version.parse().ok()?))));
        Ok((answer, headers))
    }

    /// Repeats the handshake, unless another call has replaced `lost` already.
    async fn reopen(self: &Rc<Self>, lost: &Rc<HeaderMap>) -> Result<()> {
        let _turn = self.reopening.lock().await;
        let opening = self.opening.borrow().clone();
        let Some(opening) = opening.filter(|_| Rc::ptr_eq(lost, &self.headers())) else {
            return Ok(());
        };
        let opening = opening.with_id(Some(&own_id()));
        let response = self.link.post(HeaderMap::new(), &opening).await?;
        let (answer, headers) = self.handshake(&opening, response).await?;
        if answer.reply.is_error {
            return Err(unavailable("the server ended the session and refuses a new one")
                .remedy("try again later"));
        }
        self.link
            .tell(headers.clone(), &Message::call(None, INITIALIZED, &Object::default()))
            .await?;
        let lasting: Vec<_> = self.lasting.borrow().values().cloned().collect();
        for request in lasting {
            self.exchange(&headers, &request.with_id(Some(&own_id())), &self.sink).await?;
        }
        self.headers.replace(Rc::new(headers));
        self.start_listening();
        Ok(())
    }

    /// What the server sends before its reply goes to `sink`.
    pub async fn call(self: &Rc<Self>, request: &Message, sink: &Sink) -> Result<Message> {
        let headers = self.headers();
        let mut answer = self.exchange(&headers, request, sink).await?;
        if headers.contains_key(SESSION_ID) && says_session_is_lost(&answer) {
            self.reopen(&headers).await?;
            answer = self.exchange(&self.headers(), request, sink).await?;
        }
        if !answer.reply.is_error {
            self.remember(request);
        }
        Ok(answer.reply)
    }

    fn remember(&self, request: &Message) {
        let uri = || request.body().get::<String>("uri").unwrap_or_default();
        let mut lasting = self.lasting.borrow_mut();
        match request.method() {
            "logging/setLevel" => lasting.insert(String::new(), request.clone()),
            "resources/subscribe" => lasting.insert(uri(), request.clone()),
            "resources/unsubscribe" => lasting.remove(&uri()),
            _ => None,
        };
    }

    async fn exchange(
        &self,
        headers: &HeaderMap,
        request: &Message,
        sink: &Sink,
    ) -> Result<Answer> {
        let mut elsewhere = self.calls.add(request.key());
        let here = async {
            let response = self.link.post(headers.clone(), request).await?;
            self.answer(headers, request, response, sink).await
        };
        tokio::select! {
            biased;
            reply = elsewhere.arrival() => Ok(Answer { reply, status: StatusCode::OK }),
            answer = here => answer,
        }
    }

    async fn answer(
        &self,
        headers: &HeaderMap,
        request: &Message,
        response: Response,
        sink: &Sink,
    ) -> Result<Answer> {
        let status = response.status();
        if !status.is_success() {
            return Ok(Answer::refusal(request, response).await);
        }
        let mut stream = Incoming::new(Some(response));
        let (mut seen, mut failures) = (None, 0);
        loop {
            if let Some(reply) = stream.reply_to(request, sink).await? {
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
                Ok(response) if is_final(&response) => return Err(no_reply()),
                _ => {}
            }
        }
    }

    /// Sends a notification or a reply. If the session is lost, so is what it was about.
    pub async fn tell(self: &Rc<Self>, message: &Message) -> Result<()> {
        let sent = self.link.tell(HeaderMap::clone(&self.headers()), message).await;
        if message.method() == INITIALIZED {
            self.start_listening();
        }
        sent
    }

    async fn get(&self, headers: &HeaderMap, stream: &Incoming) -> Result<Response> {
        let mut headers = headers.clone();
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        if let Some(id) = stream.last_event_id() {
            headers.insert("last-event-id", id);
        }
        self.link.send(Method::GET, &headers, None, Login::Never).await
    }

    fn start_listening(self: &Rc<Self>) {
        self.listener.replace(Some(Task::spawn(self.clone().listen())));
    }

    /// Keeps the GET stream open for as long as the server offers one in this session.
    async fn listen(self: Rc<Self>) {
        let (headers, mut stream, mut failures) = (self.headers(), Incoming::new(None), 0);
        loop {
            match self.get(&headers, &stream).await {
                Ok(response) if is_open(&response) => {
                    stream.resume(response);
                    self.relay(&mut stream).await;
                    failures = 0;
                }
                // It may be only the place in the stream that the server has forgotten.
                Ok(response) if is_final(&response) && stream.last_event_id().is_some() => {
                    stream = Incoming::new(None);
                }
                Ok(response) if is_final(&response) => return,
                Err(error) if error.code == ErrorCode::LoginRequired => {
                    self.link.credentials.changed.notified().await;
                    continue;
                }
                _ => failures += 1,
            }
            sleep(stream.pause(failures)).await;
        }
    }

    async fn relay(&self, stream: &mut Incoming) {
        while let Some(next) = stream.next().await.transpose() {
            match next {
                Ok(reply) if reply.is_reply() => drop(self.calls.deliver(&reply.key(), reply)),
                Ok(message) => drop(self.sink.send(message).await),
                Err(error) => (self.link.say)(&error.message),
            }
        }
    }

    pub async fn close(&self) {
        self.listener.take();
        self.lasting.take();
        let headers = self.headers.take();
        if headers.contains_key(SESSION_ID) {
            // A server that is not told ends the session by itself.
            let _ = self.link.send(Method::DELETE, &headers, None, Login::Never).await;
        }
    }
}

fn session_of(response: &Response) -> HeaderMap {
    response.headers().get(SESSION_ID).map(|id| (SESSION_ID, id.clone())).into_iter().collect()
}

fn is_open(response: &Response) -> bool {
    response.status().is_success() && is_event_stream(response)
}

/// 409 means that the server has yet to notice that the last connection broke.
fn is_final(response: &Response) -> bool {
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
