//! The kept connections to the account's origin.
//!
//! A waiting call holds none. It only sees to it that the pool has one ready for its turn, which a
//! client with a pool of its own would not allow. Nothing here follows a redirect or sends twice.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, LONGEST_REFUSAL, Result};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Request, StatusCode};
use tokio::sync::oneshot;
use tokio::time::sleep;
use url::{Position, Url};

use super::body::{Relayed, Reply};
use super::inbound::Descriptors;
use crate::clock::{self, Countdown, Millis, SECOND};
use crate::errors::stopping;
use crate::http::{self, Connector, Route};

/// Enough to connect again before a connection has been idle for too long.
const RENEWAL_LEAD: Millis = SECOND;
const RENEWAL_CHECK: Duration = Duration::from_millis(100);
/// Servers round their `Keep-Alive` time-outs, and a packet may have to be sent again.
const KEEP_ALIVE_MARGIN: Millis = SECOND;
/// A server that keeps no connection alive still waits for the first request on a new one.
const SHORTEST_NEW_LIFE: Millis = SECOND / 2;
/// How long a connection or a reply is still waited for after its call has given up.
const LONGEST_ABANDONED: Duration = Duration::from_secs(30);
/// Bounds the memory of each reply that is being relayed.
const BUFFER_BYTES: usize = 256 << 10;

/// The pool of connections to one origin.
pub struct Upstream {
    pub connector: Connector,
    host: HeaderValue,
    descriptors: Rc<Descriptors>,
    spare: RefCell<Vec<Connection>>,
    /// How long a connection may be idle by the last `Keep-Alive` that the broker sent.
    stated_life: Cell<Option<Millis>>,
    connecting: Tally,
    /// The work that goes on for calls that have given up.
    abandoned: Tally,
    /// The calls that are about to need a connection, and the orders among them.
    waiting_calls: Tally,
    waiting_orders: Tally,
}

/// A connection that no request is using.
pub struct Connection {
    sender: SendRequest<Relayed>,
    /// When this ends, the broker may be about to close it.
    life: Countdown,
    pub was_used: bool,
}

pub enum SendError {
    /// The connection was found closed before a byte of the request was written.
    Unsent(Box<Request<Relayed>>),
    /// The call may have run.
    Broken(hyper::Error),
}

/// Counts its own clones, so that a future which is dropped is no longer counted.
#[derive(Clone, Default)]
pub struct Tally(Rc<()>);

impl Tally {
    fn count(&self) -> usize {
        Rc::strong_count(&self.0) - 1
    }
}

impl Upstream {
    pub fn new(origin: &str, descriptors: Rc<Descriptors>) -> Result<Rc<Self>> {
        Self::by(Route::default(), &Url::parse(origin).map_err(|_| no_host())?, descriptors)
    }

    pub fn by(route: Route, origin: &Url, descriptors: Rc<Descriptors>) -> Result<Rc<Self>> {
        Ok(Rc::new(Self {
            host: origin[Position::BeforeHost..Position::AfterPort]
                .parse()
                .map_err(|_| no_host())?,
            connector: Connector::by(route, origin)?,
            descriptors,
            spare: RefCell::default(),
            stated_life: Cell::default(),
            connecting: Tally::default(),
            abandoned: Tally::default(),
            waiting_calls: Tally::default(),
            waiting_orders: Tally::default(),
        }))
    }

    /// Counts a call as one that will need a connection, until the result is dropped.
    pub fn announce(&self, is_order: bool) -> (Tally, Option<Tally>) {
        (self.waiting_calls.clone(), is_order.then(|| self.waiting_orders.clone()))
    }

    /// Returns once the pool has a connection for an announced call. Orders come first here too.
    pub async fn prepare(self: &Rc<Self>, is_order: bool) -> Result<()> {
        let waiting = if is_order { &self.waiting_orders } else { &self.waiting_calls };
        if self.prune() < waiting.count() {
            self.keep(self.connect().await?);
        }
        Ok(())
    }

    /// Replaces the pool's connections as they age, while a call waits. It never returns.
    pub async fn keep_prepared(self: &Rc<Self>) -> Infallible {
        loop {
            sleep(RENEWAL_CHECK).await;
            self.prune();
            let now = clock::now();
            let is_young = |life: &Countdown| life.left(now) > RENEWAL_LEAD.min(life.length() / 2);
            let young = self.spare.borrow().iter().filter(|spare| is_young(&spare.life)).count();
            if young + self.connecting.count() < self.waiting_calls.count() {
                let Ok(connection) = self.connect().await else { return pending().await };
                self.keep(connection);
            }
        }
    }

