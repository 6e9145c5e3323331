//! Translation for a host that opens with `initialize`, and a server that speaks only 2026-07-28.
//! The bridge keeps the state that the host expects a session to have.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{ErrorCode, Result};
use serde_json::{Value, json};
use tokio::sync::{Mutex, oneshot};
use tokio::time::{sleep, timeout};

use crate::bridge::host::Host;
use crate::bridge::mcp::{
    ACKNOWLEDGED, CAPABILITIES, CLIENT_INFO, DISCOVER, INPUT_METHODS, LISTEN, LISTS, LOG_LEVEL,
    OLD_REVISIONS, REVISION, SERVER_INFO, SUBSCRIPTION_ID, VERSION, own_request,
};
use crate::bridge::message::{
    CANCELLED, INVALID_PARAMS, METHOD_NOT_FOUND, Message, Object, own_id, raw,
};
use crate::bridge::outbox;
use crate::bridge::tasks::Task;
use crate::bridge::transport::{StatelessClient, back_off};
use crate::errors::unavailable;

const MAX_ROUNDS: usize = 100;
/// Between rounds that ask the host nothing, in which the server is only being polled.
const POLL_PAUSE: Duration = Duration::from_millis(250);
const ACKNOWLEDGEMENT_TIMEOUT: Duration = Duration::from_secs(10);

/// Plays an old server to the host, with stateless requests to a new one.
pub struct OldHostAdapter {
    host: Rc<Host>,
    server: Rc<StatelessClient>,
    /// What every request says of the host.
    meta: RefCell<Object>,
    capabilities: Value,
    subscribed: RefCell<BTreeSet<String>>,
    listener: Mutex<Option<Task>>,
}

impl OldHostAdapter {
    /// The adapter and the reply to `initialize`, unless the server is not of that revision.
    pub async fn open(
        host: Rc<Host>,
        server: Rc<StatelessClient>,
        initialize: &Message,
    ) -> Result<Option<(Rc<Self>, Message)>> {
        let params = initialize.body();
        let mut meta = describe_host(&params);
        let discover = own_request(DISCOVER, Object::default(), &meta);
        let found = server.call(&discover, &host.outbox).await?.reply.body();
        let versions: Vec<String> = found.get("supportedVersions").unwrap_or_default();
        if !versions.iter().any(|version| version == REVISION) {
            return Ok(None);
        }
        let capabilities: Value = found.get("capabilities").unwrap_or_default();
        if capabilities.get("logging").is_some() {
            // Without a level such a server logs nothing, and this host need not set one.
            meta.set(LOG_LEVEL, "info");
        }
        let reply = initialize.reply(&describe_server(found, &params));
        let (meta, subscribed, listener) = (meta.into(), RefCell::default(), Mutex::default());
        Ok(Some((Rc::new(Self { host, server, meta, capabilities, subscribed, listener }), reply)))
    }

    pub async fn call(self: &Rc<Self>, request: &Message) -> Result<Message> {
        let text = |name| request.body().get::<String>(name);
        match request.method() {
            "ping" => {}
            "logging/setLevel" => match text("level") {
                Some(level) => self.meta.borrow_mut().set(LOG_LEVEL, &level),
                None => return Ok(request.refuse(INVALID_PARAMS, "`level` is missing")),
            },
            method @ ("resources/subscribe" | "resources/unsubscribe") => {
                if self.capabilities["resources"]["subscribe"] != true {
                    return Ok(request.refuse(METHOD_NOT_FOUND, "the server has no subscriptions"));
                }
                let Some(uri) = text("uri") else {
                    return Ok(request.refuse(INVALID_PARAMS, "`uri` is missing"));
                };
                match method {
                    "resources/subscribe" => self.subscribed.borrow_mut().insert(uri),
                    _ => self.subscribed.borrow_mut().remove(&uri),
                };
                self.listen().await;
            }
            method => return Ok(adapt_result(method, self.call_with_input(request).await?)),
        }
        Ok(request.reply(&Object::default()))
    }

    /// Repeats `request` with the host's answers, for as long as the server asks for input.
    async fn call_with_input(&self, request: &Message) -> Result<Message> {
        let first = request.with_meta(|meta| meta.0.extend(self.meta.borrow().0.clone()));
        let mut round = first.clone();
        for _ in 0..MAX_ROUNDS {
            let reply = self.server.call(&round, &self.host.outbox).await?.reply;
            let mut result = reply.body();
            if result.get::<String>("resultType").as_deref() != Some("input_required") {
                let is_first = round.key() == request.key();
                return Ok(if is_first { reply } else { reply.with_id(request.id.as_deref()) });
            }
            let mut params = first.body();
            let state = result.take("requestState");
            params.0.extend(state.map(|state| ("requestState".into(), state)));
            let questions = result.child("inputRequests");
            if questions.0.is_empty() {
                sleep(POLL_PAUSE).await;
            }
            let mut answers = Object::default();
            for name in questions.0.keys() {
                let answer = self.ask(&questions.child(name)).await?;
                if answer.is_error {
                    return Ok(answer.with_id(request.id.as_deref()));
                }
                answers.set(name, &answer.body());
            }
            params.edit("inputResponses", |responses| *responses = answers);
            round = first.with_body(&params).with_id(Some(&own_id()));
        }
        Err(unavailable("the server still asks for input after 100 rounds")
            .remedy("tell its operator"))
    }

