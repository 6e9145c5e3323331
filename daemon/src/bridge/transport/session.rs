//! A session with a server of a revision up to 2025-11-25, over either transport: the handshake,
//! and its repetition when the session is lost.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use bearerd_proto::{ErrorCode, Result};
use reqwest::StatusCode;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::client::HttpClient;
use super::response::{Answer, back_off};
use super::sse::SseLink;
use super::streamable::stateful::StreamableLink;
use crate::bridge::mcp::INITIALIZED;
use crate::bridge::message::{
    INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, Message, Object, RESOURCE_NOT_FOUND, own_id,
};
use crate::bridge::outbox::Outbox;
use crate::bridge::tasks::{Task, Waiters};
use crate::bridge::tokens::Initiator;
use crate::errors::unavailable;
use crate::http;

/// What carries the messages of one session.
enum Link {
    Streamable(StreamableLink),
    Sse(SseLink),
}

impl Link {
    /// Only a session over HTTP+SSE is opened in the background, so only it heeds `initiator`.
    async fn exchange(
        &self,
        request: &Message,
        outbox: &Outbox,
        initiator: Initiator,
    ) -> Result<Answer> {
        match self {
            Self::Streamable(link) => link.exchange(request, outbox).await,
            Self::Sse(link) => link.exchange(request, outbox, initiator).await,
        }
    }

    async fn send_one_way(&self, message: &Message) -> Result<()> {
        match self {
            Self::Streamable(link) => link.send_one_way(message).await,
            Self::Sse(link) => link.send_one_way(message).await,
        }
    }

    /// Whether its requests name a session, which the server can then lose.
    fn names_session(&self) -> bool {
        !matches!(self, Self::Streamable(link) if !link.has_id())
    }
}

/// A session with the server, which is opened again if the server loses it.
pub struct Session {
    http: Rc<HttpClient>,
    /// For what the server sends outside any call.
    pub outbox: Outbox,
    /// A new session is a new allocation, which tells it from a lost one even if the server gives
    /// the same id.
    link: RefCell<Rc<Link>>,
    /// The request that opened it.
    initialize: RefCell<Option<Message>>,
    /// The requests whose effect lasts for a session: the log level, and each subscription.
    to_replay: RefCell<BTreeMap<String, Message>>,
    reopening: Mutex<()>,
    /// How often it was reopened in the background since the last call.
    idle_reopenings: Cell<u32>,
    listener: RefCell<Option<Task>>,
    /// The open requests over Streamable HTTP.
    calls: Rc<Waiters>,
}

impl Session {
    pub fn new(http: Rc<HttpClient>, outbox: Outbox) -> Rc<Self> {
        let calls = Rc::<Waiters>::default();
        let link = Link::Streamable(StreamableLink::new(http.clone(), calls.clone()));
        Rc::new(Self {
            http,
            outbox,
            link: RefCell::new(Rc::new(link)),
            initialize: RefCell::default(),
            to_replay: RefCell::default(),
            reopening: Mutex::default(),
            idle_reopenings: Cell::default(),
            listener: RefCell::default(),
            calls,
        })
    }

    fn link(&self) -> Rc<Link> {
        self.link.borrow().clone()
    }

    /// Whether all calls share one stream, on which a log names no call.
    pub fn has_one_stream(&self) -> bool {
        matches!(*self.link(), Link::Sse(_))
    }

    fn streamable_link(&self) -> Link {
        Link::Streamable(StreamableLink::new(self.http.clone(), self.calls.clone()))
    }

    async fn sse_link(&self, initiator: Initiator) -> Result<Option<Link>> {
        let link = SseLink::connect(self.http.clone(), self.outbox.clone(), initiator).await?;
        Ok(link.map(Link::Sse))
    }

    /// Opens it over Streamable HTTP.
    pub async fn open(&self, initialize: &Message) -> Result<Answer> {
        self.open_over(self.streamable_link(), initialize).await
    }

    /// Opens it over HTTP+SSE, if that explains why [`Self::open`] was `refused`. Otherwise that
    /// answer stands.
    pub async fn fall_back(&self, initialize: &Message, refused: Answer) -> Result<Answer> {
        if http::may_be_sse(refused.status)
            && let Some(link) = self.sse_link(Initiator::Host).await?
        {
            return self.open_over(link, initialize).await;
        }
        Ok(refused)
    }

