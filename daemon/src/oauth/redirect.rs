//! The loopback port that the browser comes back to. It is open only while a login lasts.

use std::collections::VecDeque;
use std::convert::Infallible;

use bearerd_proto::{Error, Result};
use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::{Method, Request, Response, StatusCode};
use tokio::sync::{mpsc, oneshot};
use url::Url;

use super::{Record, Server, page};
use crate::loopback::{self, Handler, Hangup, Listener};

/// Any local user can connect, and must not be able to use up the daemon's descriptors.
const MAX_CONNECTIONS: usize = 16;

/// A redirect, from the browser or pasted, and the way to say what came of it.
pub struct Redirect {
    pub query: String,
    pub outcome: oneshot::Sender<Result<()>>,
}

impl Redirect {
    /// Hands `query` to the login, and waits for what comes of it.
    pub async fn deliver(query: &str, to: &mpsc::Sender<Self>) -> Result<()> {
        let (outcome, told) = oneshot::channel();
        let _ = to.send(Self { query: query.into(), outcome }).await;
        told.await
            .unwrap_or_else(|_| Err(Error::setup("that login is over").remedy("log in again")))
    }
}

pub struct RedirectListener {
    pub uri: Url,
    listener: Listener,
}

impl RedirectListener {
    /// Listens on the configured port; or else on the registered one, or any other if that is busy.
    pub async fn bind(server: &Server, registered: Option<&Record>) -> Result<Self> {
        let settings = &server.settings;
        let known = registered.and_then(|client| {
            Url::parse(client.0.get("redirect_uris")?.get(0)?.as_str()?).ok()?.port()
        });
        let port = settings.redirect_port.or(known).unwrap_or(0);
        let bound = match Listener::bind(port).await {
            Err(_) if settings.redirect_port.is_none() => Listener::bind(0).await,
            bound => bound,
        };
        let listener = bound.map_err(|error| {
            Error::setup(format!("cannot listen on redirect port {port}: {error}"))
                .remedy("free it, or change `redirect_port` in config.toml")
        })?;
        let host = settings.redirect_host.as_deref().unwrap_or("127.0.0.1");
        let path = settings.redirect_path.as_deref().unwrap_or("/callback");
        let uri = Url::parse(&format!("http://{host}:{}{path}", listener.address().port()));
        Ok(Self {
            uri: uri.map_err(|_| Error::setup("`redirect_path` does not make a URL"))?,
            listener,
        })
    }

    /// Serves until it is dropped. Pages that are on their way are then still delivered.
    pub async fn serve(&self, server: &Server, redirects: mpsc::Sender<Redirect>) -> Infallible {
        let pages =
            Pages { path: self.uri.path().into(), server: server.address.shown(), redirects };
        let mut oldest_first = VecDeque::new();
        loop {
            let stream = self.listener.accept().await;
            oldest_first.push_back(tokio::spawn(loopback::serve_connection(stream, pages.clone())));
            if oldest_first.len() > MAX_CONNECTIONS {
                oldest_first.pop_front().inspect(|oldest| oldest.abort());
            }
        }
    }
}

#[derive(Clone)]
struct Pages {
    path: String,
    server: String,
    redirects: mpsc::Sender<Redirect>,
}

impl Handler for Pages {
    type Body = Full<Bytes>;

    async fn handle(self, request: Request<Incoming>) -> Result<Response<Self::Body>, Hangup> {
        if request.method() != Method::GET || request.uri().path() != self.path {
            return Ok(Response::builder().status(StatusCode::NOT_FOUND).body(Full::default())?);
        }
        let outcome =
            Redirect::deliver(request.uri().query().unwrap_or_default(), &self.redirects).await;
        Ok(page::render(&self.server, &outcome)?)
    }
}