    async fn ask(&self, question: &Object) -> Result<Message> {
        let method: String = question.get("method").unwrap_or_default();
        if !INPUT_METHODS.contains(&method.as_str()) {
            return Err(unavailable("the server asks for input of an unknown kind")
                .remedy("update the host"));
        }
        let mut params = question.child("params");
        if params.get::<String>("mode").as_deref() == Some("url") && !params.has("elicitationId") {
            params.set("elicitationId", &own_id());
        }
        self.host.ask(&method, &params).await
    }

    /// Subscribes to all that the host would be sent unasked. The new subscription is
    /// acknowledged before the old one ends, so that no change falls between them.
    pub async fn listen(self: &Rc<Self>) {
        let mut listener = self.listener.lock().await;
        let mut filter = Object::default();
        for (list, field) in LISTS {
            if self.capabilities[list]["listChanged"] == true {
                filter.set(field, &true);
            }
        }
        if !self.subscribed.borrow().is_empty() {
            filter.set("resourceSubscriptions", &*self.subscribed.borrow());
        }
        let (acknowledge, acknowledged) = oneshot::channel();
        let task =
            (!filter.0.is_empty()).then(|| Task::spawn(self.clone().relay(filter, acknowledge)));
        if task.is_some() {
            let _ = timeout(ACKNOWLEDGEMENT_TIMEOUT, acknowledged).await;
        }
        *listener = task;
    }

    /// Keeps a subscription open, and passes its notifications on. `acknowledge` is dropped once
    /// the server has acknowledged the first attempt, or that has failed.
    async fn relay(self: Rc<Self>, filter: Object, acknowledge: oneshot::Sender<()>) {
        let (mut acknowledge, mut failures) = (Some(acknowledge), 0);
        let params = Object::default().with("notifications", &filter);
        loop {
            let request = own_request(LISTEN, params.clone(), &self.meta.borrow());
            let (outbox, mut messages) = outbox::channel();
            let server = &self.server;
            let call = async move { server.call(&request, &outbox).await };
            let pass_on = async {
                while let Some(message) = messages.recv().await {
                    match message.method() {
                        ACKNOWLEDGED => (acknowledge, failures) = (None, 0),
                        CANCELLED => {}
                        _ => {
                            let untagged =
                                message.with_meta(|meta| drop(meta.take(SUBSCRIPTION_ID)));
                            self.host.send(untagged).await
                        }
                    }
                }
            };
            let (outcome, ()) = tokio::join!(call, pass_on);
            drop(acknowledge.take());
            match outcome {
                Ok(answer) if answer.is_not_understood() => return,
                Err(error) if error.code == ErrorCode::LoginRequired => {
                    self.server.http.tokens.changed.notified().await;
                }
                _ => sleep(back_off(failures)).await,
            }
            failures += 1;
        }
    }
}

/// The `_meta` of each request, from the `params` of `initialize`.
fn describe_host(initialize: &Object) -> Object {
    let mut capabilities = initialize.child("capabilities");
    // The tasks of 2025-11-25 are not those of the later extension.
    capabilities.take("tasks");
    let mut meta = Object::default().with(VERSION, REVISION).with(CAPABILITIES, &capabilities);
    meta.0.extend(initialize.get("clientInfo").map(|info| (CLIENT_INFO.into(), info)));
    meta
}

/// The result of `initialize`, from that of `server/discover`.
fn describe_server(mut found: Object, initialize: &Object) -> Object {
    let wanted = initialize.get::<String>("protocolVersion");
    let version = wanted.as_deref().filter(|wanted| OLD_REVISIONS.contains(wanted));
    let unnamed = || raw(&json!({ "name": "unnamed", "version": "0" }));
    let mut result = Object::default();
    result.set("protocolVersion", version.unwrap_or(OLD_REVISIONS[0]));
    result.set("capabilities", &found.child("capabilities"));
    result.set("serverInfo", &found.child("_meta").get(SERVER_INFO).unwrap_or_else(unnamed));
    result.0.extend(found.take("instructions").map(|text| ("instructions".into(), text)));
    result
}

/// Older hosts refuse structured output that is not an object. A result's `content` carries it too.
fn adapt_result(method: &str, reply: Message) -> Message {
    if !matches!(method, "tools/call" | "tools/list") {
        return reply;
    }
    let mut result = reply.body();
    if result.0.get("structuredContent").is_some_and(|value| !value.get().starts_with('{')) {
        result.take("structuredContent");
        return reply.with_body(&result);
    }
    let Some(mut tools) = result.get::<Vec<Object>>("tools") else { return reply };
    for tool in &mut tools {
        if tool.child("outputSchema").get::<String>("type").as_deref() != Some("object") {
            tool.take("outputSchema");
        }
    }
    reply.with_body(&result.with("tools", &tools))
}
