//! The host's side: lines in, lines out, and the requests that the bridge itself makes of it.

use std::io;
use std::time::Duration;

use bearerd_proto::{Error, Result};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter,
};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::sleep;

use super::message::{MAX_BYTES, Message, Object, own_id};
use super::tasks::Waiters;
use crate::os;

/// Past this many unread messages, the server is made to wait for the host.
const QUEUE: usize = 32;
pub const BUFFER_BYTES: usize = 64 << 10;
/// A host keeps its bridges for hours, so after this long without a message their memory goes back.
const LULL: Duration = Duration::from_millis(500);

/// Where the messages of a stream go.
pub type Sink = mpsc::Sender<Message>;

pub fn channel() -> (Sink, mpsc::Receiver<Message>) {
    mpsc::channel(QUEUE)
}

pub struct Host {
    pub sink: Sink,
    pub asked: Waiters,
    input_closed: watch::Sender<bool>,
}

impl Host {
    pub fn new(sink: Sink) -> Self {
        Self { sink, asked: Waiters::default(), input_closed: watch::Sender::new(false) }
    }

    pub async fn send(&self, message: Message) {
        // If the host has stopped reading, the bridge is ending.
        let _ = self.sink.send(message).await;
    }

    pub fn close_input(&self) {
        self.input_closed.send_replace(true);
    }

    pub async fn input_closed(&self) {
        let _ = self.input_closed.subscribe().wait_for(|&closed| closed).await;
    }

    /// The host's reply. Dropping this withdraws the question.
    pub async fn ask(&self, method: &str, params: &Object) -> Result<Message> {
        let id = own_id();
        let request = Message::call(Some(&id), method, params);
        let mut waiter = self.asked.add(request.key());
        self.send(request).await;
        let mut withdrawal = Withdrawal(&self.sink, Some(Message::cancellation(&id)));
        let reply = tokio::select! {
            biased;
            reply = waiter.arrival() => Ok(reply),
            () = self.input_closed() => Err(Error::setup("the server needs an answer from the host, which has closed its end").remedy("keep stdin open")),
        };
        withdrawal.1 = None;
        reply
    }
}

struct Withdrawal<'a>(&'a Sink, Option<Message>);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        let _ = self.1.take().map(|cancellation| self.0.try_send(cancellation));
    }
}

pub enum Line {
    Whole(Vec<u8>),
    /// The start of one that is too long. The rest is yet to be skipped.
    TooLong(Vec<u8>),
}

/// `None` at the end of the input.
pub async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    if input.take(MAX_BYTES as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
        return Ok(None);
    }
    line.pop_if(|byte| *byte == b'\n');
    if line.len() > MAX_BYTES {
        return Ok(Some(Line::TooLong(line)));
    }
    if line.starts_with("\u{feff}".as_bytes()) {
        line.drain(..3);
    }
    line.truncate(line.trim_ascii_end().len());
    Ok(Some(Line::Whole(line)))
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
    mut messages: mpsc::Receiver<Message>,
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
            () = sleep(LULL), if was_busy => {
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
