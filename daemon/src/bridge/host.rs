//! The host's side: lines in, lines out, and the requests that the bridge itself makes of it.

use std::io;
use std::time::Duration;

use bearerd_proto::{Error, Result};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter,
};
use tokio::sync::{oneshot, watch};
use tokio::time::sleep;

use super::message::{MAX_BYTES, Message, Object};
use super::outbox::{Outbox, Receiver};
use super::tasks::Waiters;
use crate::os;

pub const BUFFER_BYTES: usize = 64 << 10;
/// A host keeps its bridges for hours, so after this long without a message their memory goes back.
const IDLE_TIME: Duration = Duration::from_millis(500);

/// Writes a line to stderr, for the person who reads the host's log.
pub type Say = fn(&str);

/// The MCP host that started this bridge.
pub struct Host {
    pub outbox: Outbox,
    /// The bridge's own requests that the host has yet to answer.
    pub asked: Waiters,
    input_closed: watch::Sender<bool>,
}

impl Host {
    pub fn new(outbox: Outbox) -> Self {
        Self { outbox, asked: Waiters::default(), input_closed: watch::Sender::new(false) }
    }

    pub async fn send(&self, message: Message) {
        self.outbox.send(message).await;
    }

    pub fn close_input(&self) {
        self.input_closed.send_replace(true);
    }

    pub async fn input_closed(&self) {
        let _ = self.input_closed.subscribe().wait_for(|&closed| closed).await;
    }

    /// The host's reply. Dropping this cancels the request.
    pub async fn ask(&self, method: &str, params: &Object) -> Result<Message> {
        let request = Message::request(method, params);
        let (mut waiter, cancellation) = (self.asked.add(request.key()), request.cancellation());
        self.send(request).await;
        let mut guard = CancelOnDrop(&self.outbox, Some(cancellation));
        let reply = tokio::select! {
            biased;
            reply = waiter.arrival() => Some(reply),
            () = self.input_closed() => None,
        };
        guard.1 = None;
        let cause = "the server needs an answer from the host, which has closed its end";
        reply.ok_or_else(|| Error::setup(cause).remedy("keep stdin open"))
    }
}

/// Sends the cancellation that it still has when it is dropped.
struct CancelOnDrop<'a>(&'a Outbox, Option<Message>);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(cancellation) = self.1.take() {
            self.0.send_at_once(cancellation);
        }
    }
}

/// A line from the host, without its line break.
pub enum InputLine {
    Whole(Vec<u8>),
    /// The start of a line that is too long. The rest is yet to be skipped.
    TooLong(Vec<u8>),
}

/// `None` at the end of the input.
pub async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<InputLine>> {
    let mut line = Vec::new();
    if input.take(MAX_BYTES as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
        return Ok(None);
    }
    line.pop_if(|byte| *byte == b'\n');
    if line.len() > MAX_BYTES {
        return Ok(Some(InputLine::TooLong(line)));
    }
    if line.starts_with("\u{feff}".as_bytes()) {
        line.drain(..3);
    }
    line.truncate(line.trim_ascii_end().len());
    // It grew by doubling, and the limit on unanswered messages counts only their length.
    line.shrink_to_fit();
    Ok(Some(InputLine::Whole(line)))
}

/// Skips the rest of the line that begins with `read`, and gives its last few bytes.
pub async fn skip_line(
    input: &mut (impl AsyncBufRead + Unpin),
    mut read: Vec<u8>,
) -> io::Result<Vec<u8>> {
    loop {
        read = read.split_off(read.len().saturating_sub(1024));
        if read.ends_with(b"\n")
            || input.take(BUFFER_BYTES as u64).read_until(b'\n', &mut read).await? == 0
        {
            return Ok(read);
        }
    }
}

/// The only writer, so that a cancelled call cannot leave half a line. Once `finished`, it writes
/// what is queued and ends.
pub async fn write_lines(
    mut messages: Receiver,
    mut finished: oneshot::Receiver<()>,
    output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
    let mut was_busy = false;
    loop {
        let message = tokio::select! {
            biased;
            Some(message) = messages.recv() => message,
            _ = &mut finished => return output.flush().await,
            () = sleep(IDLE_TIME), if was_busy => {
                was_busy = false;
                os::release_freed_memory();
                continue;
            }
        };
        was_busy = true;
        output.write_all(&message.text).await?;
        output.write_all(b"\n").await?;
        if messages.is_empty() {
            output.flush().await?;
        }
    }
}
