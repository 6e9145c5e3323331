//! A port of 127.0.0.1, and HTTP/1 on each connection to it. What a request means is the caller's
//! business.

use std::convert::Infallible;
use std::io::Cursor;
use std::rc::Rc;

use bearerd_proto::{Error, Result};
use hyper::Request;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

use super::arrival::{Acceptor, TimedStream};
use super::body::Reply;
use super::inbound::{ActiveRequest, Descriptors, Inbound};
use crate::loopback::Listener;

/// A program's connection, in the clear or inside TLS.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + 'static> Stream for T {}

pub async fn bind() -> Result<Listener> {
    let cannot = |error| Error::setup(format!("cannot listen on 127.0.0.1: {error}"));
    Listener::bind(0).await.map_err(cannot)
}

/// Runs `serve` on each connection to `listener`, for as long as the event loop runs.
pub fn accept_all<F: Future<Output = ()> + 'static>(
    listener: Listener,
    descriptors: Rc<Descriptors>,
    serve: impl Fn(TimedStream, Rc<Inbound>) -> F + 'static,
) {
    let mut acceptor = Acceptor::new(listener);
    tokio::task::spawn_local(async move {
        loop {
            let (stream, arrivals) = acceptor.accept().await;
            tokio::task::spawn_local(serve(stream, descriptors.register(arrivals)));
            descriptors.make_room().await;
        }
    });
}

/// Answers requests until the connection ends, or a reply gives it to another protocol. Unless it
/// broke, the connection is given back, for that protocol or to be shut down.
pub async fn answer_all<S: Stream, A: AsyncFn(Request<Incoming>, &ActiveRequest) -> Reply>(
    stream: S,
    inbound: &Rc<Inbound>,
    answer: A,
) -> Option<Box<dyn Stream>> {
    // hyper drops this future when the program leaves, and so nothing is sent for it.
    let service = service_fn(|request| async {
        let active = inbound.begin(&request);
        let mut reply = answer(request, &active).await;
        if active.was_evicted() {
            reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        reply.body_mut().keep_until_sent(active);
        Ok::<_, Infallible>(reply)
    });
    // Our own headers are spelled as brokers spell them. Relayed ones keep their spelling.
    let mut server = http1::Builder::new();
    let connection =
        server.title_case_headers(true).serve_connection(TokioIo::new(stream), service);
    let parts = tokio::select! {
        // A request that has come meanwhile is read first, and so is not cut off.
        biased;
        parts = connection.without_shutdown() => parts.ok()?,
        () = inbound.evicted_while_idle() => return None,
    };
    let (reader, writer) = tokio::io::split(parts.io.into_inner());
    Some(Box::new(tokio::io::join(Cursor::new(parts.read_buf).chain(reader), writer)))
}
