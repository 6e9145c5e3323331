//! Finds out whether each side is old or new, and so whether a message is translated.
//!
//! The server is first sent what the host sent. Only when it rejects that does the bridge try the
//! other revision, so two sides that agree never meet a translation.

use std::cell::RefCell;
use std::rc::Rc;

use bearerd_proto::{Error, Result};
use tokio::sync::OnceCell;

use super::new_host::NewHostAdapter;
use super::old_host::OldHostAdapter;
use crate::bridge::host::Host;
use crate::bridge::mcp::{
    DISCOVER, HEADER_MISMATCH, INITIALIZE, INITIALIZED, MISSING_CAPABILITY, REVISION,
    UNSUPPORTED_VERSION, own_request, revision_of,
};
use crate::bridge::message::{CANCELLED, METHOD_NOT_FOUND, Message, Object};
use crate::bridge::transport::{Answer, HttpClient, Session, StatelessClient};
use crate::http::may_be_sse;

/// The server as the host sees it, whichever revisions the two speak.
pub struct Translator {
    host: Rc<Host>,
    http: Rc<HttpClient>,
    session: Rc<Session>,
    stateless: Rc<StatelessClient>,
    opened: RefCell<Opened>,
    /// `None` inside once the server is known to need no translation for a 2026-07-28 host.
    new_host: OnceCell<Option<Rc<NewHostAdapter>>>,
}

/// What came of the host's `initialize`.
#[derive(Clone)]
enum Opened {
    No,
    Directly,
    Translated(Rc<OldHostAdapter>),
}

impl Translator {
    pub fn new(host: Rc<Host>, http: Rc<HttpClient>) -> Self {
        Self {
            session: Session::new(http.clone(), host.outbox.clone()),
            stateless: StatelessClient::new(http.clone()),
            opened: RefCell::new(Opened::No),
            new_host: OnceCell::new(),
            host,
            http,
        }
    }

    fn opened(&self) -> Opened {
        self.opened.borrow().clone()
    }

    /// Each way is boxed, since a call's task would otherwise be as large as the largest.
    pub async fn call(&self, request: &Message) -> Result<Message> {
        if request.method() == INITIALIZE {
            return Box::pin(self.initialize(request)).await;
        }
        match self.opened() {
            Opened::Translated(old_host) => Box::pin(old_host.call(request)).await,
            Opened::No if revision_of(request).is_some() => {
                Box::pin(self.call_statelessly(request)).await
            }
            _ => Box::pin(self.session.call(request, &self.host.outbox)).await,
        }
    }

    async fn initialize(&self, request: &Message) -> Result<Message> {
        self.session.close().await;
        let answer = self.session.open(request).await?;
        if answer.reply.is_error
            && (answer.is_not_understood() || answer.status.is_success())
            && let Some((old_host, reply)) =
                OldHostAdapter::open(self.host.clone(), self.stateless.clone(), request).await?
        {
            self.opened.replace(Opened::Translated(old_host));
            return Ok(reply);
        }
        let answer = self.session.fall_back(request, answer).await?;
        if !answer.reply.is_error {
            self.opened.replace(Opened::Directly);
        }
        Ok(answer.reply)
    }

    async fn call_statelessly(&self, request: &Message) -> Result<Message> {
        if let Some(Some(new_host)) = self.new_host.get() {
            return new_host.call(request).await;
        }
        let answer = self.stateless.call(request, &self.host.outbox).await?;
        if !may_be_old(request, &answer) {
            return Ok(answer.reply);
        }
        match self.new_host.get_or_try_init(|| self.probe_server(request)).await {
            Ok(Some(new_host)) => new_host.call(request).await,
            Ok(None) | Err(None) => Ok(answer.reply),
            Err(Some(error)) => Err(error),
        }
    }

    /// An adapter if the server is old, and `Ok(None)` if it is new. `Err(None)` if it answers as
    /// neither just now, so that the next request probes again.
    async fn probe_server(
        &self,
        request: &Message,
    ) -> Result<Option<Rc<NewHostAdapter>>, Option<Error>> {
        let meta = request.body().child("_meta");
        if request.method() != DISCOVER {
            let discover = own_request(DISCOVER, Object::default(), &meta);
            if !self.stateless.call(&discover, &self.host.outbox).await?.reply.is_error {
                return Ok(None);
            }
        }
        let adapter = NewHostAdapter::open(self.host.clone(), self.http.clone(), &meta).await?;
        adapter.map(Some).ok_or(None)
    }

    /// Passes on a notification or a reply, if it means anything to the server.
    pub async fn send_one_way(&self, message: &Message) -> Result<()> {
        match self.opened() {
            Opened::Translated(old_host) if message.method() == INITIALIZED => {
                old_host.listen().await
            }
            Opened::Translated(_) => {}
            Opened::Directly => self.session.send_one_way(message).await?,
            // A ping may come before the reply to `initialize`.
            Opened::No if message.is_reply() => self.session.send_one_way(message).await?,
            // Dropping the call has cancelled it.
            Opened::No if [CANCELLED, INITIALIZED].contains(&message.method()) => {}
            Opened::No => match self.new_host.get() {
                Some(Some(new_host)) => new_host.session.send_one_way(message).await?,
                _ => self.stateless.send_one_way(message).await?,
            },
        }
        Ok(())
    }

    pub async fn close(&self) {
        self.session.close().await;
        if let Some(Some(new_host)) = self.new_host.get() {
            new_host.session.close().await;
        }
    }
}

/// Whether `answer` is how an older server would refuse `request`, without having run it.
fn may_be_old(request: &Message, answer: &Answer) -> bool {
    match answer.reply.error_code() {
        None | Some(HEADER_MISMATCH | MISSING_CAPABILITY) => false,
        Some(UNSUPPORTED_VERSION) => {
            let supported = answer.reply.body().child("data").get::<Vec<String>>("supported");
            supported.is_some_and(|all| all.iter().all(|version| version.as_str() < REVISION))
        }
        Some(code) => {
            let is_harmless = code == METHOD_NOT_FOUND || request.method() == DISCOVER;
            answer.is_not_understood()
                || (answer.status.is_success() && is_harmless)
                || (request.method() == DISCOVER && may_be_sse(answer.status))
        }
    }
}
