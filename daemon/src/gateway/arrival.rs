//! When a request arrived, which may be long before it is read: the process may have been stopped,
//! or the request may have lain in the accept queue or behind another on its connection.
//!
//! Linux tells when a connection's latest data came, which is the answer if nothing follows the
//! request. Otherwise the answer errs early: it is when the socket was last known to be empty.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use memchr::memmem;
use tokio::io::{AsyncRead, Join, ReadBuf};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::task::coop::unconstrained;
use tokio::time::sleep;

use crate::clock::{self, Moment};
use crate::loopback::{Listener, PAUSE_AFTER_FAILED_ACCEPT};
use crate::os::SocketState;

const TICK: Duration = Duration::from_millis(250);

/// The last two ticks of a timer, which show that the event loop ran then. Whatever was ready at
/// one tick has been polled by the next.
#[derive(Clone, Copy)]
struct Ticks {
    count: u64,
    previous: Moment,
    latest: Moment,
}

/// A time before which nothing that is still unread on a socket came.
#[derive(Clone)]
struct EmptySince {
    ticks: Rc<Cell<Ticks>>,
    time: Moment,
    /// The count of the tick after which we began to wait for the socket, if we are waiting.
    waiting_from: Option<u64>,
}

impl EmptySince {
    fn note_empty(&mut self) {
        self.time = self.ticks.get().latest;
    }

    fn note_waiting(&mut self) {
        self.waiting_from.get_or_insert(self.ticks.get().count);
    }

    /// The earliest that what has just been read can have come.
    fn note_ready(&mut self) -> Moment {
        let ticks = self.ticks.get();
        if self.waiting_from.take().is_some_and(|from| ticks.count >= from + 2) {
            self.time = ticks.previous;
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
        let ticks = Rc::new(Cell::new(Ticks { count: 0, previous: now, latest: now }));
        let ticking = ticks.clone();
        tokio::task::spawn_local(async move {
            loop {
                sleep(TICK).await;
                let Ticks { count, latest, .. } = ticking.get();
                ticking.set(Ticks { count: count + 1, previous: latest, latest: clock::now() });
            }
        });
        Self { listener, empty_since: EmptySince { ticks, time: now, waiting_from: None } }
    }

    pub async fn accept(&mut self) -> (TimedStream, Rc<Arrivals>) {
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
            let (socket, is_encrypted) = (SocketState::of(&stream), Cell::new(false));
            let arrivals = Rc::new(Arrivals { socket, is_encrypted, last_read });
            let ((stream, writer), empty_since) = (stream.into_split(), self.empty_since.clone());
            let reader = TimedReader { stream, empty_since, arrivals: arrivals.clone() };
            return (tokio::io::join(reader, writer), arrivals);
        }
    }
}

/// Dates the requests of one connection. hyper reads only when it holds no whole head, so the head
/// of the request that it hands over ends in the last read.
pub struct Arrivals {
    pub socket: SocketState,
    /// If so, the bytes that are read do not show where a request ends.
    pub is_encrypted: Cell<bool>,
    last_read: Cell<LastRead>,
}

#[derive(Clone, Copy)]
struct LastRead {
    /// None of its bytes came before this.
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
        end.filter(|end| is_alone(end) && !self.is_encrypted.get())
            .map_or(earliest, |(time, _)| time)
    }
}

/// A program's connection, whose reads are dated.
pub type TimedStream = Join<TimedReader, OwnedWriteHalf>;

/// Notes in [`Arrivals`] when what it reads came.
pub struct TimedReader {
    stream: OwnedReadHalf,
    empty_since: EmptySince,
    arrivals: Rc<Arrivals>,
}

impl TimedReader {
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

impl AsyncRead for TimedReader {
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
