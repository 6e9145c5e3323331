//! Carries the messages of one websocket, each way on its own.
//!
//! Each way reads only once it has written what it read before, so a slow side slows the other
//! down and nothing piles up here.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode, LONGEST_REFUSAL};
use bytes::Bytes;
use memchr::memmem::Finder;
use serde_json::Value;
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Control, OpCode};
use url::Url;

use super::frames::{self, Failure, Message, Peer, Reader, Writer};
use super::handshake::{Connection, Handshake, Outcome, no_websocket};
use super::requests::{LONGEST_KEPT, Refused, Request, Requests};
use super::tokens::{self, Owners};
use crate::gateway::account::Account;
use crate::gateway::censor::Censoring;
use crate::gateway::listener::Stream;
use crate::issuer::Dialect;

/// How long one side gets to answer the other's close, or to take our last bytes.
const CLOSING_TIME: Duration = Duration::from_secs(5);
/// Some programs write the token as they would in a header.
const SCHEME: &str = "Bearer ";
/// The reason for a close has room for 123 bytes.
const BLOCKED: &str =
    "this program has read-only access, and that message is not known to be a read";

struct Relay<'a> {
    owners: Owners<'a>,
    handshake: &'a Handshake,
    /// `None` if the token is in the handshake alone.
    dialect: Option<&'static dyn Dialect>,
    /// Both ways write to the program: the one towards the broker passes on withheld refusals.
    program: Mutex<Writer>,
    requests: RefCell<Requests>,
    answered: Notify,
    has_sent_data: Cell<bool>,
}

/// How a connection to the broker ends, short of a failure.
enum End {
    Closed,
    /// The broker closes it, so the second try needs another.
    LoginRefused,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let is_final = matches!(error.code, ErrorCode::TokenRevoked | ErrorCode::BadRequest);
        Self::Refused(if is_final { CloseCode::Policy } else { CloseCode::Error }, error.message)
    }
}

pub async fn carry(
    owners: Owners<'_>,
    handshake: &Handshake,
    mut broker: Option<Connection>,
    program: impl Stream,
) {
    let (mut reader, writer) = frames::split(Peer::Program, program, Bytes::new());
    let (dialect, program) = (owners.site.api.websocket_dialect(), Mutex::new(writer));
    let (requests, answered, has_sent_data) = Default::default();
    let relay = Relay { owners, handshake, dialect, program, requests, answered, has_sent_data };
    let outcome = relay.run(&mut reader, &mut broker).await;
    let mut writer = relay.program.into_inner();
    release_refusals(&relay.requests, &mut writer);
    if let Err(Failure::Refused(code, cause)) = outcome {
        owners.warn(&format!("a websocket was closed: {cause}"));
        writer.queue(&Message::close(code, &format!("bearerd: {cause}")));
        broker.iter_mut().for_each(|broker| broker.writer.queue(&Message::close(code, "")));
    }
    let of_broker = async {
        if let Some(mut broker) = broker {
            finish(&mut broker.reader, &mut broker.writer).await;
        }
    };
    tokio::join!(finish(&mut reader, &mut writer), of_broker);
}

async fn finish(reader: &mut Reader, writer: &mut Writer) {
    let both = async { tokio::join!(writer.shut_down(), reader.discard_rest()) };
    let _ = timeout(CLOSING_TIME, both).await;
}

/// `text` with `token` in place of its own, and every other byte as it was. `None` if it has none.
pub fn with_token(dialect: &'static dyn Dialect, text: &[u8], token: &str) -> Option<Vec<u8>> {
    let (own, place) = dialect.find_token(text)?;
    let scheme = if own.starts_with(SCHEME) { SCHEME } else { "" };
    let quoted = Value::from(format!("{scheme}{token}")).to_string();
    Some([&text[..place.start], quoted.as_bytes(), &text[place.end..]].concat())
}

/// The program gets the refusals of the requests that can no longer be sent again.
fn release_refusals(requests: &RefCell<Requests>, program: &mut Writer) {
    requests.borrow_mut().refused.drain(..).for_each(|refused| program.queue(&refused.refusal));
}

