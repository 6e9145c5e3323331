//! Whole messages from one side of a websocket, and to it.
//!
//! Only the library's frame headers are used. Its sockets answer pings and closes themselves, and
//! a program's ping must test the broker, not us.

use std::io::{self, Cursor};
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout};
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

use crate::secret::random_bytes;

/// How long the rest of a message is waited for. Time in which nothing is read does not count.
const LONGEST_UNFINISHED: Duration = Duration::from_secs(10);
const LONGEST_CONTROL: usize = 125;
const READ_BYTES: usize = 16 << 10;

/// Who is at the other end.
#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    Program,
    Broker,
}

impl Peer {
    fn name(self) -> &'static str {
        if self == Self::Program { "the program" } else { "the broker" }
    }

    fn longest_message(self) -> usize {
        if self == Self::Program { 256 << 10 } else { 4 << 20 }
    }
}

#[derive(Clone)]
pub struct Message {
    pub opcode: OpCode,
    pub payload: Bytes,
}

impl Message {
    pub fn close(code: CloseCode, reason: &str) -> Self {
        let fits = |&end: &usize| reason.is_char_boundary(end);
        let end = (0..=LONGEST_CONTROL - 2).rfind(fits).unwrap_or_default();
        let payload = [&u16::from(code).to_be_bytes(), &reason.as_bytes()[..end]].concat();
        Self { opcode: OpCode::Control(Control::Close), payload: payload.into() }
    }

    pub fn is_close(&self) -> bool {
        self.opcode == OpCode::Control(Control::Close)
    }

    pub fn is_data(&self) -> bool {
        matches!(self.opcode, OpCode::Data(_))
    }
}

/// Why a websocket cannot go on.
pub enum Failure {
    /// A connection ended or broke.
    Lost,
    /// We close it with this code, for this cause.
    Refused(CloseCode, String),
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Self::Lost
    }
}

pub struct Reader {
    peer: Peer,
    stream: Box<dyn AsyncRead + Unpin>,
    buffer: BytesMut,
    /// The fragments so far of a message that has more.
    fragments: Option<(OpCode, BytesMut)>,
    /// How long the rest of the current message has been waited for.
    waited: Duration,
}

pub struct Writer {
    peer: Peer,
    stream: Box<dyn AsyncWrite + Unpin>,
    unsent: Vec<u8>,
    sent: usize,
}

/// `unread` came with the handshake, ahead of what `stream` gives.
pub fn split(
    peer: Peer,
    stream: impl AsyncRead + AsyncWrite + 'static,
    unread: Bytes,
) -> (Reader, Writer) {
    let (reader, writer) = tokio::io::split(stream);
    let (buffer, waited) = (unread.into(), Duration::ZERO);
    (
        Reader { peer, stream: Box::new(reader), buffer, fragments: None, waited },
        Writer { peer, stream: Box::new(writer), unsent: Vec::new(), sent: 0 },
    )
}

