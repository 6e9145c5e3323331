//! A program behind `bearerd run`, played by the test, at any broker. Its calls can fail, since
//! the fault run kills its gateway.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use crate::support::{PATIENCE, Process, wait_for};

pub struct Program {
    pub run: Process,
    /// What `run` gave it.
    pub variables: HashMap<String, String>,
    /// The gateway's `host:port`.
    host: String,
}

/// A connection to the gateway, on which requests can be pipelined.
pub struct Connection {
    stream: BufReader<TcpStream>,
    host: String,
}

impl Program {
    /// `bearerd` is a command without arguments. It fails with what `run` said as it ended.
    pub fn start(mut bearerd: Command, url_variable: &str) -> Result<Self, String> {
        let command = bearerd.args(["run", "--", "sh", "-c", "env; echo listed; read line"]);
        let mut run = Process::spawn_reading(command, Stdio::piped());
        let listing = wait_for("the program to start", || match run.stdout() {
            listing if listing.ends_with("listed\n") => Some(Ok(listing)),
            _ => (!run.is_running()).then(|| Err(run.stderr())),
        })?;
        let pairs = listing.lines().filter_map(|line| line.split_once('='));
        let variables: HashMap<_, String> = pairs.map(|(a, b)| (a.into(), b.into())).collect();
        let host = variables[url_variable].split('/').nth(2).unwrap().into();
        Ok(Self { run, variables, host })
    }

    pub fn connect(&self) -> io::Result<Connection> {
        let stream = TcpStream::connect(&self.host)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_nodelay(true)?;
        Ok(Connection { stream: BufReader::new(stream), host: self.host.clone() })
    }
}

impl Connection {
    /// Each of `headers` ends in a line break.
    pub fn post(&mut self, path: &str, headers: &str, body: &str) -> io::Result<()> {
        let (host, length) = (&self.host, body.len());
        let request = format!(
            "POST {path} HTTP/1.1\r\nhost: {host}\r\n{headers}content-length: {length}\r\n\r\n{body}"
        );
        self.stream.get_mut().write_all(request.as_bytes())
    }

    /// The status and the body of the next reply.
    pub fn reply(&mut self) -> io::Result<(u16, String)> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.stream.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        head.make_ascii_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.expect("a short reply has a length").parse().unwrap()];
        self.stream.read_exact(&mut body)?;
        Ok((head[9..12].parse().unwrap(), String::from_utf8(body).unwrap()))
    }
}
