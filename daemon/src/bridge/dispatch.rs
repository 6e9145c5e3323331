//! Takes the host's lines, runs them side by side, and sees that each request gets its one reply.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, Result};
use tokio::io::AsyncBufRead;
use tokio::sync::{RwLock, Semaphore};
use tokio::task::{JoinSet, spawn_local};

use super::fragment::Fragment;
use super::hidden_tools::HiddenTools;
use super::host::{self, Host, InputLine};
use super::mcp::{INITIALIZE, INITIALIZED, LISTEN, end_of_subscription};
use super::message::{
    CANCELLED, INVALID_PARAMS, INVALID_REQUEST, Message, TOO_LARGE, Unreadable, key,
};
use super::tasks::Waiters;
use super::translate::Translator;
use super::transport::{HttpClient, may_have_run};
use crate::errors::unavailable;

/// How long calls may go on after the input has ended. A host that died must not leave us for good.
const LAST_REPLIES_TIMEOUT: Duration = Duration::from_secs(300);

/// How many requests are open at the server. Each takes a connection, so more wait, or a flood would
/// use up the descriptors.
const MAX_REQUESTS: usize = 256;
/// A limit of their own for notifications and replies, since open requests may be waiting for them.
const MAX_ONE_WAY: usize = 64;

/// The memory that the host's unanswered messages may take. Past it requests are refused, since to
/// stop reading would hold up the host's cancellations too.
const MAX_BACKLOG_BYTES: usize = 256 << 20;
/// The memory that a message takes besides its text.
const TASK_BYTES: usize = 32 << 10;

/// The host's messages that are under way, and the limits on them.
pub struct Dispatcher {
    host: Rc<Host>,
    http: Rc<HttpClient>,
    translator: Translator,
    hidden_tools: HiddenTools,
    /// Taken in the order of the lines: for writing by the handshake, and for reading by the rest.
    handshake_lock: RwLock<()>,
    request_permits: Semaphore,
    one_way_permits: Semaphore,
    backlog_bytes: Cell<usize>,
    cancellations: Waiters,
}

impl Dispatcher {
    pub fn new(host: Rc<Host>, http: Rc<HttpClient>, hidden_tools: HiddenTools) -> Rc<Self> {
        let translator = Translator::new(host.clone(), http.clone());
        Rc::new(Self {
            host,
            http,
            translator,
            hidden_tools,
            handshake_lock: RwLock::default(),
            request_permits: Semaphore::new(MAX_REQUESTS),
            one_way_permits: Semaphore::new(MAX_ONE_WAY),
            backlog_bytes: Cell::default(),
            cancellations: Waiters::default(),
        })
    }

    /// Returns when the input has ended and every reply is queued.
    pub async fn serve(self: &Rc<Self>, mut input: impl AsyncBufRead + Unpin) -> io::Result<()> {
        let mut running = JoinSet::new();
        while let Some(line) = host::read_line(&mut input).await? {
            while running.try_join_next().is_some() {}
            match line {
                InputLine::Whole(text) if text.is_empty() => {}
                InputLine::Whole(text) => self.admit(text, &mut running).await,
                InputLine::TooLong(start) => {
                    let cause = format!("the host's message is {TOO_LARGE}");
                    let why = Error::setup(cause).remedy("send less").message;
                    (self.http.say)(&why);
                    let fragment = Fragment::of(&start);
                    let end = host::skip_line(&mut input, start).await?;
                    self.refuse(fragment.with_end(&end), &why, &mut running).await;
                }
            }
        }
        self.host.close_input();
        running.join_all().await;
        Ok(())
    }

    /// The error goes to whoever waits for an answer: for a reply, that is the server.
    async fn refuse(self: &Rc<Self>, fragment: Fragment, why: &str, running: &mut JoinSet<()>) {
        let error =
            Message::error(fragment.id.as_deref(), INVALID_REQUEST, &format!("bearerd: {why}"));
        if !fragment.is_reply {
            self.host.send(error).await;
        } else if fragment.id.is_some() {
            self.admit(error.text.into(), running).await;
        }
    }

