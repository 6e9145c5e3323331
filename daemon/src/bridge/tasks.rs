//! Work that ends when its owner is dropped, which is how a cancellation reaches all of a call.

use std::cell::RefCell;
use std::collections::HashMap;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::message::Message;

/// A task that is aborted when this is dropped.
pub struct Task(JoinHandle<()>);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + 'static) -> Self {
        Self(tokio::task::spawn_local(work))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Those who wait for a message about a request, by the request's key.
#[derive(Default)]
pub struct Waiters(RefCell<HashMap<String, oneshot::Sender<Message>>>);

/// One entry of [`Waiters`], which is removed when this is dropped.
pub struct Waiter<'a> {
    all: &'a Waiters,
    key: String,
    receiver: oneshot::Receiver<Message>,
}

impl Waiters {
    pub fn add(&self, key: String) -> Waiter<'_> {
        let (sender, receiver) = oneshot::channel();
        self.0.borrow_mut().insert(key.clone(), sender);
        Waiter { all: self, key, receiver }
    }

    /// Gives `message` back if nobody waits under `key`.
    pub fn deliver(&self, key: &str, message: Message) -> Option<Message> {
        match self.0.borrow_mut().remove(key) {
            Some(sender) => sender.send(message).err(),
            None => Some(message),
        }
    }
}

impl Waiter<'_> {
    pub async fn arrival(&mut self) -> Message {
        match (&mut self.receiver).await {
            Ok(message) => message,
            // Another request took the same id.
            Err(_) => std::future::pending().await,
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.receiver.close();
        let mut all = self.all.0.borrow_mut();
        if all.get(&self.key).is_some_and(oneshot::Sender::is_closed) {
            all.remove(&self.key);
        }
    }
}
