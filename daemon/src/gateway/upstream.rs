//! The kept connections to the account's origin.
//!
//! A caller holds a connection before it asks for its turn, which a client with a pool of its own
//! would not allow. Nothing here follows a redirect or sends twice.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;

use bearerd_proto::{Error, LONGEST_REFUSAL, Result};
use hyper::Request;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{self, HeaderMap, HeaderValue};
use tokio::time::sleep;
use url::{Position, Url};

use super::Reply;
use super::body::Relayed;
use crate::clock::{self, Countdown, Millis, SECOND};
use crate::errors::stopping;
use crate::http::{self, Connector};

/// Enough to connect again before a connection has been idle for too long.
const RENEWAL_LEAD: Millis = SECOND;
const MOST_IDLE: usize = 32;
/// Bounds the memory of each reply in flight.
const BUFFER_BYTES: usize = 256 << 10;

pub struct Upstream {
    connector: Connector,
    host: HeaderValue,
    idle: RefCell<Vec<(SendRequest<Relayed>, Countdown)>>,
}

impl Upstream {
    pub fn new(origin: &Url) -> Result<Rc<Self>> {
        let host = origin[Position::BeforeHost..Position::AfterPort].parse();
        let host = host.map_err(|_| Error::setup("the base URL has no usable host; check it"))?;
        Ok(Rc::new(Self { connector: Connector::new(origin)?, host, idle: RefCell::default() }))
    }

    /// Makes a request's headers those of one to this origin.
    pub fn address(&self, headers: &mut HeaderMap) {
        headers.insert(header::HOST, self.host.clone());
        // A refusal and the secret can be recognised only in plain text.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(http::USER_AGENT));
    }

    /// A connection that is ready for a request.
    pub async fn line(self: &Rc<Self>) -> Result<Line> {
        while let Some(mut line) = self.kept() {
            if line.sender().ready().await.is_ok() {
                return Ok(line);
            }
        }
        self.new_line().await
    }

    async fn new_line(self: &Rc<Self>) -> Result<Line> {
        // A task of its own, so that a connection too slow for this call is there for the next.
        let connecting = tokio::task::spawn_local(self.clone().connect());
        connecting.await.map_err(|_| stopping())?
    }

    fn kept(self: &Rc<Self>) -> Option<Line> {
        let (now, mut idle) = (clock::now(), self.idle.borrow_mut());
        idle.retain(|(sender, life)| !sender.is_closed() && life.left(now) > 0);
        let (sender, life) = idle.pop()?;
        Some(Line { upstream: self.clone(), sender: Some(sender), life })
    }

    fn keep(&self, sender: SendRequest<Relayed>, life: Countdown) {
        let mut idle = self.idle.borrow_mut();
        if idle.len() < MOST_IDLE {
            idle.push((sender, life));
        }
    }

    async fn connect(self: Rc<Self>) -> Result<Line> {
        let stream = self.connector.connect().await?;
        let failed = |error| self.connector.failed(&error);
        let mut client = http1::Builder::new();
        // Some servers look a reply's headers up by the broker's exact spelling.
        client.max_buf_size(BUFFER_BYTES).preserve_header_case(true);
        let (mut sender, connection) = client.handshake(stream).await.map_err(failed)?;
        tokio::task::spawn_local(connection);
        sender.ready().await.map_err(failed)?;
        Ok(Line { upstream: self.clone(), sender: Some(sender), life: idle_from_now() })
    }
}

fn idle_from_now() -> Countdown {
    Countdown::new(clock::now(), clock::millis(http::LONGEST_IDLE))
}

/// One connection, for one request. Unused, it goes back to the others.
pub struct Line {
    upstream: Rc<Upstream>,
    sender: Option<SendRequest<Relayed>>,
    life: Countdown,
}

impl Line {
    fn sender(&mut self) -> &mut SendRequest<Relayed> {
        self.sender.as_mut().expect("only sending takes it")
    }

    /// Keeps this connection young while its call waits. It never returns.
    pub async fn keep_fresh(&mut self) -> Infallible {
        loop {
            sleep(clock::duration(self.life.left(clock::now()) - RENEWAL_LEAD)).await;
            match self.upstream.new_line().await {
                Ok(line) => *self = line,
                Err(_) => return std::future::pending().await,
            }
        }
    }

    /// This one if it is still open, or else another that needs no waiting for.
    pub fn or_spare(mut self) -> Option<Self> {
        if self.sender().is_ready() {
            return Some(self);
        }
        let mut spare = self.upstream.kept()?;
        spare.sender().is_ready().then_some(spare)
    }

    /// The reply, of which enough has been read to tell a complaint.
    pub async fn send(mut self, request: Request<Relayed>) -> hyper::Result<Reply> {
        let mut sender = self.sender.take().expect("only sending takes it");
        let (head, body) = sender.send_request(request).await?.into_parts();
        let kind = head.headers.get(header::CONTENT_TYPE);
        let mut body = if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
        {
            Relayed::unread(body)
        } else {
            Relayed::read(body, LONGEST_REFUSAL).await?
        };
        let upstream = self.upstream.clone();
        body.at_end(move || upstream.keep(sender, idle_from_now()));
        Ok(Reply::from_parts(head, body))
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if let Some(sender) = self.sender.take() {
            self.upstream.keep(sender, self.life);
        }
    }
}
