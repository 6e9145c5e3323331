//! A queue of messages on their way to the host. While it is full, the server is made to wait.

use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use super::message::Message;

const MAX_QUEUED: usize = 32;
/// Each message counts as at least an equal share of this. A longer one waits for an empty queue.
const MAX_QUEUED_BYTES: usize = 32 << 20;

/// A message, and the room that it takes until it is received.
type Queued = (Message, Option<OwnedSemaphorePermit>);

/// The sending end.
pub type Outbox = Rc<Sender>;

pub struct Sender {
    messages: mpsc::UnboundedSender<Queued>,
    /// A permit for each byte.
    room: Arc<Semaphore>,
    is_paused: watch::Receiver<bool>,
    /// Takes the pings instead, since they need an answer even while this queue is paused.
    pings: Option<Outbox>,
}

pub struct Receiver {
    messages: mpsc::UnboundedReceiver<Queued>,
    is_paused: watch::Sender<bool>,
}

pub fn channel() -> (Outbox, Receiver) {
    channel_with(None)
}

/// A queue for one call of the session whose own queue is `of_session`.
pub fn channel_of_call(of_session: Outbox) -> (Outbox, Receiver) {
    channel_with(Some(of_session))
}

fn channel_with(pings: Option<Outbox>) -> (Outbox, Receiver) {
    let ((sender, messages), (pause, is_paused)) =
        (mpsc::unbounded_channel(), watch::channel(false));
    let room = Arc::new(Semaphore::new(MAX_QUEUED_BYTES));
    (
        Rc::new(Sender { messages: sender, room, is_paused, pings }),
        Receiver { messages, is_paused: pause },
    )
}

impl Sender {
    /// Waits for room. If nobody reads the queue any more, its call or the bridge is ending.
    pub async fn send(&self, message: Message) {
        let queue = self.pings.as_deref().filter(|_| message.method() == "ping").unwrap_or(self);
        let room = queue.room_for(&message).await;
        let _ = queue.messages.send((message, room));
    }

    /// The same, but a paused queue that has no room gives `message` back.
    pub async fn send_unless_paused(&self, message: Message) -> Result<(), Message> {
        let mut is_paused = self.is_paused.clone();
        let room = tokio::select! {
            biased;
            // tokio would otherwise say "pending" of a queue that has room, to be fair.
            room = tokio::task::coop::unconstrained(self.room_for(&message)) => room,
            _ = is_paused.wait_for(|&is_paused| is_paused) => return Err(message),
        };
        self.messages.send((message, room)).map_err(|unsent| unsent.0.0)
    }

    pub fn is_paused(&self) -> bool {
        *self.is_paused.borrow()
    }

    async fn room_for(&self, message: &Message) -> Option<OwnedSemaphorePermit> {
        let bytes = message.text.len().clamp(MAX_QUEUED_BYTES / MAX_QUEUED, MAX_QUEUED_BYTES);
        self.room.clone().acquire_many_owned(bytes as u32).await.ok()
    }

    /// Needs no room, so it is only for small messages whose number is limited elsewhere.
    pub fn send_at_once(&self, message: Message) {
        let _ = self.messages.send((message, None));
    }
}

impl Receiver {
    /// `None` once the sending end is gone.
    pub async fn recv(&mut self) -> Option<Message> {
        self.messages.recv().await.map(|(message, _room)| message)
    }

    pub fn try_recv(&mut self) -> Option<Message> {
        self.messages.try_recv().ok().map(|(message, _room)| message)
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// A paused queue may go unread for long, though the host is reading.
    pub fn set_paused(&self, is_paused: bool) {
        self.is_paused.send_replace(is_paused);
    }
}
