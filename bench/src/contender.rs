//! A server as the measures see it: a socket, a request and the one right reply.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use crate::process::Process;
use crate::rounds::median_micros;

const FETCHES_A_TURN: usize = 300;
const HEAD_END: &[u8] = b"\r\n\r\n";

#[derive(Clone)]
pub struct Contender {
    pub name: &'static str,
    pub socket: PathBuf,
    pub request: Vec<u8>,
    /// Of an HTTP reply only the body, since its head tells the time.
    pub reply: Vec<u8>,
    /// Whether a connection serves more than one request.
    pub keeps_connections: bool,
}

/// A contender and its running process.
pub struct Server {
    pub contender: Contender,
    pub process: Process,
}

impl Contender {
    /// Takes the first reply as the right one. It must hold `token`.
    pub fn learn(name: &'static str, socket: PathBuf, request: Vec<u8>, token: &str) -> Self {
        let mut this = Self { name, socket, request, reply: Vec::new(), keeps_connections: true };
        let (mut stream, mut read) = (this.connect(), Vec::new());
        stream.write_all(&this.request).expect("the server reads");
        // Each of them writes a reply in one piece.
        read.resize(token.len() + 4096, 0);
        let count = stream.read(&mut read).expect("the server answers");
        let text = String::from_utf8_lossy(&read[..count]);
        assert!(text.contains(token), "{name} did not give the token: {text}");
        this.reply = body(&read[..count]).into();
        this
    }

    pub fn connect(&self) -> UnixStream {
        UnixStream::connect(&self.socket).expect("the server accepts")
    }

    pub fn ask(&self, mut stream: &UnixStream) {
        stream.write_all(&self.request).expect("the server reads");
    }

    /// Reads a whole reply. Any but the right one ends the run.
    pub fn check(&self, mut stream: &UnixStream, buffer: &mut [u8]) {
        let mut filled = 0;
        loop {
            let count = stream.read(&mut buffer[filled..]).expect("the server answers");
            filled += count;
            let so_far = body(&buffer[..filled]);
            if self.is_right(so_far) {
                return;
            }
            assert!(count > 0 && self.reply.starts_with(so_far), "a wrong reply of {}", self.name);
        }
    }

    /// Whether `reply` is the first one, but for the falling seconds that the daemon's ends with.
    pub fn is_right(&self, reply: &[u8]) -> bool {
        fn split(line: &[u8]) -> Option<(&[u8], u64)> {
            let line = line.strip_suffix(b"}\n")?;
            let (start, seconds) = line.split_at(line.iter().rposition(|&byte| byte == b':')? + 1);
            let seconds = str::from_utf8(seconds).ok()?.parse().ok()?;
            start.ends_with(b"\"expires_in\":").then_some((start, seconds))
        }
        reply == self.reply
            || split(reply)
                .zip(split(&self.reply))
                .is_some_and(|(now, first)| now.0 == first.0 && now.1 < first.1)
    }

    /// Has room for the reply.
    pub fn buffer(&self) -> Vec<u8> {
        vec![0; self.reply.len() + 1024]
    }

    pub fn fetch(&self, stream: &UnixStream, buffer: &mut [u8]) {
        self.ask(stream);
        self.check(stream, buffer);
    }

    /// The median time of a fetch on one connection.
    pub fn kept_micros(&self) -> f64 {
        let (stream, mut buffer) = (self.connect(), self.buffer());
        median_micros(FETCHES_A_TURN, || self.fetch(&stream, &mut buffer))
    }

    /// The median time to connect, fetch and close.
    pub fn connecting_micros(&self) -> f64 {
        let mut buffer = self.buffer();
        median_micros(FETCHES_A_TURN, || self.fetch(&self.connect(), &mut buffer))
    }
}

fn body(reply: &[u8]) -> &[u8] {
    if !reply.starts_with(b"HTTP/1.1 200") {
        return reply;
    }
    let head = reply.windows(HEAD_END.len()).position(|bytes| bytes == HEAD_END);
    head.map_or(&[], |length| &reply[length + HEAD_END.len()..])
}
