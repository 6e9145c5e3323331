//! A loopback stand-in for one account's REST origin. It is an ordinary client of the daemon.
//!
//! Whatever a request says, it goes to that origin or nowhere.

mod arrival;
mod auth_endpoints;
mod body;
mod call;
mod censor;
mod daemon_link;
mod descriptors;
mod headers;
mod lane_queues;
mod recovery;
mod refusal;
mod replies;
mod stand_in;
mod upstream;

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;

use bearerd_proto::{Error, Identity, Paths, Result};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;

use crate::config::{Config, Limits};
use crate::issuer::{Api, AuthEndpoint, EnvironmentAccount, KeyPair};
use crate::lifecycle::Starter;
use crate::loopback::Listener;
use arrival::{Acceptor, Arrivals, TimedStream};
use body::Relayed;
use censor::Censor;
use daemon_link::DaemonLink;
pub use descriptors::Descriptors;
use descriptors::{ActiveRequest, InboundSlot};
use lane_queues::LaneQueues;
use refusal::Refusals;
pub use stand_in::StandIns;
use upstream::Upstream;

type Reply = Response<Relayed>;

pub struct Gateway {
    identity: Identity,
    key_pair: Rc<KeyPair>,
    api: &'static dyn Api,
    limits: Option<Limits>,
    pub stand_ins: StandIns,
    /// What each data call carries beside the token.
    signature: HeaderMap,
    /// Only an origin that is sent the secret can repeat it.
    censor: Option<Rc<Censor>>,
    refusals: Refusals,
    daemon: Rc<DaemonLink>,
    lane_queues: LaneQueues,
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
        keys: &EnvironmentAccount,
        starter: Starter,
        descriptors: Rc<Descriptors>,
        say: fn(&str),
    ) -> Result<Rc<Self>> {
        let key_pair = keys.key_pair.clone().ok_or_else(|| {
            let (key, secret) = (&keys.variables.key, &keys.variables.secret);
            Error::setup(format!("{key} is set, but {secret} is not"))
                .remedy("set both, or neither")
        })?;
        let listener = Listener::bind(0)
            .await
            .map_err(|error| Error::setup(format!("cannot listen on 127.0.0.1: {error}")))?;
        let (api, mut signature) = (key_pair.issuer.api(), HeaderMap::new());
        api.sign(&mut signature, &key_pair)?;
        let sends_secret = !signature.is_empty() || api.approval_request(&key_pair).is_some();
        let gateway = Rc::new(Self {
            identity: keys.identity.clone(),
            stand_ins: StandIns::derive(&keys.identity.id, &key_pair),
            censor: Censor::of(&key_pair.secret).filter(|_| sends_secret).map(Rc::new),
            refusals: Refusals::of(api),
            daemon: DaemonLink::new(paths, keys, starter)?,
            lane_queues: LaneQueues::default(),
            upstream: Upstream::new(&key_pair.origin, descriptors.clone())?,
            hosts: [
                listener.address().to_string(),
                format!("localhost:{}", listener.address().port()),
            ],
            last_said: RefCell::default(),
            key_pair,
            api,
            limits: config.limits(&keys.identity.issuer)?.cloned(),
            signature,
            say,
        });
        tokio::task::spawn_local(gateway.clone().serve(listener, descriptors));
        Ok(gateway)
    }

    /// What a server takes for the broker's origin.
    pub fn url(&self) -> String {
        format!("http://{}{}", self.hosts[0], self.api.path_prefix(self.identity.is_virtual()))
    }

    async fn serve(self: Rc<Self>, listener: Listener, descriptors: Rc<Descriptors>) {
        let mut acceptor = Acceptor::new(listener);
        loop {
            let stream = acceptor.accept().await;
            tokio::task::spawn_local(self.clone().serve_connection(stream, descriptors.register()));
            descriptors.make_room().await;
        }
    }

    async fn serve_connection(self: Rc<Self>, stream: TimedStream, slot: InboundSlot) {
        let arrivals = stream.arrivals();
        // hyper drops the answer's future when the caller leaves, and so nothing is sent for it.
        let service = service_fn(|request| async {
            let active = slot.begin_request();
            let mut reply = self.answer(request, &active, &arrivals).await;
            if active.was_shed() {
                reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            reply.body_mut().hold(active);
            Ok::<_, Infallible>(reply)
        });
        // Our own headers are spelled as brokers spell them. Relayed ones keep their spelling.
        let mut server = http1::Builder::new();
        tokio::select! {
            // A request that has come meanwhile is read first, and so is not cut off.
            biased;
            _ = server.title_case_headers(true).serve_connection(TokioIo::new(stream), service) => {}
            () = slot.evicted() => {}
        }
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        active: &ActiveRequest,
        arrivals: &Arrivals,
    ) -> Reply {
        let (mut head, body) = request.into_parts();
        if let Some(reason) = headers::objection(&head, &self.hosts) {
            return replies::own(StatusCode::FORBIDDEN, reason);
        }
        headers::localize(&mut head, self.api.path_prefix(self.identity.is_virtual()));
        let outcome = match self.auth_endpoint(&head) {
            Some(endpoint) => Box::pin(self.enter(endpoint, head, body, active)).await,
            None => self.call(head, body, active, arrivals).await,
        };
        outcome.unwrap_or_else(|error| {
            self.tell(&error.message);
            replies::failure(self.api, &error)
        })
    }

    fn auth_endpoint(&self, head: &Parts) -> Option<AuthEndpoint> {
        let path = head.uri.path();
        let is_token_url = self.key_pair.issuer.token_url().is_some_and(|url| url.path() == path);
        if is_token_url { Some(AuthEndpoint::Token) } else { self.api.auth_endpoint(path) }
    }

    /// A server that retries in a loop must not fill the host's log.
    fn tell(&self, message: &str) {
        if self.last_said.replace(message.into()) != message {
            (self.say)(&format!("{}: {message}", self.identity.name));
        }
    }
}
