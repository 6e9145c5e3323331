//! The kept connections to the account's origin.
//!
//! A waiting call holds none. It only sees to it that the pool has one ready for its turn, which a
//! client with a pool of its own would not allow. Nothing here follows a redirect or sends twice.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode, LONGEST_REFUSAL, Result};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Request, StatusCode};
use tokio::task::JoinHandle;
use tokio::time::sleep;
use url::{Position, Url};

use super::Reply;
use super::body::Relayed;
use super::descriptors::Descriptors;
use crate::clock::{self, Countdown, Millis, SECOND};
use crate::errors::stopping;
use crate::http::{self, Connector};

/// Enough to connect again before a connection has been idle for too long.
const RENEWAL_LEAD: Millis = SECOND;
const RENEWAL_CHECK: Duration = Duration::from_millis(100);
/// Servers round their `Keep-Alive` time-outs, and a packet may have to be sent again.
const KEEP_ALIVE_MARGIN: Millis = SECOND;
/// A server that keeps no connection alive still waits for the first request on a new one.
const SHORTEST_NEW_LIFE: Millis = SECOND / 2;
/// Bounds the memory of each reply in flight.
const BUFFER_BYTES: usize = 256 << 10;

pub struct Upstream {
    connector: Connector,
    host: HeaderValue,
    descriptors: Rc<Descriptors>,
    spare: RefCell<Vec<Spare>>,
    /// How long a connection may be idle by the last `Keep-Alive` that the broker sent.
    stated_life: Cell<Option<Millis>>,
    connecting: Cell<usize>,
    /// The calls that are about to need a connection, and the orders among them.
    waiting_calls: Cell<usize>,
    waiting_orders: Cell<usize>,
}

struct Spare {
    sender: SendRequest<Relayed>,
    life: Countdown,
    was_used: bool,
}

impl Upstream {
    pub fn new(origin: &Url, descriptors: Rc<Descriptors>) -> Result<Rc<Self>> {
        let host = origin[Position::BeforeHost..Position::AfterPort].parse();
        let host =
            host.map_err(|_| Error::setup("the base URL has no usable host").remedy("check it"))?;
        let (spare, stated_life, connecting, waiting_calls, waiting_orders) = Default::default();
        Ok(Rc::new(Self {
            connector: Connector::new(origin)?,
            host,
            descriptors,
            spare,
            stated_life,
            connecting,
            waiting_calls,
            waiting_orders,
        }))
    }

    /// Makes a request's headers those of one to this origin.
    pub fn address(&self, headers: &mut HeaderMap) {
        headers.insert(header::HOST, self.host.clone());
        // A refusal and the secret can be recognised only in plain text.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(http::USER_AGENT));
    }

    pub fn demand(self: &Rc<Self>, is_order: bool) -> ConnectionDemand<'_> {
        self.waiting_calls.update(|count| count + 1);
        self.waiting_orders.update(|count| count + usize::from(is_order));
        ConnectionDemand { upstream: self, is_order }
    }

    /// A new connection.
    pub async fn connect(self: &Rc<Self>) -> Result<UpstreamConnection> {
        let mut attempt = self.spawn_connect();
        (&mut attempt.task).await.map_err(|_| stopping())?
    }

    fn spawn_connect(self: &Rc<Self>) -> ConnectAttempt<'_> {
        self.connecting.update(|count| count + 1);
        let connecting = Connecting(self.clone());
        let task = tokio::task::spawn_local(async move { connecting.0.handshake().await });
        ConnectAttempt { upstream: self, task }
    }

    async fn handshake(self: &Rc<Self>) -> Result<UpstreamConnection> {
        let stream = self.connector.connect().await?;
        let failed = |error| self.connector.failed(&error);
        let mut client = http1::Builder::new();
        // Some servers look a reply's headers up by the broker's exact spelling.
        client.max_buf_size(BUFFER_BYTES).preserve_header_case(true);
        let (mut sender, connection) = client.handshake(stream).await.map_err(failed)?;
        tokio::task::spawn_local(connection);
        sender.ready().await.map_err(failed)?;
        let longest = clock::millis(http::LONGEST_IDLE);
        let life = self.stated_life.get().map_or(longest, |life| life.max(SHORTEST_NEW_LIFE));
        let life = Countdown::new(clock::now(), life.min(longest));
        let spare = Some(Spare { sender, life, was_used: false });
        Ok(UpstreamConnection { upstream: self.clone(), spare })
    }

    /// Drops the spare connections that are no longer safe, and counts the rest.
    fn prune(&self) -> usize {
        let (now, mut spare) = (clock::now(), self.spare.borrow_mut());
        spare.retain(|spare| !spare.sender.is_closed() && spare.life.left(now) > 0);
        spare.len()
    }

    fn keep(&self, connection: Spare) {
        let most = self.descriptors.most_spare_connections().max(self.waiting_calls.get());
        let mut spare = self.spare.borrow_mut();
        spare.push(connection);
        if spare.len() > most {
            spare.remove(0);
        }
    }
}

/// Counts a connection that is being made.
struct Connecting(Rc<Upstream>);

impl Drop for Connecting {
    fn drop(&mut self) {
        self.0.connecting.update(|count| count - 1);
    }
}

/// Outlives its caller, so that a connection too slow for this call is there for the next. Only a
/// few do, or callers that keep giving up would use up the descriptors.
struct ConnectAttempt<'a> {
    upstream: &'a Upstream,
    task: JoinHandle<Result<UpstreamConnection>>,
}

