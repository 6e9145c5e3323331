//! The calls whose question has gone to a new host, until it comes back with the answer.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::Result;

use super::call::Call;
use crate::bridge::message::Message;
use crate::bridge::tasks::Task;
use crate::errors::unavailable;

const TIMEOUT: Duration = Duration::from_secs(3600);
/// Each call keeps a connection and its request, so past either limit no new call is sent.
const MAX_CALLS: usize = 256;
const MAX_BYTES: usize = 256 << 20;

/// Oldest first.
#[derive(Default)]
pub struct AwaitingInput(RefCell<Vec<Entry>>);

struct Entry {
    /// The `requestState` that the host was given.
    state: String,
    call: Call,
    question: Message,
    _expiry: Task,
}

impl AwaitingInput {
    pub fn keep(self: &Rc<Self>, state: String, call: Call, mut question: Message) {
        call.messages.set_paused(true);
        // Its buffer grew by doubling, and the limit counts only its length.
        question.text = question.text.to_vec().into();
        let (this, expired) = (self.clone(), state.clone());
        let expiry = Task::spawn(async move {
            tokio::time::sleep(TIMEOUT).await;
            if let Some((call, question)) = this.take(&expired) {
                call.abandon(question);
            }
        });
        self.0.borrow_mut().push(Entry { state, call, question, _expiry: expiry });
    }

    /// The call and its question.
    pub fn take(&self, state: &str) -> Option<(Call, Message)> {
        let mut entries = self.0.borrow_mut();
        let place = entries.iter().position(|entry| entry.state == state)?;
        let Entry { call, question, .. } = entries.remove(place);
        Some((call, question))
    }

    /// Makes room for a new call, if need be by dropping those that ended without their answer.
    pub fn make_room(&self) -> Result<()> {
        let mut entries = self.0.borrow_mut();
        let bytes = |entry: &Entry| entry.call.bytes + entry.question.text.len();
        while entries.len() >= MAX_CALLS || entries.iter().map(bytes).sum::<usize>() >= MAX_BYTES {
            let ended =
                entries.iter().position(|entry| entry.call.has_reply()).ok_or_else(|| {
                    unavailable("too many calls wait for input, so this one was not sent")
                        .remedy("answer or decline their questions")
                })?;
            let Entry { call, question, .. } = entries.remove(ended);
            call.abandon(question);
        }
        Ok(())
    }
}