    async fn open_over(&self, link: Link, initialize: &Message) -> Result<Answer> {
        // The host may have to answer a ping before the handshake ends.
        self.link.replace(Rc::new(link));
        let answer = self.link().exchange(initialize, &self.outbox, Initiator::Host).await?;
        self.initialize.replace(Some(initialize.clone()));
        Ok(answer)
    }

    /// Repeats the handshake, unless another call has replaced `lost` already.
    async fn reopen(self: &Rc<Self>, lost: &Rc<Link>, initiator: Initiator) -> Result<()> {
        let _alone = self.reopening.lock().await;
        let opening = self.initialize.borrow().clone();
        let Some(opening) = opening.filter(|_| Rc::ptr_eq(lost, &self.link())) else {
            return Ok(());
        };
        let refused = || {
            unavailable("the server ended the session and refuses a new one")
                .remedy("try again later")
        };
        let link = match **lost {
            Link::Streamable(_) => self.streamable_link(),
            Link::Sse(_) => self.sse_link(initiator).await?.ok_or_else(refused)?,
        };
        let repeat = async |request: &Message| {
            link.exchange(&request.with_id(Some(&own_id())), &self.outbox, initiator).await
        };
        if repeat(&opening).await?.reply.is_error {
            return Err(refused());
        }
        link.send_one_way(&Message::notification(INITIALIZED, &Object::default())).await?;
        let to_replay: Vec<_> = self.to_replay.borrow().values().cloned().collect();
        for request in to_replay {
            repeat(&request).await?;
        }
        self.link.replace(Rc::new(link));
        self.start_listening();
        Ok(())
    }

    /// What the server sends before its reply goes to `outbox`.
    pub async fn call(self: &Rc<Self>, request: &Message, outbox: &Outbox) -> Result<Message> {
        self.idle_reopenings.set(0);
        let mut link = self.link();
        if matches!(&*link, Link::Sse(link) if link.has_ended()) {
            Box::pin(self.reopen(&link, Initiator::Host)).await?;
            link = self.link();
        }
        let mut answer = link.exchange(request, outbox, Initiator::Host).await?;
        if link.names_session() && says_session_is_lost(&answer) {
            Box::pin(self.reopen(&link, Initiator::Host)).await?;
            answer = self.link().exchange(request, outbox, Initiator::Host).await?;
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

    /// Sends a notification or a reply. If the session is lost, so is what it was about.
    pub async fn send_one_way(self: &Rc<Self>, message: &Message) -> Result<()> {
        let sent = self.link().send_one_way(message).await;
        if message.method() == INITIALIZED {
            self.start_listening();
        }
        sent
    }

    fn start_listening(self: &Rc<Self>) {
        self.listener.replace(Some(Task::spawn(self.clone().listen())));
    }

    /// Keeps a stream open for what the server sends unasked. Over HTTP+SSE that takes a new session.
    async fn listen(self: Rc<Self>) {
        let link = self.link();
        match &*link {
            Link::Streamable(link) => return link.listen(&self.outbox).await,
            Link::Sse(link) => drop(link.ended().await),
        }
        loop {
            let earlier = self.idle_reopenings.get();
            self.idle_reopenings.set(earlier.saturating_add(1));
            sleep(back_off(earlier)).await;
            match self.reopen(&link, Initiator::Bridge).await {
                Ok(()) => return,
                Err(error) if error.code == ErrorCode::LoginRequired => {
                    self.http.tokens.changed.notified().await;
                }
                Err(_) => {}
            }
        }
    }

    pub async fn close(&self) {
        self.listener.take();
        self.to_replay.take();
        // A session over HTTP+SSE ends when its stream is dropped.
        let link = self.link.replace(Rc::new(self.streamable_link()));
        if let Link::Streamable(link) = &*link {
            link.close().await;
        }
    }
}

/// The specification says 404, many servers say 400, and each has its own words.
fn says_session_is_lost(answer: &Answer) -> bool {
    if ![StatusCode::BAD_REQUEST, StatusCode::NOT_FOUND].contains(&answer.status) {
        return false;
    }
    if !answer.is_own_reply {
        return true;
    }
    // Some servers put the request's id on this refusal too.
    let message = answer.reply.body().get::<String>("message").unwrap_or_default();
    match answer.reply.error_code() {
        // A method gave these, so the call has run.
        Some(METHOD_NOT_FOUND | INVALID_PARAMS | INTERNAL_ERROR | RESOURCE_NOT_FOUND) => false,
        _ => {
            answer.status == StatusCode::NOT_FOUND || message.to_lowercase().contains("session id")
        }
    }
}