impl Drop for ConnectAttempt<'_> {
    fn drop(&mut self) {
        if self.upstream.connecting.get() > self.upstream.descriptors.most_spare_connections() {
            self.task.abort();
        }
    }
}

/// A call's notice that it will need a connection. Orders come first in the pool too.
pub struct ConnectionDemand<'a> {
    upstream: &'a Rc<Upstream>,
    is_order: bool,
}

impl ConnectionDemand<'_> {
    /// Returns once the pool has a connection for this call.
    pub async fn warm_up(&self) -> Result<()> {
        let Upstream { waiting_calls, waiting_orders, .. } = &**self.upstream;
        let needed = if self.is_order { waiting_orders } else { waiting_calls };
        if self.upstream.prune() < needed.get() {
            drop(Box::pin(self.upstream.connect()).await?);
        }
        Ok(())
    }

    /// Replaces the pool's connections as they age, while the call waits. It never returns.
    pub async fn keep_warm(&self) -> Infallible {
        let upstream = self.upstream;
        loop {
            sleep(RENEWAL_CHECK).await;
            upstream.prune();
            let now = clock::now();
            let is_young =
                |spare: &&Spare| spare.life.left(now) > RENEWAL_LEAD.min(spare.life.length() / 2);
            let young = upstream.spare.borrow().iter().filter(is_young).count();
            if young + upstream.connecting.get() < upstream.waiting_calls.get()
                && Box::pin(upstream.connect()).await.is_err()
            {
                return std::future::pending().await;
            }
        }
    }

    /// The youngest connection that needs no waiting for.
    pub fn take(&self) -> Option<UpstreamConnection> {
        let left_for_orders = if self.is_order { 0 } else { self.upstream.waiting_orders.get() };
        if self.upstream.prune() <= left_for_orders {
            return None;
        }
        let mut spare = self.upstream.spare.borrow_mut();
        let ready = spare.iter().rposition(|spare| spare.sender.is_ready())?;
        Some(UpstreamConnection {
            upstream: self.upstream.clone(),
            spare: Some(spare.remove(ready)),
        })
    }
}

impl Drop for ConnectionDemand<'_> {
    fn drop(&mut self) {
        self.upstream.waiting_calls.update(|count| count - 1);
        self.upstream.waiting_orders.update(|count| count - usize::from(self.is_order));
    }
}

pub enum SendError {
    /// The connection was found closed before a byte of the request was written.
    Unsent(Box<Request<Relayed>>),
    /// The call may have run.
    Broken(hyper::Error),
}

pub fn closed_early() -> Error {
    let cause = "a call was not sent: the broker closed a new connection at once";
    Error::new(ErrorCode::IssuerUnavailable, cause).remedy("try again").retry_after(1)
}

/// One connection, for one request. Unused, it goes back to the pool.
pub struct UpstreamConnection {
    upstream: Rc<Upstream>,
    spare: Option<Spare>,
}

impl UpstreamConnection {
    pub fn was_used(&self) -> bool {
        self.spare.as_ref().is_some_and(|spare| spare.was_used)
    }

    /// The reply, whose body has been read for as long as it `may_be_refusal`.
    pub async fn send(
        mut self,
        request: Request<Relayed>,
        may_be_refusal: impl Fn(StatusCode, &[u8]) -> bool,
    ) -> Result<Reply, SendError> {
        let mut sender = self.spare.take().expect("only sending takes it").sender;
        let sent = clock::now();
        let reply = sender.try_send_request(request).await.map_err(|mut error| {
            let unsent = error.take_message().map(Box::new);
            unsent.map_or_else(|| SendError::Broken(error.into_error()), SendError::Unsent)
        })?;
        let (head, body) = reply.into_parts();
        let kind = head.headers.get(header::CONTENT_TYPE);
        let is_events = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let wants_more = |start: &[u8]| !is_events && may_be_refusal(head.status, start);
        let body = Relayed::read_while(body, LONGEST_REFUSAL, wants_more).await;
        let mut body = body.map_err(SendError::Broken)?;

        let upstream = self.upstream.clone();
        // Some servers state it only in a connection's first reply.
        upstream.stated_life.update(|last| stated_life(&head.headers).or(last));
        body.at_end(move || {
            let now = clock::now();
            // Counting from the send allows for the link both ways, however slow it is.
            let stated =
                upstream.stated_life.get().map(|life| Countdown::new(sent, life).left(now));
            let life = stated.unwrap_or(Millis::MAX).min(clock::millis(http::LONGEST_IDLE));
            upstream.keep(Spare { sender, life: Countdown::new(now, life), was_used: true });
        });
        Ok(Reply::from_parts(head, body))
    }
}

impl Drop for UpstreamConnection {
    fn drop(&mut self) {
        if let Some(spare) = self.spare.take() {
            self.upstream.keep(spare);
        }
    }
}

/// The `timeout` of a reply's `Keep-Alive`, less a margin.
fn stated_life(headers: &HeaderMap) -> Option<Millis> {
    let lists = headers.get_all("keep-alive").iter().filter_map(|list| list.to_str().ok());
    let parameters = lists.flat_map(|list| list.split([',', ';']));
    let timeouts = parameters.filter_map(|parameter| {
        let (name, value) = parameter.split_once('=')?;
        let seconds: f64 = value.trim().trim_matches('"').parse().ok()?;
        name.trim().eq_ignore_ascii_case("timeout").then(|| seconds.clamp(0.0, 3600.0))
    });
    let timeout = timeouts.map(|seconds| (seconds * 1000.0) as Millis).min()?;
    Some(timeout - KEEP_ALIVE_MARGIN.min(timeout / 2))
}
