//! Takes the host's lines, runs them side by side, and sees that each request gets its one reply.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::Result;
use tokio::io::AsyncBufRead;
use tokio::sync::{RwLock, Semaphore};
use tokio::task::{JoinSet, spawn_local};

use super::eras::Eras;
use super::host::{self, Host, Line};
use super::link::{Link, may_have_run};
use super::message::{CANCELLED, INVALID_REQUEST, Message, TOO_LARGE, Unreadable, key};
use super::salvage::Salvage;
use super::session::{INITIALIZE, INITIALIZED};
use super::stateless::{LISTEN, end_of_subscription};
use super::tasks::Waiters;
use crate::errors::unavailable;

/// How long calls may go on after the input has ended. A host that died must not leave us for good.
const LAST_REPLIES: Duration = Duration::from_secs(300);

/// Each takes a connection. More wait their turn, so that a flood does not use up the descriptors.
const MAX_CALLS: usize = 256;
/// The same for notifications and replies, which must get past calls that wait for them.
const MAX_TELLINGS: usize = 64;

/// What the host's unanswered messages may weigh. Reading less would hold up its cancellations too.
const MAX_BACKLOG_BYTES: usize = 256 << 20;
/// A message's task, beside its text.
const TASK_BYTES: usize = 32 << 10;

/// One line's messages.
enum Work {
    Single(Vec<u8>),
    Batch(Vec<Vec<u8>>),
}

pub struct Dispatcher {
    host: Rc<Host>,
    link: Rc<Link>,
    eras: Eras,
    /// Taken in the order of the lines, and by the handshake alone for writing.
    order: RwLock<()>,
    places: Semaphore,
    tellings: Semaphore,
    backlog_bytes: Cell<usize>,
    cancellations: Waiters,
}

impl Dispatcher {
    pub fn new(host: Rc<Host>, link: Rc<Link>) -> Rc<Self> {
        let eras = Eras::new(host.clone(), link.clone());
        Rc::new(Self {
            host,
            link,
            eras,
            order: RwLock::default(),
            places: Semaphore::new(MAX_CALLS),
            tellings: Semaphore::new(MAX_TELLINGS),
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
                Line::Whole(text) if text.is_empty() => {}
                Line::Whole(text) => self.admit(text, &mut running).await,
                Line::TooLong(start) => {
                    let why = format!("the host's message is {TOO_LARGE}; send less");
                    (self.link.say)(&why);
                    let salvage = Salvage::of(&start);
                    let end = host::skip_line(&mut input, start).await?;
                    self.refuse(salvage.with_end(&end), &why, &mut running).await;
                }
            }
        }
        self.host.close_input();
        running.join_all().await;
        Ok(())
    }

    /// The error goes to whoever waits for an answer: for a reply, that is the server.
    async fn refuse(self: &Rc<Self>, salvage: Salvage, why: &str, running: &mut JoinSet<()>) {
        let error =
            Message::error(salvage.id.as_deref(), INVALID_REQUEST, &format!("bearerd: {why}"));
        if !salvage.is_reply {
            self.host.send(error).await;
        } else if salvage.id.is_some() {
            self.admit(error.text.into(), running).await;
        }
    }

    /// With the backlog full, a line is dealt with before the next is read, and its
    /// calls are refused.
    async fn admit(self: &Rc<Self>, text: Vec<u8>, running: &mut JoinSet<()>) {
        let (work, weight) = match (Message::split_batch(&text), text.len()) {
            (None, bytes) => (Work::Single(text), bytes + TASK_BYTES),
            (Some(texts), bytes) => {
                let weight = bytes + texts.len() * TASK_BYTES;
                (Work::Batch(texts), weight)
            }
        };
        if self.backlog_bytes.get() >= MAX_BACKLOG_BYTES {
            return self.line(work, true).await;
        }
        self.backlog_bytes.update(|bytes| bytes + weight);
        let this = self.clone();
        running.spawn_local(async move {
            this.line(work, false).await;
            this.backlog_bytes.update(|bytes| bytes - weight);
        });
    }

    async fn line(self: &Rc<Self>, work: Work, is_full: bool) {
        let reply = match work {
            Work::Single(text) => self.clone().message(text, is_full).await,
            Work::Batch(texts) => {
                let start = |text| spawn_local(self.clone().message(text, is_full));
                let mut replies = Vec::new();
                for task in texts.into_iter().map(start).collect::<Vec<_>>() {
                    replies.extend(task.await.ok().flatten());
                }
                (!replies.is_empty()).then(|| Message::batch(&replies))
            }
        };
        if let Some(reply) = reply {
            self.host.send(reply).await;
        }
    }

    async fn message(self: Rc<Self>, text: Vec<u8>, is_full: bool) -> Option<Message> {
        let message = match Message::parse(text) {
            Ok(message) => message,
            Err(Unreadable { code, id }) => {
                let why = "bearerd: the line is not a JSON-RPC message; send one on each line, \
                           or a batch of up to 1000";
                return Some(Message::error(id.as_deref(), code, why));
            }
        };
        let is_request = message.is_request();
        if is_request && is_full {
            let why = "too many calls are waiting, so this one was not sent; wait for replies, \
                       or cancel some";
            return Some(message.fail(&unavailable(why)));
        }
        let outcome = tokio::select! {
            biased;
            outcome = self.carry(&message) => outcome,
            () = self.time_is_up() => Err(may_have_run(
                "no reply came within 5 minutes of the input's end; keep stdin open for longer \
                 calls",
            )),
        };
        outcome.unwrap_or_else(|error| {
            (self.link.say)(&error.message);
            is_request.then(|| message.fail(&error))
        })
    }

    async fn time_is_up(&self) {
        self.host.input_closed().await;
        tokio::time::sleep(LAST_REPLIES).await;
    }

    async fn carry(&self, message: &Message) -> Result<Option<Message>> {
        if !message.is_request() {
            return self.tell(message).await.map(|()| None);
        }
        let mut cancellation = self.cancellations.add(message.key());
        let call = async {
            let _place = self.places.acquire().await;
            self.eras.call(message).await
        };
        tokio::select! {
            biased;
            _ = cancellation.arrival() => Ok(None),
            reply = self.in_order(message, call) => reply.map(Some),
            () = self.host.input_closed(), if message.method() == LISTEN => {
                Ok(Some(end_of_subscription(message)))
            }
        }
    }

    async fn tell(&self, message: &Message) -> Result<()> {
        if message.is_reply() {
            // It does not queue, since the handshake may be waiting for it.
            return match self.host.asked.deliver(&message.key(), message.clone()) {
                Some(reply) => self.pass_on(&reply).await,
                None => Ok(()),
            };
        }
        if message.method() == CANCELLED
            && let Some(id) = message.body().take("requestId")
        {
            self.cancellations.deliver(&key(&id), message.clone());
        }
        self.in_order(message, self.pass_on(message)).await
    }

    async fn pass_on(&self, message: &Message) -> Result<()> {
        let _place = self.tellings.acquire().await;
        self.eras.tell(message).await
    }

    /// Nothing overtakes the handshake. Everything else runs side by side.
    async fn in_order<T>(&self, message: &Message, work: impl Future<Output = T>) -> T {
        if [INITIALIZE, INITIALIZED].contains(&message.method()) {
            let _alone = self.order.write().await;
            return work.await;
        }
        drop(self.order.read().await);
        work.await
    }

    pub async fn close(&self) {
        self.eras.close().await;
    }
}
