//! When a request arrived, which may be long before it is read: the process may have been stopped,
//! or the request may have lain in the accept queue or behind another on its connection.
//!
//! Linux tells when a connection's latest data came, which is the answer if nothing follows the
//! request. Otherwise the answer errs early: it is when the socket was last known to be empty.

use std::cell::Cell;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use memchr::memmem;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::task::coop::unconstrained;
use tokio::time::sleep;

use crate::clock::{self, Moment};
use crate::loopback::{Listener, PAUSE_AFTER_FAILED_ACCEPT};
use crate::os::SocketState;

const BEAT: Duration = Duration::from_millis(250);

/// Shows that the event loop runs. Whatever was ready at one beat has been polled by the next.
#[derive(Clone, Copy)]
struct Heartbeat {
    count: u64,
    previous: Moment,
    latest: Moment,
}

/// A time before which nothing that is still unread on a socket came.
#[derive(Clone)]
struct EmptySince {
    heartbeat: Rc<Cell<Heartbeat>>,
    time: Moment,
    /// The count of the beat after which we began to wait for the socket, if we are waiting.
    waiting_from: Option<u64>,
}

impl EmptySince {
    fn note_empty(&mut self) {
        self.time = self.heartbeat.get().latest;
    }

    fn note_waiting(&mut self) {
        self.waiting_from.get_or_insert(self.heartbeat.get().count);
    }

    /// The earliest that what has just been read can have come.
    fn note_ready(&mut self) -> Moment {
        let beat = self.heartbeat.get();
        if self.waiting_from.take().is_some_and(|from| beat.count >= from + 2) {
            self.time = beat.previous;
        }
        self.time
    }
}

/// Accepts connections whose requests can be dated.
pub struct Acceptor {
    listener: Listener,
    empty_since: EmptySince,
}

impl Acceptor {
    pub fn new(listener: Listener) -> Self {
        let now = clock::now();
        let heartbeat = Rc::new(Cell::new(Heartbeat { count: 0, previous: now, latest: now }));
        let beating = heartbeat.clone();
        tokio::task::spawn_local(async move {
            loop {
                sleep(BEAT).await;
                let Heartbeat { count, latest, .. } = beating.get();
                beating.set(Heartbeat { count: count + 1, previous: latest, latest: clock::now() });
            }
        });
        Self { listener, empty_since: EmptySince { heartbeat, time: now, waiting_from: None } }
    }

    pub async fn accept(&mut self) -> TimedStream {
        loop {
            let attempt = poll_fn(|context| {
                let accepted = self.listener.poll_accept(context);
                if accepted.is_pending() && self.empty_since.waiting_from.is_none() {
                    self.empty_since.note_empty();
                    self.empty_since.note_waiting();
                }
                accepted
            });
            // tokio would otherwise say "pending" of a queue that is not empty, to be fair.
            let accepted = unconstrained(attempt).await;
            let earliest = self.empty_since.note_ready();
            let Ok(stream) = accepted else {
                sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            };
            let last_read = Cell::new(LastRead { earliest, end: None });
            let arrivals = Rc::new(Arrivals { socket: SocketState::of(&stream), last_read });
            return TimedStream { stream, empty_since: self.empty_since.clone(), arrivals };
        }
    }
}

/// Dates the requests of one connection. hyper reads only when it holds no whole head, so the head
/// of the request that it hands over ends in the last read.
pub struct Arrivals {
    socket: SocketState,
    last_read: Cell<LastRead>,
}

#[derive(Clone, Copy)]
struct LastRead {
    earliest: Moment,
    /// If the read emptied the socket: when its last byte came, and how many follow its first head.
    end: Option<(Moment, u64)>,
}

impl Arrivals {
    /// When the request that hyper has just handed over arrived, at the earliest.
    pub fn of(&self, body_length: Option<u64>) -> Moment {
        let LastRead { earliest, end } = self.last_read.get();
        // Any further request from this read is not the one that was measured.
        self.last_read.set(LastRead { earliest, end: None });
        let is_alone = |&(_, after_head): &(Moment, u64)| Some(after_head) <= body_length;
        end.filter(is_alone).map_or(earliest, |(time, _)| time)
    }

    /// hyper does not notice this while a pipelined request lies in its buffer.
    pub fn has_caller_gone(&self) -> bool {
        self.socket.is_closed_by_peer()
    }
}

/// A caller's connection, which notes when what it reads came.
pub struct TimedStream {
    stream: TcpStream,
    empty_since: EmptySince,
    arrivals: Rc<Arrivals>,
}

impl TimedStream {
    pub fn arrivals(&self) -> Rc<Arrivals> {
        self.arrivals.clone()
    }

    fn note_read(&mut self, bytes: &[u8], is_emptied: bool, began: Moment) {
        let (earliest, mut end) = (self.empty_since.note_ready(), None);
        if is_emptied {
            self.empty_since.note_empty();
            // A head may also end in bare line feeds, or have begun its end in an earlier read.
            let is_head_end = |&at: &usize| bytes[at + 1..].starts_with(b"\r\n");
            let head_end = memchr::memchr_iter(b'\n', bytes).find(is_head_end);
            let is_plain = |&at: &usize| at > 1 && memmem::find(&bytes[..=at], b"\n\n").is_none();
            end = head_end.filter(is_plain).and_then(|at| {
                let age = clock::millis(self.arrivals.socket.since_last_data()?);
                Some((began.before(age), (bytes.len() - at - 3) as u64))
            });
        }
        self.arrivals.last_read.set(LastRead { earliest, end });
    }
}

impl AsyncRead for TimedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (filled, began) = (buffer.filled().len(), clock::now());
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        match read {
            Poll::Pending => self.empty_since.note_waiting(),
            _ => self.note_read(&buffer.filled()[filled..], buffer.remaining() > 0, began),
        }
        read
    }
}

impl AsyncWrite for TimedStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
