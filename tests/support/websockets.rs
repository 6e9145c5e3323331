//! Hands a fake's websockets to the test, which then plays the broker on them.

use std::net::TcpStream;
use std::sync::mpsc::{self, Receiver, Sender};

use bytes::Bytes;
use hyper::body::Incoming;
use hyper::header::SEC_WEBSOCKET_PROTOCOL;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio_tungstenite::tungstenite::WebSocket;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::PATIENCE;

type Accepted = (WebSocket<TcpStream>, Request<()>);
type Refusal = Box<dyn Fn(&Request<()>) -> Option<Response<Bytes>> + Send>;

/// The fake's half.
pub(super) struct Websockets {
    refusal: Refusal,
    accepted: Sender<Accepted>,
}

/// The test's half.
pub struct BrokerSockets(Receiver<Accepted>);

impl Websockets {
    pub fn new(
        refusal: impl Fn(&Request<()>) -> Option<Response<Bytes>> + Send + 'static,
    ) -> (Self, BrokerSockets) {
        let (accepted, sockets) = mpsc::channel();
        (Self { refusal: Box::new(refusal), accepted }, BrokerSockets(sockets))
    }

    /// The reply to `request`, if that is a handshake. It agrees to the subprotocol that is offered.
    pub fn take(&self, request: &mut Request<Incoming>) -> Option<Response<Bytes>> {
        let mut reply = create_response_with_body(request, Bytes::new).ok()?;
        let mut head = Request::new(());
        (*head.uri_mut(), *head.headers_mut()) = (request.uri().clone(), request.headers().clone());
        if let Some(refusal) = (self.refusal)(&head) {
            return Some(refusal);
        }
        let offered = head.headers().get(SEC_WEBSOCKET_PROTOCOL).cloned();
        reply.headers_mut().extend(offered.map(|name| (SEC_WEBSOCKET_PROTOCOL, name)));
        let (upgrade, accepted) = (hyper::upgrade::on(request), self.accepted.clone());
        tokio::spawn(async move {
            let parts =
                upgrade.await.unwrap().downcast::<TokioIo<tokio::net::TcpStream>>().unwrap();
            let stream = parts.io.into_inner().into_std().unwrap();
            stream.set_nonblocking(false).unwrap();
            stream.set_read_timeout(Some(PATIENCE)).unwrap();
            let unread = parts.read_buf.into();
            let _ = accepted
                .send((WebSocket::from_partially_read(stream, unread, Role::Server, None), head));
        });
        Some(reply)
    }
}

impl BrokerSockets {
    /// The next websocket, and its handshake.
    #[track_caller]
    pub fn accept(&self) -> Accepted {
        self.0.recv_timeout(PATIENCE).expect("a websocket is opened")
    }
}
