//! Which era each side speaks, and so which way a message takes.
//!
//! The server is first sent what the host sent. Only when it turns that away does the bridge try
//! the other era, so two sides that agree never meet a translation.

use std::cell::RefCell;
use std::rc::Rc;

use bearerd_proto::Result;
use tokio::sync::OnceCell;

use super::host::Host;
use super::incoming::Answer;
use super::link::Link;
use super::message::{CANCELLED, METHOD_NOT_FOUND, Message, Object};
use super::new_host::NewHost;
use super::old_host::OldHost;
use super::session::{INITIALIZE, INITIALIZED, Session};
use super::stateless::{
    DISCOVER, HEADER_MISMATCH, MISSING_CAPABILITY, REVISION, Stateless, UNSUPPORTED_VERSION,
    own_request, revision_of,
};

pub struct Eras {
    host: Rc<Host>,
    link: Rc<Link>,
    session: Rc<Session>,
    stateless: Rc<Stateless>,
    opened: RefCell<Opened>,
    /// `None` inside once the server is known to need no translation for a 2026-07-28 host.
    new_host: OnceCell<Option<Rc<NewHost>>>,
}

/// What came of the host's `initialize`.
#[derive(Clone)]
enum Opened {
    No,
    Directly,
    Translated(Rc<OldHost>),
}

impl Eras {
    pub fn new(host: Rc<Host>, link: Rc<Link>) -> Self {
        Self {
            session: Session::new(link.clone(), host.sink.clone()),
            stateless: Stateless::new(link.clone()),
            opened: RefCell::new(Opened::No),
            new_host: OnceCell::new(),
            host,
            link,
        }
    }

    fn opened(&self) -> Opened {
        self.opened.borrow().clone()
    }

    pub async fn call(&self, request: &Message) -> Result<Message> {
        if request.method() == INITIALIZE {
            return self.initialize(request).await;
        }
        match self.opened() {
            Opened::Translated(old_host) => old_host.call(request).await,
            Opened::No if revision_of(request).is_some() => self.call_statelessly(request).await,
            _ => self.session.call(request, &self.host.sink).await,
        }
    }

    async fn initialize(&self, request: &Message) -> Result<Message> {
        self.session.close().await;
        let answer = self.session.open(request).await?;
        if !answer.reply.is_error {
            self.opened.replace(Opened::Directly);
        } else if (answer.is_turned_away() || answer.status.is_success())
            && let Some((old_host, reply)) =
                OldHost::open(self.host.clone(), self.stateless.clone(), request).await?
        {
            self.opened.replace(Opened::Translated(old_host));
            return Ok(reply);
        }
        Ok(answer.reply)
    }

    async fn call_statelessly(&self, request: &Message) -> Result<Message> {
        if let Some(Some(new_host)) = self.new_host.get() {
            return new_host.call(request).await;
        }
        let answer = self.stateless.call(request, &self.host.sink).await?;
        if !may_be_old(request, &answer) {
            return Ok(answer.reply);
        }
        match self.new_host.get_or_try_init(|| self.find_era(request)).await {
            Ok(Some(new_host)) => new_host.call(request).await,
            Ok(None) | Err(None) => Ok(answer.reply),
            Err(Some(error)) => Err(error),
        }
    }

    /// `Err(None)` if the server answers to neither era just now.
    async fn find_era(
        &self,
        request: &Message,
    ) -> Result<Option<Rc<NewHost>>, Option<bearerd_proto::Error>> {
        let meta = request.body().child("_meta");
        if request.method() != DISCOVER {
            let discover = own_request(DISCOVER, Object::default(), &meta);
            if !self.stateless.call(&discover, &self.host.sink).await?.reply.is_error {
                return Ok(None);
            }
        }
        NewHost::open(self.host.clone(), self.link.clone(), &meta).await?.map(Some).ok_or(None)
    }

    /// Passes on a notification or a reply, if it means anything to the server.
    pub async fn tell(&self, message: &Message) -> Result<()> {
        match self.opened() {
            Opened::Translated(old_host) if message.method() == INITIALIZED => {
                old_host.listen().await
            }
            Opened::Translated(_) => {}
            Opened::Directly => self.session.tell(message).await?,
            // A ping may come before the reply to `initialize`.
            Opened::No if message.is_reply() => self.session.tell(message).await?,
            // Dropping the call has cancelled it.
            Opened::No if [CANCELLED, INITIALIZED].contains(&message.method()) => {}
            Opened::No => match self.new_host.get() {
                Some(Some(new_host)) => new_host.session.tell(message).await?,
                _ => self.stateless.tell(message).await?,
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
            answer.is_turned_away() || (answer.status.is_success() && is_harmless)
        }
    }
}
