//! The HTTP+SSE transport of revision 2024-11-05. A GET stream names an endpoint for POSTs, and
//! carries all that the server sends. The session lasts as long as that stream.

use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, Result};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use url::Url;

use super::client::HttpClient;
use super::response::{Answer, MessageStream, is_open, may_have_run};
use crate::bridge::message::{Message, Object, Raw, key};
use crate::bridge::outbox::Outbox;
use crate::bridge::tasks::{Task, Waiters};
use crate::bridge::tokens::Initiator;
use crate::bridge::weak_list::WeakList;
use crate::http;

/// How long a POST may take after the stream's end, to say that it found no session and so did not
/// run. Some servers never answer it.
const LATE_POST_TIMEOUT: Duration = Duration::from_secs(2);

/// Carries one session's messages. Dropping it closes the stream.
pub struct SseLink {
    http: Rc<HttpClient>,
    endpoint: Url,
    recipients: Rc<Recipients>,
    /// Why the stream has ended.
    end: watch::Receiver<Option<Error>>,
    _reader: Task,
}

/// Those to whom the stream's messages go.
struct Recipients {
    /// For what belongs to no call.
    outbox: Outbox,
    replies: Waiters,
    calls: WeakList<OpenCall>,
}

struct OpenCall {
    progress_token: Option<String>,
    outbox: Outbox,
}

impl SseLink {
    /// `None` if the server does not speak this transport.
    pub async fn connect(
        http: Rc<HttpClient>,
        outbox: Outbox,
        initiator: Initiator,
    ) -> Result<Option<Self>> {
        let response = http.get_stream(HeaderMap::new(), initiator).await?;
        if !is_open(&response) {
            return Ok(None);
        }
        let base = response.url().clone();
        let mut stream = MessageStream::new(response);
        let named = timeout(http::TIMEOUT, stream.endpoint()).await.unwrap_or(Ok(None))?;
        let Some(named) = named else { return Ok(None) };
        let endpoint = http::within_origin(&base, &named).ok_or_else(|| {
            Error::setup(
                "the server's `endpoint` is not at its own origin, so nothing was sent there",
            )
            .remedy("use the URL under which the server knows itself, or tell its operator")
        })?;
        let recipients =
            Rc::new(Recipients { outbox, replies: Waiters::default(), calls: WeakList::new() });
        let ((ending, end), to) = (watch::channel(None), recipients.clone());
        let reader = Task::spawn(async move {
            ending.send_replace(Some(to.read(stream).await));
        });
        Ok(Some(Self { http, endpoint, recipients, end, _reader: reader }))
    }

    pub fn has_ended(&self) -> bool {
        self.end.borrow().is_some()
    }

    /// Waits for the end of the stream, and gives the error for a call that was open then.
    pub async fn ended(&self) -> Error {
        let mut end = self.end.clone();
        let error = end.wait_for(Option::is_some).await.ok().and_then(|error| error.clone());
        error.unwrap_or_else(stream_ended)
    }

    pub async fn exchange(
        &self,
        request: &Message,
        outbox: &Outbox,
        initiator: Initiator,
    ) -> Result<Answer> {
        let mut on_stream = self.recipients.replies.add(request.key());
        let _open = self.recipients.add(request, outbox);
        let on_post = async {
            let response =
                self.http.post_to(&self.endpoint, HeaderMap::new(), request, initiator).await?;
            let status = response.status();
            if !status.is_success() {
                return Ok(Answer::refusal(request, response).await);
            }
            // Some servers reply here. Reading the body also frees its connection.
            match MessageStream::new(response).answer_to(request, status, outbox).await? {
                Some(answer) => Ok(answer),
                None => Err(self.ended().await),
            }
        };
        tokio::select! {
            biased;
            reply = on_stream.arrival() => Ok(Answer::new(reply, StatusCode::OK)),
            answer = on_post => answer,
            error = self.given_up() => Err(error),
        }
    }

    pub async fn send_one_way(&self, message: &Message) -> Result<()> {
        if self.has_ended() {
            return Ok(());
        }
        tokio::select! {
            sent = self.http.send_one_way(&self.endpoint, HeaderMap::new(), message) => sent,
            _ = self.given_up() => Ok(()),
        }
    }

    async fn given_up(&self) -> Error {
        let error = self.ended().await;
        sleep(LATE_POST_TIMEOUT).await;
        error
    }
}

impl Recipients {
    /// The call gets its notifications until the result is dropped.
    fn add(&self, request: &Message, outbox: &Outbox) -> Rc<OpenCall> {
        #[derive(Deserialize)]
        struct Params {
            _meta: Object,
        }
        let progress_token = request.view().and_then(|Params { _meta }| progress_token(&_meta));
        let call = Rc::new(OpenCall { progress_token, outbox: outbox.clone() });
        self.calls.add(Rc::downgrade(&call));
        call
    }

    /// Hands out the stream's messages, and gives the cause of its end.
    async fn read(&self, mut stream: MessageStream) -> Error {
        loop {
            match stream.next().await {
                Ok(Some(reply)) if reply.is_reply() => {
                    drop(self.replies.deliver(&reply.key(), reply))
                }
                Ok(Some(message)) => match self.outbox_of_call(&message) {
                    // One that waits for the host's input must not hold up the other calls' stream.
                    Some(call) => drop(call.send_unless_paused(message).await),
                    None => self.outbox.send(message).await,
                },
                Ok(None) => return stream_ended(),
                Err(error) => return error,
            }
        }
    }

    /// That of the call which `message` is about, if it has its own. A log names no call, and goes
    /// with the newest.
    fn outbox_of_call(&self, message: &Message) -> Option<Outbox> {
        let mut calls = self.calls.oldest_first().rev();
        let call = match message.method() {
            "notifications/progress" => {
                let token = progress_token(&message.body());
                calls.find(|call| call.progress_token == token)?
            }
            "notifications/message" => calls.next()?,
            _ => return None,
        };
        Some(call.outbox.clone()).filter(|outbox| !Rc::ptr_eq(outbox, &self.outbox))
    }
}

fn progress_token(fields: &Object) -> Option<String> {
    fields.get::<Raw>("progressToken").map(|token| key(&token))
}

fn stream_ended() -> Error {
    may_have_run("the server's event stream ended before the reply")
        .remedy("check what it did before you repeat it")
}