impl Relay<'_> {
    async fn run(
        &self,
        program: &mut Reader,
        broker: &mut Option<Connection>,
    ) -> Result<(), Failure> {
        let mut first = None;
        let broker = match broker {
            Some(broker) => broker,
            None => {
                let Some(message) = self.first_data(program).await? else { return Ok(()) };
                let account = self.owner_of(&message).await?.ok_or_else(|| {
                    let cause = "its first message has no token to tell which account it is for";
                    Error::new(ErrorCode::BadRequest, cause).remedy("give the program one account")
                })?;
                first = Some(message);
                broker.insert(self.connect(&self.owners.destination(&account)).await?)
            }
        };
        while let End::LoginRefused = self.both_ways(program, broker, first.take()).await? {
            let _ = timeout(CLOSING_TIME, broker.writer.shut_down()).await;
            *broker = self.connect(&broker.origin).await?;
        }
        Ok(())
    }

    /// Stands in for the broker until the program sends data. `None` if it closes before that.
    async fn first_data(&self, program: &mut Reader) -> Result<Option<Message>, Failure> {
        loop {
            let message = program.next().await?;
            let opcode = match message.opcode {
                OpCode::Data(_) => return Ok(Some(message)),
                OpCode::Control(Control::Pong) => continue,
                OpCode::Control(Control::Ping) => OpCode::Control(Control::Pong),
                close => close,
            };
            let reply = Message { opcode, ..message };
            self.program.lock().await.send(&reply).await?;
            if reply.is_close() {
                return Ok(None);
            }
        }
    }

    async fn connect(&self, origin: &Url) -> Result<Connection, Error> {
        match self.handshake.make(origin).await? {
            Outcome::Accepted(connection, _) => Ok(connection),
            Outcome::Refused(reply) => {
                Err(no_websocket(origin, &format!("HTTP {}", reply.status())))
            }
        }
    }

    async fn both_ways(
        &self,
        program: &mut Reader,
        broker: &mut Connection,
        first: Option<Message>,
    ) -> Result<End, Failure> {
        let Connection { origin, reader, writer } = broker;
        let mut from_broker = std::pin::pin!(self.carry_to_program(reader));
        let mut to_broker = std::pin::pin!(self.carry_to_broker(program, writer, origin, first));
        tokio::select! {
            // A refused login must end this before its second try is sent here.
            biased;
            end = &mut from_broker => match end? {
                End::LoginRefused => return Ok(End::LoginRefused),
                End::Closed => drop(timeout(CLOSING_TIME, to_broker).await),
            },
            outcome = &mut to_broker => {
                outcome?;
                drop(timeout(CLOSING_TIME, from_broker).await);
            }
        }
        Ok(End::Closed)
    }

    /// All that has been read is written at once, so a flood costs few system calls.
    async fn carry_to_program(&self, broker: &mut Reader) -> Result<End, Failure> {
        let answers = self.dialect.map(|dialect| (dialect, Finder::new(dialect.answer_mark())));
        let read_answer = |message: &Message| {
            let ((dialect, mark), text) = (answers.as_ref()?, &message.payload);
            if !message.is_data() || text.len() > LONGEST_REFUSAL || mark.find(text).is_none() {
                return None;
            }
            dialect.read_answer(&serde_json::from_slice(text).ok()?)
        };
        loop {
            let mut next = Some(broker.next().await?);
            let mut program = self.program.lock().await;
            while let Some(mut message) = next {
                if self.owners.accounts.context.is_read_only {
                    self.hide_tokens(&mut message);
                }
                let is_withheld = read_answer(&message).is_some_and(|answer| {
                    self.answered.notify_one();
                    self.requests.borrow_mut().note_answer(&answer, &message)
                });
                if is_withheld && self.logs_in() {
                    return Ok(End::LoginRefused);
                } else if message.is_close() {
                    release_refusals(&self.requests, &mut program);
                    program.send(&message).await?;
                    return Ok(End::Closed);
                } else if !is_withheld {
                    program.queue(&message);
                }
                next = broker.buffered()?;
            }
            program.flush().await?;
        }
    }

    /// A broker may repeat a request in its answer.
    fn hide_tokens(&self, message: &mut Message) {
        for account in self.requests.borrow().accounts().chain(&self.handshake.account) {
            if let Some(censor) = account.censor().filter(|it| it.finds_secret_in(&message.payload))
            {
                message.payload = Censoring::new(censor).pass(&message.payload, true);
            }
        }
    }

    /// Returns once the program's close has been passed on.
    async fn carry_to_broker(
        &self,
        program: &mut Reader,
        broker: &mut Writer,
        origin: &Url,
        mut first: Option<Message>,
    ) -> Result<(), Failure> {
        loop {
            self.repeat_refused(broker).await?;
            // What follows a login would be lost with a connection that the broker closes.
            let login = self.requests.borrow().awaited(|_| self.logs_in());
            if let Some(due) = login {
                self.wait_for_answer(due).await;
                continue;
            }
            let message = match first.take() {
                Some(message) => message,
                None => tokio::select! {
                    message = program.next() => message?,
                    () = self.answered.notified() => continue,
                },
            };
            self.check_is_allowed(&message)?;
            match self.owner_of(&message).await? {
                Some(account) => {
                    let token = self.token_when_due(&account, broker, origin).await?;
                    self.queue_request(broker, account, token, &message, false);
                }
                None => broker.queue(&message),
            }
            self.has_sent_data.update(|has| has || message.is_data());
            // If the broker has gone, its last messages are still to be read.
            if broker.flush().await.is_err() || message.is_close() {
                return Ok(());
            }
        }
    }

    fn check_is_allowed(&self, message: &Message) -> Result<(), Failure> {
        let Owners { accounts, site } = self.owners;
        if accounts.context.is_read_only
            && message.is_data()
            && !site.api.is_read_message(&message.payload)
        {
            self.owners.block("a websocket's message");
            return Err(Failure::Refused(CloseCode::Policy, BLOCKED.into()));
        }
        Ok(())
    }

    /// `None` if `message` has no token.
    async fn owner_of(&self, message: &Message) -> Result<Option<Rc<Account>>, Error> {
        let dialect = self.dialect.filter(|_| message.is_data());
        let found = dialect.and_then(|dialect| dialect.find_token(&message.payload));
        let Some((token, _)) = found else { return Ok(None) };
        self.owners.of(token.strip_prefix(SCHEME).unwrap_or(&token)).await.map(Some)
    }

    /// The current token of `account`, once a request with it may be sent.
    async fn token_when_due(
        &self,
        account: &Rc<Account>,
        broker: &mut Writer,
        origin: &Url,
    ) -> Result<String, Failure> {
        if self.owners.destination(account) != *origin {
            let cause = format!("the token of {} is for another origin", account.identity.name);
            let remedy = "open a websocket for each of the accounts";
            return Err(Error::new(ErrorCode::BadRequest, cause).remedy(remedy).into());
        }
        loop {
            // To close for want of a token would end the feeds that still run. With the last one,
            // the program gets the broker's own answer.
            let token = tokens::current(account).await.or_else(|error| {
                let latest = self.requests.borrow().latest_token(account).cloned();
                latest.inspect(|_| account.warn(&error.message)).ok_or(error)
            })?;
            let wait = self.requests.borrow().wait_before(account, &token);
            let Some(due) = wait else { return Ok(token) };
            self.wait_for_answer(due).await;
            self.repeat_refused(broker).await?;
        }
    }

    /// Sends each refused request again with the new token, or else passes its refusal on.
    async fn repeat_refused(&self, broker: &mut Writer) -> Result<(), Failure> {
        let next_report = || self.requests.borrow_mut().refused.front_mut()?.report.take();
        while let Some(report) = next_report() {
            let token = report.new_token().await;
            let refused = self.requests.borrow_mut().refused.pop_front();
            let Some(Refused { account, message, refusal, .. }) = refused else { break };
            match token {
                Ok(token) => {
                    self.queue_request(broker, account, token, &message, true);
                    // The other way finds out if the broker has gone.
                    let _ = broker.flush().await;
                }
                Err(error) => {
                    account.warn(&error.message);
                    self.program.lock().await.send(&refusal).await?;
                }
            }
        }
        Ok(())
    }

    /// Queues `message` with `token` in place of its own.
    fn queue_request(
        &self,
        broker: &mut Writer,
        account: Rc<Account>,
        token: String,
        message: &Message,
        is_second_try: bool,
    ) {
        let (dialect, text) = (self.dialect.expect("it has a token"), &message.payload);
        account.note_sending(&token);
        let payload = with_token(dialect, text, &token).expect("it has a token");
        broker.queue(&Message { opcode: message.opcode, payload: payload.into() });

        let is_short = text.len() <= LONGEST_KEPT;
        let json = is_short.then(|| serde_json::from_slice(text).ok()).flatten();
        let (subject, is_safe_twice) = dialect.read_request(&json.unwrap_or_default());
        // A new connection would lack the feeds that were started on this one.
        let would_lose_feeds = dialect.logs_in() && self.has_sent_data.get();
        let may_repeat = is_safe_twice && !is_second_try && !would_lose_feeds;
        let copy =
            may_repeat.then(|| Message { payload: Bytes::copy_from_slice(text), ..*message });
        let request = Request { account, token, subject, copy, is_second_try };
        self.requests.borrow_mut().note_sent(request);
    }

    async fn wait_for_answer(&self, due: Instant) {
        let _ = timeout_at(due, self.answered.notified()).await;
    }

    fn logs_in(&self) -> bool {
        self.dialect.is_some_and(|dialect| dialect.logs_in())
    }
}
