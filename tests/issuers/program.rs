//! A program behind `bearerd run`, played by the test, at any broker. Its calls can fail, since
//! the fault run kills its gateway.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use crate::run::tunnel::{Tls, open_tunnel};
use crate::support::{PATIENCE, Process, shell, wait_for};

/// A variable of the program's own, since a broker's usual one may lead through the proxy.
const URL_VARIABLE: &str = "GATEWAY_URL";

pub struct Program {
    pub run: Process,
    /// What `run` gave it.
    pub variables: HashMap<String, String>,
}

/// A connection to the gateway, on which requests can be pipelined.
pub struct Connection {
    stream: BufReader<Box<dyn Stream>>,
    host: String,
}

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

impl Program {
    /// `bearerd` is a command with one account and no arguments. It fails with what `run` said.
    pub fn start(bearerd: Command) -> Result<Self, String> {
        Self::start_with(bearerd, &[])
    }

    /// The same, with more `flags` for `run`.
    pub fn start_with(mut bearerd: Command, flags: &[&str]) -> Result<Self, String> {
        let script =
            shell("PROGRAM_PID=$$ env; echo listed; read line", "set & echo listed & set /p line=");
        let command =
            bearerd.arg("run").args(flags).args(["--url-var", URL_VARIABLE, "--"]).args(script);
        let mut run = Process::spawn_reading(command, Stdio::piped());
        let listing = wait_for("the program to start", || match run.stdout() {
            listing if listing.trim_end().ends_with("listed") => Some(Ok(listing)),
            _ => (!run.is_running()).then(|| Err(run.stderr())),
        })?;
        let pairs = listing.lines().filter_map(|line| line.split_once('='));
        Ok(Self { run, variables: pairs.map(|(a, b)| (a.into(), b.into())).collect() })
    }

    pub fn connect(&self) -> io::Result<Connection> {
        let host = self.variables[URL_VARIABLE].split('/').nth(2).unwrap();
        let stream = TcpStream::connect(host)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_nodelay(true)?;
        Ok(Connection { stream: BufReader::new(Box::new(stream)), host: host.into() })
    }

    /// TLS to a broker's own `authority`, which the run's proxy answers for.
    pub fn tunnel(&self, authority: &str) -> io::Result<Tls> {
        // This file has few roots beside the run's, so it is quick to read.
        let roots = &self.variables["NODE_EXTRA_CA_CERTS"];
        open_tunnel(&self.variables["HTTPS_PROXY"], authority, roots)
    }

    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only the fault run uses it"))]
    pub fn connect_through_proxy(&self, authority: &str) -> io::Result<Connection> {
        let stream = Box::new(self.tunnel(authority)?);
        Ok(Connection { stream: BufReader::new(stream), host: authority.into() })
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