    /// With the backlog full, a line is dealt with before the next is read, and its
    /// calls are refused.
    async fn admit(self: &Rc<Self>, text: Vec<u8>, running: &mut JoinSet<()>) {
        let batch = Message::split_batch(&text);
        let weight = text.len() + batch.as_ref().map_or(1, Vec::len) * TASK_BYTES;
        let is_full = self.backlog_bytes.get() >= MAX_BACKLOG_BYTES;
        let this = self.clone();
        let work = async move {
            let reply = match batch {
                Some(texts) => {
                    drop(text);
                    this.answer_batch(texts, is_full).await
                }
                None => this.clone().answer(text, is_full).await,
            };
            if let Some(reply) = reply {
                this.host.send(reply).await;
            }
            this.backlog_bytes.update(|bytes| bytes - weight);
        };
        self.backlog_bytes.update(|bytes| bytes + weight);
        if is_full { work.await } else { drop(running.spawn_local(work)) }
    }

    async fn answer_batch(self: &Rc<Self>, texts: Vec<Vec<u8>>, is_full: bool) -> Option<Message> {
        let start = |text| spawn_local(self.clone().answer(text, is_full));
        let mut replies = Vec::new();
        for task in texts.into_iter().map(start).collect::<Vec<_>>() {
            replies.extend(task.await.ok().flatten());
        }
        (!replies.is_empty()).then(|| Message::batch(&replies))
    }

    /// Forwards one message, and gives the reply that the host is owed, if any.
    async fn answer(self: Rc<Self>, text: Vec<u8>, is_full: bool) -> Option<Message> {
        let message = match Message::parse(text) {
            Ok(message) => message,
            Err(Unreadable { code, id }) => {
                let error = Error::setup("the line is not a JSON-RPC message")
                    .remedy("send one on each line, or a batch of up to 1000");
                return Some(Message::error(id.as_deref(), code, &format!("bearerd: {error}")));
            }
        };
        let is_request = message.is_request();
        if self.hidden_tools.forbids(&message) {
            let why = "bearerd: `hide_tools` in config.toml hides that tool, so it was not called";
            return is_request.then(|| message.refuse(INVALID_PARAMS, why));
        }
        if is_request && is_full {
            let error = unavailable("too many calls are waiting, so this one was not sent");
            return Some(message.fail(&error.remedy("wait for replies, or cancel some")));
        }
        let outcome = tokio::select! {
            biased;
            outcome = self.forward(&message) => outcome,
            error = self.timeout_after_input() => Err(error),
        };
        outcome.unwrap_or_else(|error| {
            (self.http.say)(&error.message);
            is_request.then(|| message.fail(&error))
        })
    }

    async fn timeout_after_input(&self) -> Error {
        self.host.input_closed().await;
        tokio::time::sleep(LAST_REPLIES_TIMEOUT).await;
        may_have_run("no reply came within 5 minutes of the input's end")
            .remedy("keep stdin open for longer calls")
    }

    async fn forward(&self, message: &Message) -> Result<Option<Message>> {
        if !message.is_request() {
            return Box::pin(self.forward_one_way(message)).await.map(|()| None);
        }
        let mut cancellation = self.cancellations.add(message.key());
        let call = async {
            let _permit = self.request_permits.acquire().await;
            Ok(self.hidden_tools.filter(message, self.translator.call(message).await?))
        };
        tokio::select! {
            biased;
            _ = cancellation.arrival() => Ok(None),
            reply = self.after_handshake(message, call) => reply.map(Some),
            () = self.host.input_closed(), if message.method() == LISTEN => {
                Ok(Some(end_of_subscription(message)))
            }
        }
    }

    async fn forward_one_way(&self, message: &Message) -> Result<()> {
        if message.is_reply() {
            // It does not queue, since the handshake may be waiting for it.
            return match self.host.asked.deliver(&message.key(), message.clone()) {
                Some(reply) => self.send_one_way(&reply).await,
                None => Ok(()),
            };
        }
        if message.method() == CANCELLED
            && let Some(id) = message.body().take("requestId")
        {
            self.cancellations.deliver(&key(&id), message.clone());
        }
        self.after_handshake(message, self.send_one_way(message)).await
    }

    async fn send_one_way(&self, message: &Message) -> Result<()> {
        let _permit = self.one_way_permits.acquire().await;
        self.translator.send_one_way(message).await
    }

    /// Nothing overtakes the handshake. Everything else runs side by side.
    async fn after_handshake<T>(&self, message: &Message, work: impl Future<Output = T>) -> T {
        if [INITIALIZE, INITIALIZED].contains(&message.method()) {
            let _alone = self.handshake_lock.write().await;
            return work.await;
        }
        drop(self.handshake_lock.read().await);
        work.await
    }

    pub async fn close(&self) {
        self.translator.close().await;
    }
}