    /// The youngest spare connection that is ready, and that no order needs.
    pub fn take(&self, is_order: bool) -> Option<Connection> {
        let left_for_orders = if is_order { 0 } else { self.waiting_orders.count() };
        if self.prune() <= left_for_orders {
            return None;
        }
        let mut spare = self.spare.borrow_mut();
        let ready = spare.iter().rposition(|spare| spare.sender.is_ready())?;
        Some(spare.remove(ready))
    }

    /// Puts a connection into the pool.
    pub fn keep(&self, connection: Connection) {
        let most = self.descriptors.most_spare_connections().max(self.waiting_calls.count());
        let mut spare = self.spare.borrow_mut();
        spare.push(connection);
        if spare.len() > most {
            spare.remove(0);
        }
    }

    /// A new connection. One that is too slow for this call goes into the pool, for the next.
    pub async fn connect(self: &Rc<Self>) -> Result<Connection> {
        let (upstream, counted) = (self.clone(), self.connecting.clone());
        let handshake = async move { upstream.handshake(counted).await };
        self.outlasting(handshake, Self::keep).await
    }

    /// The outcome of `work` on a connection. If the call gives up, the work goes on for a while,
    /// and its result goes to `unclaimed`. Only a few do at once, since each takes a descriptor.
    pub async fn outlasting<T: 'static>(
        self: &Rc<Self>,
        work: impl Future<Output = Result<T>> + 'static,
        unclaimed: fn(&Self, T),
    ) -> Result<T> {
        let (upstream, (mut to_call, outcome)) = (self.clone(), oneshot::channel());
        tokio::task::spawn_local(async move {
            let too_long_abandoned = async {
                to_call.closed().await;
                let abandoned = upstream.abandoned.clone();
                if abandoned.count() <= upstream.descriptors.most_spare_connections() {
                    sleep(LONGEST_ABANDONED).await;
                }
            };
            let outcome = tokio::select! {
                outcome = work => outcome,
                () = too_long_abandoned => return,
            };
            if let Err(Ok(result)) = to_call.send(outcome) {
                unclaimed(&upstream, result);
            }
        });
        outcome.await.map_err(|_| stopping())?
    }

    async fn handshake(&self, _counted: Tally) -> Result<Connection> {
        let stream = self.connector.connect().await?;
        let failed = |error| self.connector.failed(&error);
        let mut client = http1::Builder::new();
        // Some programs look a reply's headers up by the broker's exact spelling.
        client.max_buf_size(BUFFER_BYTES).preserve_header_case(true);
        let (mut sender, connection) = client.handshake(stream).await.map_err(failed)?;
        tokio::task::spawn_local(connection);
        sender.ready().await.map_err(failed)?;
        let life = self.stated_life.get().map(|life| life.max(SHORTEST_NEW_LIFE));
        Ok(Connection { sender, life: idle_life(life), was_used: false })
    }

    /// Drops the spare connections that are no longer safe, and counts the rest.
    fn prune(&self) -> usize {
        let (now, mut spare) = (clock::now(), self.spare.borrow_mut());
        spare.retain(|spare| !spare.sender.is_closed() && spare.life.left(now) > 0);
        spare.len()
    }

    /// Sends `request` to the origin. The reply's body has been read for as long as it
    /// `may_be_refusal`, and the connection returns to the pool when the rest has been.
    pub async fn send(
        self: &Rc<Self>,
        Connection { mut sender, .. }: Connection,
        mut request: Request<Relayed>,
        may_be_refusal: impl Fn(StatusCode, &[u8]) -> bool,
    ) -> Result<Reply, SendError> {
        let headers = request.headers_mut();
        headers.insert(header::HOST, self.host.clone());
        // A refusal and the secret can be recognized only in plain text.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(http::USER_AGENT));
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

        // Some servers state it only in a connection's first reply.
        self.stated_life.update(|last| stated_life(&head.headers).or(last));
        let upstream = self.clone();
        body.at_end(move || {
            // Counting from the send allows for the link both ways, however slow it is.
            let left = |life| Countdown::new(sent, life).left(clock::now());
            let life = idle_life(upstream.stated_life.get().map(left));
            upstream.keep(Connection { sender, life, was_used: true });
        });
        Ok(Reply::from_parts(head, body))
    }
}

fn no_host() -> Error {
    Error::setup("the base URL has no usable host").remedy("check it")
}

/// How long a connection may be idle from now on: as the broker has `stated`, within our own limit.
fn idle_life(stated: Option<Millis>) -> Countdown {
    let life = stated.unwrap_or(Millis::MAX).min(clock::millis(http::LONGEST_IDLE));
    Countdown::new(clock::now(), life)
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
