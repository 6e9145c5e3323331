//! Translation for a host of revision 2026-07-28, and a server that needs `initialize`.
//!
//! When the server asks something in the middle of a call, the host gets `input_required`, and the
//! call stays open here. The host's repeat of it carries the answer, and is not sent to the server.

use std::rc::Rc;
use std::sync::Arc;

use bearerd_proto::Result;
use serde_json::json;
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::spawn_local;

use super::awaiting_input::AwaitingInput;
use super::call::Call;
use super::subscriptions::Subscriptions;
use super::url_elicitation::{self, URL_ELICITATION_REQUIRED};
use crate::bridge::host::{Host, Say};
use crate::bridge::mcp::{
    CAPABILITIES, CLIENT_INFO, DISCOVER, INITIALIZE, INITIALIZED, INPUT_METHODS, LISTEN, LOG_LEVEL,
    OLD_REVISIONS, REVISION, SERVER_INFO, VERSION, input_required,
};
use crate::bridge::message::{
    CANCELLED, INVALID_PARAMS, METHOD_NOT_FOUND, Message, Object, RESOURCE_NOT_FOUND, Raw, key,
    own_id, raw,
};
use crate::bridge::outbox::{self, Receiver, Sender};
use crate::bridge::transport::{HttpClient, Session, may_have_run, no_reply};
use crate::bridge::weak_list::WeakList;

/// Past this many of our own replies on their way to the server, its next request waits.
const MAX_OWN_REPLIES: usize = 32;
const MAY_NEED_INPUT: [&str; 3] = ["tools/call", "prompts/get", "resources/read"];
const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/// Plays a new server to the host, over a session with an old one.
pub struct NewHostAdapter {
    host: Rc<Host>,
    pub session: Rc<Session>,
    say: Say,
    /// The result of `initialize`.
    server: Object,
    subscriptions: Subscriptions,
    /// The calls that can carry a question which the server asks outside any call.
    input_calls: WeakList<Sender>,
    awaiting_input: Rc<AwaitingInput>,
    logs_everything: OnceCell<()>,
    /// Those that the host's open requests ask for.
    log_levels: WeakList<usize>,
    /// A permit for each reply that the bridge itself is posting to the server.
    own_replies: Arc<Semaphore>,
}

impl NewHostAdapter {
    /// `None` if the server refuses `initialize` too. `meta` is that of the host's first request.
    pub async fn open(
        host: Rc<Host>,
        http: Rc<HttpClient>,
        meta: &Object,
    ) -> Result<Option<Rc<Self>>> {
        let ours = || raw(&json!({ "name": "bearerd", "version": env!("CARGO_PKG_VERSION") }));
        let mut params = Object::default();
        params.set("protocolVersion", OLD_REVISIONS[0]);
        params.set("capabilities", &meta.child(CAPABILITIES));
        params.set("clientInfo", &meta.get(CLIENT_INFO).unwrap_or_else(ours));
        let (outbox, outside_calls) = outbox::channel();
        let (say, session) = (http.say, Session::new(http, outbox));
        let initialize = Message::request(INITIALIZE, &params);
        let answer = session.open(&initialize).await?;
        let reply = session.fall_back(&initialize, answer).await?.reply;
        if reply.is_error {
            return Ok(None);
        }
        session.send_one_way(&Message::notification(INITIALIZED, &Object::default())).await?;
        let server = reply.body();
        let this = Rc::new(Self {
            subscriptions: Subscriptions::new(server.get("capabilities").unwrap_or_default()),
            host,
            session,
            say,
            server,
            input_calls: WeakList::new(),
            awaiting_input: Rc::default(),
            logs_everything: OnceCell::new(),
            log_levels: WeakList::new(),
            own_replies: Arc::new(Semaphore::new(MAX_OWN_REPLIES)),
        });
        spawn_local(this.clone().relay(outside_calls));
        Ok(Some(this))
    }

    /// Takes what the server sends outside any call. A question goes to the newest call that can
    /// ask the host for input, or, if all wait for input already, to the newest of those.
    async fn relay(self: Rc<Self>, mut messages: Receiver) {
        while let Some(message) = messages.recv().await {
            let input_call =
                self.input_calls.oldest_first().rev().min_by_key(|call| call.is_paused());
            let unsent = match input_call.filter(|_| INPUT_METHODS.contains(&message.method())) {
                Some(call) => call.send_unless_paused(message).await,
                None => Err(message),
            };
            if let Err(message) = unsent {
                self.handle_outside_call(message).await;
            }
        }
    }

    /// Publishes a notification, or answers a request that no call can take to the host.
    async fn handle_outside_call(&self, message: Message) {
        if !message.is_request() {
            return self.subscriptions.publish(&message, &self.host).await;
        }
        let reply = match message.method() {
            "ping" => message.reply(&Object::default()),
            _ => message.refuse(METHOD_NOT_FOUND, "this client takes requests only during a call"),
        };
        let (session, say) = (self.session.clone(), self.say);
        let permit = self.own_replies.clone().acquire_owned().await;
        // The server may take the reply only once we have read more of its stream. One that cannot
        // be told gives up by itself.
        spawn_local(async move {
            session.send_one_way(&reply).await.unwrap_or_else(|error| say(&error.message));
            drop(permit);
        });
    }

