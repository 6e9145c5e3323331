//! The program's end of a websocket, and the messages of LS's kind.

use std::io::{Read, Write};
use std::net::TcpStream;

use hyper::Response;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{
    self, ClientRequestBuilder, Error, HandshakeError, Message, WebSocket,
};

use crate::run::server::Server;
use crate::run::tunnel::Tls;
use crate::support::{FakeLs, Home};

pub const LS: &str = "wss://openapi.ls-sec.co.kr:9443/websocket";

pub type Socket = WebSocket<Tls>;
pub type Reply = Response<Option<Vec<u8>>>;

/// Opens `url` through the run's proxy. The error is the reply that refused it.
pub fn try_open(
    server: &Server,
    url: &str,
    headers: &[(&str, &str)],
) -> Result<(Socket, Reply), Box<Reply>> {
    let uri: hyper::Uri = url.parse().unwrap();
    let tunnel = server.open(&format!("{}:{}", uri.host().unwrap(), uri.port_u16().unwrap_or(443)));
    let with = |request: ClientRequestBuilder, &(name, value): &(&str, &str)| {
        request.with_header(name, value)
    };
    let request = headers.iter().fold(ClientRequestBuilder::new(uri), with);
    tungstenite::client(request, tunnel).map_err(|error| match error {
        HandshakeError::Failure(Error::Http(reply)) => reply,
        other => panic!("{other}: {}", server.run.stderr()),
    })
}

#[track_caller]
pub fn open(server: &Server, url: &str) -> Socket {
    try_open(server, url, &[]).unwrap().0
}

/// Both ends of a websocket to LS, whose broker the test plays.
pub struct Ends {
    pub program: Socket,
    pub broker: WebSocket<TcpStream>,
    /// The one that the program has.
    pub token: String,
    pub server: Server,
    pub home: Home,
    pub ls: FakeLs,
}

impl Ends {
    pub fn open() -> Self {
        let (ls, home, server, token) = crate::run::scene();
        let sockets = ls.take_websockets(|_| None);
        Self { program: open(&server, LS), broker: sockets.accept().0, token, server, home, ls }
    }
}

pub fn subscription(token: &str, tr_type: &str, stock: &str) -> Value {
    json!({"header": {"token": token, "tr_type": tr_type}, "body": {"tr_cd": "S3_", "tr_key": stock}})
}

pub fn answer(code: &str, tr_type: &str, stock: &str) -> Value {
    json!({"header": {"tr_cd": "S3_", "tr_key": stock, "tr_type": tr_type, "rsp_cd": code}})
}

pub fn send(socket: &mut WebSocket<impl Read + Write>, json: &Value) {
    socket.send(json.to_string().into()).unwrap();
}

#[track_caller]
pub fn receive(socket: &mut WebSocket<impl Read + Write>) -> Value {
    let message = socket.read().unwrap();
    message.to_text().unwrap().parse().unwrap_or_else(|_| panic!("{message:?}"))
}

/// The code and the reason of the close that comes next.
#[track_caller]
pub fn close_of(socket: &mut WebSocket<impl Read + Write>) -> (u16, String) {
    match socket.read().unwrap() {
        Message::Close(Some(close)) => (close.code.into(), close.reason.to_string()),
        other => panic!("no close, but {other:?}"),
    }
}

/// The code of the next answer. Trades before it are passed over.
pub fn next_code(socket: &mut Socket) -> String {
    loop {
        if let Some(code) = receive(socket)["header"]["rsp_cd"].as_str() {
            return code.into();
        }
    }
}

pub fn subscribe(socket: &mut Socket, token: &str, stock: &str) -> String {
    send(socket, &subscription(token, "3", stock));
    next_code(socket)
}
