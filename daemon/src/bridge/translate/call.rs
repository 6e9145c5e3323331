//! A new host's call to an old server, which can outlast the host's request.

use std::rc::{Rc, Weak};

use tokio::task::spawn_local;

use crate::bridge::message::{INTERNAL_ERROR, Message, own_id};
use crate::bridge::outbox::{self, Receiver, Sender};
use crate::bridge::tasks::Task;
use crate::bridge::transport::Session;

/// Dropping one that has no reply yet cancels it, and refuses the questions that it still holds.
pub struct Call {
    /// What the server sends about it. Its reply comes last.
    pub messages: Receiver,
    /// The length of the request, which is kept until the reply comes.
    pub bytes: usize,
    session: Rc<Session>,
    outbox: Weak<Sender>,
    cancellation: Message,
    /// A question that the host was asked and will not answer.
    abandoned: Option<Message>,
    _task: Task,
}

impl Call {
    /// Sends `request` under an id of our own.
    pub fn begin(session: &Rc<Session>, request: &Message) -> Self {
        let request = request.with_id(Some(&own_id()));
        let (outbox, messages) = outbox::channel_of_call(session.outbox.clone());
        let sending = session.clone();
        Self {
            messages,
            bytes: request.text.len(),
            session: session.clone(),
            outbox: Rc::downgrade(&outbox),
            cancellation: request.cancellation(),
            abandoned: None,
            _task: Task::spawn(async move {
                let reply = sending.call(&request, &outbox).await;
                outbox.send(reply.unwrap_or_else(|error| request.fail(&error))).await;
            }),
        }
    }

    /// The sending end of [`Self::messages`], until the reply is queued.
    pub fn outbox(&self) -> Weak<Sender> {
        self.outbox.clone()
    }

    pub fn has_reply(&self) -> bool {
        self.outbox.strong_count() == 0
    }

    pub fn abandon(mut self, question: Message) {
        self.abandoned = Some(question);
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let mut unsent = Vec::from_iter((!self.has_reply()).then(|| self.cancellation.clone()));
        // A question that came outside any call may be another call's, which waits for the answer.
        let queued = std::iter::from_fn(|| self.messages.try_recv());
        let questions = self.abandoned.take().into_iter().chain(queued).filter(Message::is_request);
        let why = "the call that was to carry this request has ended";
        unsent.extend(questions.map(|question| question.refuse(INTERNAL_ERROR, why)));
        if !unsent.is_empty() {
            let session = self.session.clone();
            spawn_local(async move {
                for message in unsent {
                    let _ = session.send_one_way(&message).await;
                }
            });
        }
    }
}
