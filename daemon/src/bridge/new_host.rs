//! Translation for a host of revision 2026-07-28, and a server that needs `initialize`.
//!
//! When the server asks something in the middle of a call, the host gets `input_required`, and the
//! call stays open here. The host's repeat of it carries the answer, and is not sent to the server.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::Result;
use serde_json::json;
use tokio::sync::OnceCell;
use tokio::sync::mpsc::{Receiver, WeakSender};
use tokio::task::spawn_local;

use super::host::{self, Host};
use super::incoming::no_reply;
use super::link::Link;
use super::message::{
    CANCELLED, INVALID_PARAMS, METHOD_NOT_FOUND, Message, Object, RESOURCE_NOT_FOUND, Raw, key,
    own_id, raw,
};
use super::old_host::OLD_REVISIONS;
use super::session::{INITIALIZE, INITIALIZED, Session};
use super::stateless::{
    CAPABILITIES, CLIENT_INFO, DISCOVER, INPUT_METHODS, LISTEN, LOG_LEVEL, REVISION, SERVER_INFO,
    VERSION,
};
use super::subscriptions::Subscriptions;
use super::tasks::Task;
use super::visits::{self, VISIT_REQUIRED};

/// How long a call waits for the host to come back with an answer.
const INPUT_PATIENCE: Duration = Duration::from_secs(3600);
const MAY_NEED_INPUT: [&str; 3] = ["tools/call", "prompts/get", "resources/read"];
const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

pub struct NewHost {
    host: Rc<Host>,
    pub session: Rc<Session>,
    /// The result of `initialize`.
    server: Object,
    subscriptions: Subscriptions,
    /// The calls that can carry a question which the server asks outside any call.
    carriers: RefCell<Vec<WeakSender<Message>>>,
    /// By `requestState`.
    parked: RefCell<HashMap<String, Parked>>,
    logs_everything: OnceCell<()>,
}

/// A call to the server. Dropping one that has no reply yet cancels it.
struct Call {
    session: Rc<Session>,
    unanswered: Option<Raw>,
    messages: Receiver<Message>,
    _task: Task,
}

struct Parked {
    call: Call,
    question: Message,
    _expiry: Task,
}

impl Drop for Call {
    fn drop(&mut self) {
        if let Some(id) = self.unanswered.take() {
            let session = self.session.clone();
            spawn_local(async move { session.tell(&Message::cancellation(&id)).await });
        }
    }
}

impl NewHost {
    /// `None` if the server refuses `initialize` too. `meta` is that of the host's first request.
    pub async fn open(host: Rc<Host>, link: Rc<Link>, meta: &Object) -> Result<Option<Rc<Self>>> {
        let ours = || raw(&json!({ "name": "bearerd", "version": env!("CARGO_PKG_VERSION") }));
        let mut params = Object::default();
        params.set("protocolVersion", OLD_REVISIONS[0]);
        params.set("capabilities", &meta.child(CAPABILITIES));
        params.set("clientInfo", &meta.get(CLIENT_INFO).unwrap_or_else(ours));
        let (sink, outside_calls) = host::channel();
        let session = Session::new(link, sink);
        let reply = session.open(&Message::call(Some(&own_id()), INITIALIZE, &params)).await?.reply;
        if reply.is_error {
            return Ok(None);
        }
        session.tell(&Message::call(None, INITIALIZED, &Object::default())).await?;
        let server = reply.body();
        let this = Rc::new(Self {
            subscriptions: Subscriptions::new(server.get("capabilities").unwrap_or_default()),
            host,
            session,
            server,
            carriers: RefCell::default(),
            parked: RefCell::default(),
            logs_everything: OnceCell::new(),
        });
        spawn_local(this.clone().relay(outside_calls));
        Ok(Some(this))
    }

    async fn relay(self: Rc<Self>, mut messages: Receiver<Message>) {
        while let Some(message) = messages.recv().await {
            let carrier = self.carriers.borrow().iter().rev().find_map(WeakSender::upgrade);
            match carrier {
                Some(call) if message.is_request() => drop(call.send(message).await),
                _ => self.handle(message).await,
            }
        }
    }

    /// For what concerns no call.
    async fn handle(&self, message: Message) {
        if !message.is_request() {
            return self.subscriptions.publish(&message, &self.host).await;
        }
        let reply = match message.method() {
            "ping" => message.reply(&Object::default()),
            _ => message.refuse(METHOD_NOT_FOUND, "this client takes requests only during a call"),
        };
        // A server that cannot be told gives up by itself.
        let _ = self.session.tell(&reply).await;
    }

    pub async fn call(self: &Rc<Self>, request: &Message) -> Result<Message> {
        let mut params = request.body();
        let meta = params.child("_meta");
        if params.get::<String>("requestState").as_deref() == Some(visits::STATE) {
            visits::take_answers(&mut params)?;
        }
        let call = match (request.method(), params.get::<String>("requestState")) {
            (DISCOVER, _) => return Ok(self.complete(request, request.reply(&self.discovery()))),
            (LISTEN, _) => {
                return self.subscriptions.serve(request, &self.session, &self.host).await;
            }
            (_, Some(state)) => {
                let Some(parked) = self.parked.borrow_mut().remove(&state) else {
                    let why = "that `requestState` is used or has expired; make the call anew";
                    return Ok(request.refuse(INVALID_PARAMS, why));
                };
                let Some(answer) = params.child("inputResponses").take("input") else {
                    return Ok(self.park(request, parked.call, parked.question));
                };
                self.session.tell(&parked.question.reply(&answer)).await?;
                parked.call
            }
            (_, None) => {
                self.enable_logs(&meta).await?;
                params.edit("_meta", |meta| {
                    let ours = [VERSION, CLIENT_INFO, CAPABILITIES, LOG_LEVEL];
                    meta.0.retain(|name, _| !ours.contains(&name.as_str()));
                });
                self.begin(request.with_body(&params))
            }
        };
        self.follow(request, &meta, call).await
    }

