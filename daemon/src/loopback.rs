//! Serves HTTP/1 to this machine only. A [`Handler`] gives the replies.

use std::error::Error as StdError;
use std::future::poll_fn;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::OnceLock;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Incoming};
use hyper::http::Extensions;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OnceCell;

/// Keeps a lack of descriptors from becoming a busy loop.
pub const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);

/// Why a request got no reply. Its connection is closed.
pub type Hangup = Box<dyn StdError + Send + Sync>;

/// Answers requests. Every connection gets a clone.
pub trait Handler: Clone + Send + Sync + 'static {
    /// The body of a reply.
    type Body: Body<Data = Bytes, Error: Into<Hangup>> + Send + 'static;

    /// The reply to `request`. The future is dropped if the caller leaves.
    fn handle(
        self,
        request: Request<Incoming>,
    ) -> impl Future<Output = Result<Response<Self::Body>, Hangup>> + Send;
}

/// A port on 127.0.0.1.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// Listens on `port`, or on any free port if that is 0.
    pub async fn bind(port: u16) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// The address that it got.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `http://127.0.0.1:PORT`.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The next connection.
    pub async fn accept(&self) -> TcpStream {
        loop {
            if let Ok(stream) = poll_fn(|context| self.poll_accept(context)).await {
                return stream;
            }
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
        }
    }

    /// One attempt at [`accept`](Self::accept).
    pub fn poll_accept(&self, context: &mut Context<'_>) -> Poll<io::Result<TcpStream>> {
        self.socket.poll_accept(context).map_ok(|(stream, _)| {
            // This fails only if the peer has gone, which the first read reports.
            let _ = stream.set_nodelay(true);
            stream
        })
    }

    /// Serves each connection in a task of its own, until this future is dropped.
    pub async fn serve(self, handler: impl Handler) {
        loop {
            tokio::spawn(serve_connection(self.accept().await, handler.clone()));
        }
    }
}

/// Serves one connection until it ends. A broken one concerns nobody else, and is not reported.
pub async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    handler: impl Handler,
) {
    static HEADER_CASE: OnceCell<Extensions> = OnceCell::const_new();
    let header_case = HEADER_CASE.get_or_init(header_case_extension).await;
    let service = service_fn(move |request| {
        let reply = handler.clone().handle(request);
        async move {
            let mut response = reply.await.map_err(io::Error::other)?;
            response.extensions_mut().extend(header_case.clone());
            io::Result::Ok(response)
        }
    });
    // The timer lets hyper close a connection that sends no request for 30 s.
    let mut server = http1::Builder::new();
    let connection =
        server.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service);
    let _ = connection.with_upgrades().await;
}

/// The extension that makes hyper write `Content-Type` with its capitals, and other names in lower
/// case. The SDK programgarden-finance looks up that header and `tr_cd` by their exact spelling.
/// hyper's type for this is private, so it is taken from a sample request that hyper has parsed.
async fn header_case_extension() -> Extensions {
    let sample: &[u8] = b"GET / HTTP/1.1\r\nHost: x\r\nContent-Type: x\r\n\r\n";
    let learned = OnceLock::new();
    let service = service_fn(|request: Request<Incoming>| {
        learned.get_or_init(|| request.extensions().clone());
        std::future::ready(io::Result::Ok(Response::new(String::new())))
    });
    let stream = TokioIo::new(tokio::io::join(sample, tokio::io::sink()));
    let mut server = http1::Builder::new();
    let _ = server.preserve_header_case(true).serve_connection(stream, service).await;
    learned.into_inner().unwrap_or_default()
}

/// `request` with its whole body, which may be `limit` bytes at most.
pub async fn read_body(request: Request<Incoming>, limit: usize) -> Result<Request<Bytes>, Hangup> {
    let (head, body) = request.into_parts();
    Ok(Request::from_parts(head, Limited::new(body, limit).collect().await?.to_bytes()))
}
