//! An HTTP server that hands each request to the test, which answers it as it likes.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use super::reply;
use crate::support::PATIENCE;

pub struct Server {
    pub address: SocketAddr,
    calls: Receiver<Call>,
}

/// One request. Dropping it closes its connection.
pub struct Call {
    pub verb: String,
    pub path: String,
    headers: HashMap<String, String>,
    pub text: String,
    pub json: Value,
    pub stream: TcpStream,
}

impl Server {
    /// One that offers no GET stream.
    pub fn start() -> Self {
        Self::with(|call| match call.verb.as_str() {
            "GET" => {
                call.respond(405, &[], "");
                None
            }
            _ => Some(call),
        })
    }

    /// The test gets the calls that `filter` gives back.
    pub fn with(mut filter: impl FnMut(Call) -> Option<Call> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (sender, calls)) = (listener.local_addr().unwrap(), channel());
        std::thread::spawn(move || {
            let read = listener.incoming().flatten().map_while(|stream| {
                let call = Call::read(stream);
                call.as_ref().is_none_or(|call| call.verb != "QUIT").then_some(call)
            });
            read.flatten().filter_map(&mut filter).try_for_each(|call| sender.send(call).ok())
        });
        Self { address, calls }
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    #[track_caller]
    pub fn next(&self) -> Call {
        self.calls.recv_timeout(PATIENCE).expect("a request")
    }

    /// The next request, which must have this JSON-RPC method, or else this verb.
    #[track_caller]
    pub fn expect(&self, what: &str) -> Call {
        let call = self.calls.recv_timeout(PATIENCE).expect(what);
        assert_eq!(call.json["method"].as_str().unwrap_or(&call.verb), what, "{}", call.text);
        call
    }

    /// For when the bridge has ended.
    #[track_caller]
    pub fn assert_no_more(&self) {
        assert_eq!(self.calls.try_recv().ok().map(|call| call.text), None);
    }

    /// Plays the handshake, and returns the parameters of `initialize`.
    #[track_caller]
    pub fn open_session(&self, session: &str, capabilities: Value) -> Value {
        let call = self.expect("initialize");
        assert_eq!(call.header("mcp-session-id"), None);
        let info = json!({ "name": "old", "version": "1" });
        let result = json!({
            "protocolVersion": "2025-03-26",
            "capabilities": capabilities,
            "serverInfo": info,
        });
        let (params, body) = (call.json["params"].clone(), call.reply(result).to_string());
        call.respond(200, &[("mcp-session-id", session)], &body);
        let initialized = self.expect("notifications/initialized");
        assert_eq!(initialized.header("mcp-session-id"), Some(session));
        initialized.accept();
        params
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = TcpStream::connect(self.address).and_then(|mut to| to.write_all(b"QUIT /\r\n\r\n"));
    }
}

impl Call {
    fn read(stream: TcpStream) -> Option<Self> {
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        let mut reader = BufReader::new(&stream);
        let mut head =
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = head.next()?;
        let mut words = first.split(' ').map(str::to_owned);
        let (verb, path) = (words.next()?, words.next()?);
        let headers: HashMap<_, _> = head
            .filter_map(|line| {
                line.split_once(": ").map(|(name, value)| (name.into(), value.into()))
            })
            .collect();
        let length = headers.get("content-length").map_or(0, |text: &String| text.parse().unwrap());
        let mut text = String::new();
        reader.take(length).read_to_string(&mut text).ok()?;
        let json = serde_json::from_str(&text).unwrap_or_default();
        Some(Self { verb, path, headers, text, json, stream })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn reply(&self, result: Value) -> Value {
        reply(self.json["id"].clone(), result)
    }

    /// A bridge that has hung up is for the test to notice.
    pub fn write(&self, text: &str) {
        let _ = (&self.stream).write_all(text.as_bytes());
    }

    pub fn respond(self, status: u16, headers: &[(&str, &str)], body: &str) {
        let mut head = format!(
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-type: application/json\r\n"
        );
        head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        self.write(&format!("{head}content-length: {}\r\n\r\n{body}", body.len()));
    }

    pub fn answer(self, result: Value) {
        let body = self.reply(result).to_string();
        self.respond(200, &[], &body);
    }

    pub fn accept(self) {
        self.respond(202, &[], "");
    }

    /// A JSON-RPC error with no id, as a server's transport layer gives.
    pub fn refuse(self, status: u16, code: i64, message: &str) {
        let error =
            json!({ "jsonrpc": "2.0", "id": null, "error": { "code": code, "message": message } });
        self.respond(status, &[], &error.to_string());
    }

    /// A JSON-RPC error under the request's id, as a method gives.
    pub fn fail(self, status: u16, code: i64, message: &str) {
        let error = json!({ "code": code, "message": message });
        let body = json!({ "jsonrpc": "2.0", "id": self.json["id"], "error": error });
        self.respond(status, &[], &body.to_string());
    }

    pub fn stream(self) -> Self {
        self.write(
            "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream; \
             charset=utf-8\r\n\r\n",
        );
        self
    }

    pub fn event(&self, message: &Value) {
        self.write(&format!("event: message\ndata: {message}\n\n"));
    }

    #[track_caller]
    pub fn assert_hung_up(mut self) {
        match self.stream.read(&mut [0]) {
            Ok(count) => assert_eq!(count, 0),
            Err(error) => assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset),
        }
    }
}