    pub async fn call(&self, request: &Message) -> Result<Message> {
        let mut params = request.body();
        let meta = params.child("_meta");
        if params.get::<String>("requestState").as_deref() == Some(url_elicitation::STATE) {
            url_elicitation::take_answers(&mut params)?;
        }
        let call = match (request.method(), params.get::<String>("requestState")) {
            (DISCOVER, _) => return Ok(self.complete(request, request.reply(&self.discovery()))),
            (LISTEN, _) => {
                return self.subscriptions.serve(request, &self.session, &self.host).await;
            }
            (_, Some(state)) => {
                let Some((call, question)) = self.awaiting_input.take(&state) else {
                    let why = "that `requestState` is used or has expired; make the call anew";
                    return Ok(request.refuse(INVALID_PARAMS, why));
                };
                let Some(answer) = params.child("inputResponses").take("input") else {
                    return Ok(self.ask_for_input(request, call, question));
                };
                match self.session.send_one_way(&question.reply(&answer)).await {
                    Err(error) if !call.has_reply() => return Err(may_have_run(error.cause())),
                    _ => call,
                }
            }
            (_, None) => {
                self.enable_logs(&meta).await?;
                params.edit("_meta", |meta| {
                    let ours = [VERSION, CLIENT_INFO, CAPABILITIES, LOG_LEVEL];
                    meta.0.retain(|name, _| !ours.contains(&name.as_str()));
                });
                self.begin(&request.with_body(&params))?
            }
        };
        self.next_reply(request, &meta, call).await
    }

    /// The server's level is for the session and the host's for a request, so the bridge filters.
    async fn enable_logs(&self, meta: &Object) -> Result<()> {
        let enable = async || {
            let params = json!({ "level": LOG_LEVELS[0] });
            let request = Message::request("logging/setLevel", &params);
            self.session.call(&request, &self.host.outbox).await.map(drop)
        };
        if meta.has(LOG_LEVEL) && self.server.child("capabilities").has("logging") {
            self.logs_everything.get_or_try_init(enable).await?;
        }
        Ok(())
    }

    fn begin(&self, request: &Message) -> Result<Call> {
        if !MAY_NEED_INPUT.contains(&request.method()) {
            return Ok(Call::begin(&self.session, request));
        }
        self.awaiting_input.make_room()?;
        let call = Call::begin(&self.session, request);
        self.input_calls.add(call.outbox());
        Ok(call)
    }

    /// Whether the host has asked for `log`, which came with a request of level `own`.
    fn wants(&self, log: &Message, own: Option<usize>) -> bool {
        let least = match self.session.has_one_stream() {
            true => self.log_levels.oldest_first().map(|level| *level).min(),
            false => own,
        };
        least.is_some() && log_level(log.body().get("level")) >= least
    }

    /// Passes on the call's notifications until it has a result, or a question for the host.
    async fn next_reply(
        &self,
        request: &Message,
        meta: &Object,
        mut call: Call,
    ) -> Result<Message> {
        let level = log_level(meta.get(LOG_LEVEL));
        let _listed = level.map(Rc::new).inspect(|it| self.log_levels.add(Rc::downgrade(it)));
        call.messages.set_paused(false);
        loop {
            let message = call.messages.recv().await.ok_or_else(no_reply)?;
            match message.method() {
                "" => return Ok(self.complete(request, message.with_id(request.id.as_deref()))),
                method
                    if INPUT_METHODS.contains(&method)
                        && MAY_NEED_INPUT.contains(&request.method()) =>
                {
                    return Ok(self.ask_for_input(request, call, message));
                }
                "notifications/progress" => {
                    if let Some(token) = meta.0.get("progressToken") {
                        let params = message.body().with("progressToken", token);
                        self.host.send(message.with_body(&params)).await;
                    }
                }
                "notifications/message" => {
                    if self.wants(&message, level) {
                        self.host.send(message).await;
                    }
                }
                CANCELLED => {}
                method if message.is_request() || Subscriptions::covers(method) => {
                    self.handle_outside_call(message).await
                }
                _ => self.host.send(message).await,
            }
        }
    }

    /// The reply that puts `question` to the host. `call` is kept until the host comes back.
    fn ask_for_input(&self, request: &Message, call: Call, question: Message) -> Message {
        let state = key(&own_id()).replace('"', "");
        let input = ("input".into(), question.method(), question.body());
        let reply = input_required(request, &state, [input]);
        self.awaiting_input.keep(state, call, question);
        reply
    }

    /// The result of `server/discover`, made from that of `initialize`.
    fn discovery(&self) -> Object {
        let mut capabilities = self.server.child("capabilities");
        capabilities.take("tasks");
        let mut result = Object::default().with("supportedVersions", &[REVISION]);
        result.set("capabilities", &capabilities);
        result.0.extend(self.server.get("instructions").map(|text| ("instructions".into(), text)));
        result
    }

    /// Adds what the later revision requires of a reply.
    fn complete(&self, request: &Message, reply: Message) -> Message {
        let (mut body, method) = (reply.body(), request.method());
        if reply.is_error {
            return match reply.error_code() {
                Some(URL_ELICITATION_REQUIRED) => {
                    url_elicitation::ask(request, &reply, MAY_NEED_INPUT.contains(&method))
                }
                Some(RESOURCE_NOT_FOUND) => reply.with_body(&body.with("code", &INVALID_PARAMS)),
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

/// The place of `name` in [`LOG_LEVELS`].
fn log_level(name: Option<String>) -> Option<usize> {
    LOG_LEVELS.iter().position(|level| Some(*level) == name.as_deref())
}
