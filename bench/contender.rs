//! A server as the measures see it: a socket, a request and the one right reply.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

#[derive(Clone)]
pub struct Contender {
    pub name: &'static str,
    pub socket: PathBuf,
    pub request: Vec<u8>,
    pub reply: Vec<u8>,
}

impl Contender {
    pub fn connect(&self) -> UnixStream {
        UnixStream::connect(&self.socket).expect("the server accepts")
    }

    /// One round trip. Any reply but the right one ends the run.
    pub fn fetch(&self, mut stream: &UnixStream) {
        let mut buffer = [0; 2048];
        let mut filled = 0;
        stream.write_all(&self.request).expect("the server reads");
        while filled < self.reply.len() {
            let count = stream.read(&mut buffer[filled..]).expect("the server answers");
            filled += count;
            let right = count > 0 && self.reply.starts_with(&buffer[..filled]);
            assert!(right, "{} gave a wrong reply", self.name);
        }
    }
}