impl Reader {
    /// The next message. Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Message, Failure> {
        loop {
            if let Some(message) = self.buffered()? {
                return Ok(message);
            }
            self.fill().await?;
        }
    }

    /// The next message, if all of it has been read.
    pub fn buffered(&mut self) -> Result<Option<Message>, Failure> {
        while let Some((header, payload)) = self.frame()? {
            let (opcode, payload) = match (header.opcode, self.fragments.take()) {
                (OpCode::Control(_), fragments) => {
                    self.fragments = fragments;
                    (header.opcode, payload)
                }
                (OpCode::Data(Data::Continue), Some((opcode, mut start))) => {
                    start.extend_from_slice(&payload);
                    (opcode, start)
                }
                (OpCode::Data(Data::Text | Data::Binary), None) => (header.opcode, payload),
                _ => return Err(self.malformed()),
            };
            if !header.is_final {
                self.fragments = Some((opcode, payload));
                continue;
            }
            if self.fragments.is_none() {
                self.waited = Duration::ZERO;
            }
            return Ok(Some(Message { opcode, payload: payload.freeze() }));
        }
        Ok(None)
    }

    /// Drops all that the peer still sends. To close with some unread would reset the connection,
    /// and the peer might never see our last message.
    pub async fn discard_rest(&mut self) {
        let _ = tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await;
    }

    /// A frame is judged by its header, before its payload is waited for.
    fn frame(&mut self) -> Result<Option<(FrameHeader, BytesMut)>, Failure> {
        let mut cursor = Cursor::new(&self.buffer[..]);
        let parsed = FrameHeader::parse(&mut cursor).map_err(|_| self.malformed())?;
        let Some((header, length)) = parsed else { return Ok(None) };
        let start = cursor.position() as usize;
        let length = usize::try_from(length).unwrap_or(usize::MAX);
        let is_control = matches!(header.opcode, OpCode::Control(_));
        if [header.rsv1, header.rsv2, header.rsv3].contains(&true)
            || header.mask.is_some() != (self.peer == Peer::Program)
            || (is_control && (!header.is_final || length > LONGEST_CONTROL))
        {
            return Err(self.malformed());
        }
        let (most, earlier) = (self.peer.longest_message(), self.fragments.as_ref());
        if !is_control && length > most - earlier.map_or(0, |(_, start)| start.len()) {
            let cause = format!("{} sent a message of over {} KiB", self.peer.name(), most >> 10);
            return Err(Failure::Refused(CloseCode::Size, cause));
        }
        if self.buffer.len() < start + length {
            return Ok(None);
        }
        self.buffer.advance(start);
        let mut payload = self.buffer.split_to(length);
        if let Some(mask) = header.mask {
            apply(mask, &mut payload);
        }
        Ok(Some((header, payload)))
    }

    async fn fill(&mut self) -> Result<(), Failure> {
        let is_between_messages = self.buffer.is_empty() && self.fragments.is_none();
        self.buffer.reserve(READ_BYTES);
        let read = self.stream.read_buf(&mut self.buffer);
        let count = if is_between_messages {
            read.await?
        } else {
            let start = Instant::now();
            let read = timeout(LONGEST_UNFINISHED.saturating_sub(self.waited), read).await;
            self.waited += start.elapsed();
            read.ok().filter(|_| self.waited < LONGEST_UNFINISHED).ok_or_else(|| {
                let (peer, seconds) = (self.peer.name(), LONGEST_UNFINISHED.as_secs());
                let cause = format!("{peer} left a message unfinished for {seconds} s");
                Failure::Refused(CloseCode::Policy, cause)
            })??
        };
        if count == 0 { Err(Failure::Lost) } else { Ok(()) }
    }

    fn malformed(&self) -> Failure {
        let cause = format!("{} sent a malformed frame", self.peer.name());
        Failure::Refused(CloseCode::Protocol, cause)
    }
}

impl Writer {
    /// Adds `message`, as one frame, to what [`flush`](Self::flush) will write.
    pub fn queue(&mut self, message: &Message) {
        let mask = (self.peer == Peer::Broker).then(random_bytes);
        let header = FrameHeader { opcode: message.opcode, mask, ..FrameHeader::default() };
        header.format(message.payload.len() as u64, &mut self.unsent).expect("a Vec has room");
        let start = self.unsent.len();
        self.unsent.extend_from_slice(&message.payload);
        if let Some(mask) = mask {
            apply(mask, &mut self.unsent[start..]);
        }
    }

    /// If the future is dropped, the next one goes on where it stopped.
    pub async fn flush(&mut self) -> io::Result<()> {
        while self.sent < self.unsent.len() {
            match self.stream.write(&self.unsent[self.sent..]).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => self.sent += count,
            }
        }
        self.sent = 0;
        self.unsent.clear();
        self.unsent.shrink_to(4 * READ_BYTES);
        self.stream.flush().await
    }

    pub async fn send(&mut self, message: &Message) -> io::Result<()> {
        self.queue(message);
        self.flush().await
    }

    pub async fn shut_down(&mut self) -> io::Result<()> {
        self.flush().await?;
        self.stream.shutdown().await
    }
}

fn apply(mask: [u8; 4], payload: &mut [u8]) {
    payload.iter_mut().zip(mask.iter().cycle()).for_each(|(byte, mask)| *byte ^= mask);
}
