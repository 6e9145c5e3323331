//! A lean client on one kept connection.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use bytes::Bytes;

use crate::issuer::{self, USUAL};

pub struct Caller {
    stream: BufReader<TcpStream>,
    request: String,
    body: Vec<u8>,
    wanted: Bytes,
}

impl Caller {
    /// One that asks `address` for replies as long as `wanted`.
    pub fn new(address: &str, wanted: Bytes) -> Self {
        let stream = TcpStream::connect(address).expect("the contender accepts");
        stream.set_nodelay(true).expect("the socket is open");
        let body = r#"{"t1102InBlock":{"shcode":"005930"}}"#;
        let request = format!(
            "POST /{} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {}\r\ntr_cd: t1102\r\n\
             tr_cont: N\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            wanted.len(),
            issuer::token(USUAL),
            body.len()
        );
        Self { stream: BufReader::new(stream), request, body: Vec::new(), wanted }
    }

    /// In microseconds. The reply is checked once the clock has stopped.
    pub fn time_a_call(&mut self) -> f64 {
        let start = Instant::now();
        self.stream.get_mut().write_all(self.request.as_bytes()).expect("the contender reads");
        read_reply(&mut self.stream, &mut self.body).expect("the contender answers");
        let time = start.elapsed();
        assert!(
            self.body == self.wanted,
            "wrong reply: {:.200}",
            String::from_utf8_lossy(&self.body)
        );
        time.as_secs_f64() * 1e6
    }
}

/// Reads a reply that states its length.
fn read_reply(stream: &mut BufReader<TcpStream>, body: &mut Vec<u8>) -> Option<()> {
    let lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length =
        |line: String| line.to_ascii_lowercase().strip_prefix("content-length: ")?.parse().ok();
    body.resize(lines.filter_map(length).last()?, 0);
    stream.read_exact(body).ok()
}
