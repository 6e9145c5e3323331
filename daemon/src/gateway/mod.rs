//! A loopback stand-in for one account's REST origin. It is an ordinary client of the daemon.
//!
//! Whatever a request says, it goes to that origin or nowhere.

mod body;
mod call;
mod censor;
mod doors;
mod headers;
mod recovery;
mod replies;
mod stand_in;
mod supply;
mod upstream;

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Identity, Paths, Result};
use hyper::body::Incoming;
use hyper::header::HeaderMap;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;

use crate::config::Config;
use crate::control::Starter;
use crate::issuer::{Api, Credentials, Door, Keys};
use crate::loopback::Listener;
use crate::os::Arrivals;
use body::Relayed;
use censor::Censor;
pub use stand_in::StandIns;
use supply::Supply;
use upstream::Upstream;

type Reply = Response<Relayed>;

pub struct Gateway {
    identity: Identity,
    credentials: Rc<Credentials>,
    api: &'static dyn Api,
    config: Rc<Config>,
    pub stand_ins: StandIns,
    /// What each data call carries beside the token.
    signature: HeaderMap,
    /// Only an origin that is sent the secret can repeat it.
    censor: Option<Rc<Censor>>,
    supply: Supply,
    upstream: Rc<Upstream>,
    /// The values of `Host` that mean this gateway.
    hosts: [String; 2],
    say: fn(&str),
    last_said: RefCell<String>,
}

impl Gateway {
    /// Serves `keys` on a free port for as long as the event loop runs. `say` tells the user.
    pub async fn open(
        paths: &Paths,
        config: Rc<Config>,
        keys: &Keys,
        starter: Starter,
        say: fn(&str),
    ) -> Result<Rc<Self>> {
        let credentials = keys.credentials.clone().ok_or_else(|| {
            let (key, secret) = (&keys.variables.key, &keys.variables.secret);
            Error::setup(format!("{key} is set, but {secret} is not; set both, or neither"))
        })?;
        let listener = Listener::bind(0)
            .await
            .map_err(|error| Error::setup(format!("cannot listen on 127.0.0.1: {error}")))?;
        let (api, mut signature) = (credentials.issuer.api(), HeaderMap::new());
        api.sign(&mut signature, &credentials)?;
        let sends_secret = !signature.is_empty() || api.approval_request(&credentials).is_some();
        let gateway = Rc::new(Self {
            identity: keys.identity.clone(),
            stand_ins: StandIns::derive(&keys.identity.id, &credentials),
            censor: Censor::of(&credentials.secret).filter(|_| sends_secret).map(Rc::new),
            supply: Supply::new(paths, keys, starter, say)?,
            upstream: Upstream::new(&credentials.origin)?,
            hosts: [
                listener.address().to_string(),
                format!("localhost:{}", listener.address().port()),
            ],
            last_said: RefCell::default(),
            credentials,
            api,
            config,
            signature,
            say,
        });
        tokio::task::spawn_local(gateway.clone().serve(listener));
        Ok(gateway)
    }

    /// What a server takes for the broker's origin.
    pub fn url(&self) -> String {
        format!("http://{}{}", self.hosts[0], self.api.path_prefix(self.identity.is_virtual()))
    }

    /// An idle connection is never closed from here: that could cross an order on its way in.
    async fn serve(self: Rc<Self>, listener: Listener) {
        loop {
            let (stream, gateway) = (listener.accept().await, self.clone());
            tokio::task::spawn_local(async move {
                let arrivals = Arrivals::on(&stream);
                // hyper drops the answer's future when the caller leaves, and so
                // nothing is sent for it.
                let service = service_fn(|request| async {
                    Ok::<_, Infallible>(gateway.answer(request, arrivals).await)
                });
                // Our own headers are spelled as brokers spell them. Relayed ones keep
                // their spelling.
                let mut server = http1::Builder::new();
                let _ = server
                    .title_case_headers(true)
                    .serve_connection(TokioIo::new(stream), service)
                    .await;
            });
        }
    }

    async fn answer(&self, request: Request<Incoming>, arrivals: Arrivals) -> Reply {
        let (mut head, body) = request.into_parts();
        if let Some(reason) = headers::objection(&head, &self.hosts) {
            return replies::own(StatusCode::FORBIDDEN, reason);
        }
        headers::localize(&mut head, self.api.path_prefix(self.identity.is_virtual()));
        let outcome = match self.door(&head) {
            Some(door) => Box::pin(self.enter(door, head, body)).await,
            None => self.call(head, body, arrivals).await,
        };
        outcome.unwrap_or_else(|error| {
            self.tell(&error.message);
            if error.code == ErrorCode::RateLimited {
                self.supply.probe();
            }
            replies::failure(self.api, &error)
        })
    }

    fn door(&self, head: &Parts) -> Option<Door> {
        let path = head.uri.path();
        let is_token_url =
            self.credentials.issuer.token_url().is_some_and(|url| url.path() == path);
        if is_token_url { Some(Door::Token) } else { self.api.door(path) }
    }

    /// A server that retries in a loop must not fill the host's log.
    fn tell(&self, message: &str) {
        if self.last_said.replace(message.into()) != message {
            (self.say)(&format!("{}: {message}", self.identity.name));
        }
    }
}