    /// The server's level is for the session and the host's for a request, so the bridge filters.
    async fn enable_logs(&self, meta: &Object) -> Result<()> {
        let enable = async || {
            let params = json!({ "level": LOG_LEVELS[0] });
            let request = Message::call(Some(&own_id()), "logging/setLevel", &params);
            self.session.call(&request, &self.host.sink).await.map(drop)
        };
        if meta.has(LOG_LEVEL) && self.server.child("capabilities").has("logging") {
            self.logs_everything.get_or_try_init(enable).await?;
        }
        Ok(())
    }

    /// The call gets an id of our own, since it can outlast the host's request.
    fn begin(&self, request: Message) -> Call {
        let request = request.with_id(Some(&own_id()));
        let (sink, messages) = host::channel();
        let mut carriers = self.carriers.borrow_mut();
        carriers.retain(|carrier| carrier.strong_count() > 0);
        carriers.extend(MAY_NEED_INPUT.contains(&request.method()).then(|| sink.downgrade()));
        let (session, unanswered) = (self.session.clone(), request.id.clone());
        let task = Task::spawn(async move {
            let reply = session.call(&request, &sink).await;
            let _ = sink.send(reply.unwrap_or_else(|error| request.fail(&error))).await;
        });
        Call { session: self.session.clone(), unanswered, messages, _task: task }
    }

    async fn follow(
        self: &Rc<Self>,
        request: &Message,
        meta: &Object,
        mut call: Call,
    ) -> Result<Message> {
        let rank = |level: Option<String>| {
            LOG_LEVELS.iter().position(|name| Some(*name) == level.as_deref())
        };
        loop {
            let message = call.messages.recv().await.ok_or_else(no_reply)?;
            match message.method() {
                "" => {
                    call.unanswered = None;
                    return Ok(self.complete(request, message.with_id(request.id.as_deref())));
                }
                method
                    if INPUT_METHODS.contains(&method)
                        && MAY_NEED_INPUT.contains(&request.method()) =>
                {
                    return Ok(self.park(request, call, message));
                }
                "notifications/progress" => {
                    if let Some(token) = meta.0.get("progressToken") {
                        let mut params = message.body();
                        params.set("progressToken", token);
                        self.host.send(message.with_body(&params)).await;
                    }
                }
                "notifications/message" => {
                    let least = rank(meta.get(LOG_LEVEL));
                    if least.is_some() && rank(message.body().get("level")) >= least {
                        self.host.send(message).await;
                    }
                }
                CANCELLED => {}
                method if message.is_request() || Subscriptions::covers(method) => {
                    self.handle(message).await
                }
                _ => self.host.send(message).await,
            }
        }
    }

    fn park(self: &Rc<Self>, request: &Message, call: Call, question: Message) -> Message {
        let state = key(&own_id()).replace('"', "");
        let mut result = Object::default();
        result.set("resultType", "input_required");
        result.set("requestState", &state);
        result.edit("inputRequests", |requests| {
            requests.edit("input", |input| {
                input.set("method", question.method());
                input.set("params", &question.body());
            });
        });
        let (this, expired) = (self.clone(), state.clone());
        let expiry = Task::spawn(async move {
            tokio::time::sleep(INPUT_PATIENCE).await;
            this.parked.borrow_mut().remove(&expired);
        });
        self.parked.borrow_mut().insert(state, Parked { call, question, _expiry: expiry });
        request.reply(&result)
    }

    fn discovery(&self) -> Object {
        let mut capabilities = self.server.child("capabilities");
        capabilities.take("tasks");
        let mut result = Object::default();
        result.set("supportedVersions", &[REVISION]);
        result.set("capabilities", &capabilities);
        result.0.extend(self.server.get("instructions").map(|text| ("instructions".into(), text)));
        result
    }

    /// Adds what the later revision requires of a reply.
    fn complete(&self, request: &Message, reply: Message) -> Message {
        let (mut body, method) = (reply.body(), request.method());
        if reply.is_error {
            return match reply.error_code() {
                Some(VISIT_REQUIRED) => {
                    visits::ask(request, &reply, MAY_NEED_INPUT.contains(&method))
                }
                Some(RESOURCE_NOT_FOUND) => {
                    body.set("code", &INVALID_PARAMS);
                    reply.with_body(&body)
                }
                _ => reply,
            };
        }
        body.set("resultType", "complete");
        if method.ends_with("/list") || ["resources/read", DISCOVER].contains(&method) {
            body.set("ttlMs", &0);
            body.set("cacheScope", "private");
        }
        if let Some(info) = self.server.get::<Raw>("serverInfo") {
            body.edit("_meta", |meta| meta.set(SERVER_INFO, &info));
        }
        reply.with_body(&body)
    }
}
