//! The plumbing of the benchmark's HTTP servers, each a thread on loopback.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full};
use hyper::StatusCode;
use hyper::body::{Body, Frame, Incoming};
use hyper::header::{CONTENT_TYPE, HOST};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_rustls::TlsAcceptor;

pub type Request = hyper::Request<Bytes>;
pub type Response = hyper::Response<Either<Full<Bytes>, Chunks>>;

pub const JSON: &str = "application/json";

/// A runtime on the calling thread.
pub fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime starts")
}

/// Serves until the program ends, and gives the origin.
pub fn serve(
    tls: Option<TlsAcceptor>,
    route: impl Fn(&Request) -> Response + Clone + Send + Sync + 'static,
) -> String {
    serve_at(0, tls, route)
}

pub fn serve_at(
    port: u16,
    tls: Option<TlsAcceptor>,
    route: impl Fn(&Request) -> Response + Clone + Send + Sync + 'static,
) -> String {
    let runtime = runtime();
    let listener = runtime.block_on(TcpListener::bind(("127.0.0.1", port))).expect("it is free");
    let address = listener.local_addr().expect("it is bound");
    let scheme = if tls.is_some() { "https" } else { "http" };
    let service = service_fn(move |request: hyper::Request<Incoming>| {
        let route = route.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
            Ok::<_, Infallible>(route(&Request::from_parts(head, body)))
        }
    });
    let accept = async move {
        while let Ok((stream, _)) = listener.accept().await {
            stream.set_nodelay(true).expect("it is TCP");
            let (server, service, tls) = (http1::Builder::new(), service.clone(), tls.clone());
            tokio::spawn(async move {
                let Some(tls) = tls else {
                    return server.serve_connection(TokioIo::new(stream), service).await.ok();
                };
                let stream = TokioIo::new(tls.accept(stream).await.ok()?);
                server.serve_connection(stream, service).await.ok()
            });
        }
    };
    std::thread::spawn(move || runtime.block_on(accept));
    format!("{scheme}://{address}")
}

pub fn origin(request: &Request) -> String {
    format!("http://{}", request.headers()[HOST].to_str().expect("it is ASCII"))
}

pub fn typed(content_type: &str, body: impl Into<Bytes>) -> Response {
    with_type(content_type, Either::Left(Full::new(body.into())))
}

/// A response that goes on for as long as chunks can come.
pub fn streamed(content_type: &str, chunks: UnboundedReceiver<Bytes>) -> Response {
    with_type(content_type, Either::Right(Chunks(chunks)))
}

fn with_type<B>(content_type: &str, body: B) -> hyper::Response<B> {
    let head = hyper::Response::builder().header(CONTENT_TYPE, content_type);
    head.body(body).expect("the header is valid")
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Either::Left(Full::default()));
    *response.status_mut() = status;
    response
}

pub struct Chunks(UnboundedReceiver<Bytes>);

impl Body for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(context).map(|chunk| chunk.map(Frame::data).map(Ok))
    }
}
