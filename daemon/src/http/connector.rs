//! Bare connections to one host and port, by a [`Route`].

use std::error::Error as StdError;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bearerd_proto::{Error, Result};
use hyper::Uri;
use hyper::rt::{Read, Write};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Intercept;
use rustls::ClientConfig;
use tower_service::Service;
use url::Url;

use super::failure::cannot_talk;
use super::route::{Route, TIMEOUT, uses_tls};

/// Finds a peer that has vanished while a reply is awaited.
const KEEPALIVE: Duration = Duration::from_secs(15);

type Cause = Box<dyn StdError + Send + Sync>;

pub trait Stream: Read + Write + Unpin + Send {}
impl<T: Read + Write + Unpin + Send> Stream for T {}

pub struct Connector {
    origin: Url,
    route: Route,
    /// The origin, with the scheme that we speak.
    target: Url,
    proxy: Option<Intercept>,
    /// Set if the route has roots of its own.
    own_tls: Option<Arc<ClientConfig>>,
}

impl Connector {
    /// With an `https` origin a connection speaks TLS to the host. With `http` it carries bytes as
    /// they are, through the same proxy.
    pub fn new(origin: &Url) -> Result<Self> {
        Self::by(Route::default(), origin)
    }

    pub fn by(route: Route, origin: &Url) -> Result<Self> {
        let own_tls = route.ca_file.as_ref().map(|_| route.proxy_and_tls(origin)).transpose()?;
        let (proxy, own_tls) = (route.proxy_for(origin)?, own_tls.map(|(_, tls)| Arc::new(tls)));
        let proxy = proxy.filter(|_| route.may_proxy(origin));
        Ok(Self { origin: origin.clone(), route, target: origin.clone(), proxy, own_tls })
    }

    /// To the host and port of `origin`, for a program that speaks TLS itself.
    pub fn without_tls(origin: &Url) -> Result<Self> {
        let mut target = origin.clone();
        let _ = target.set_scheme("http").and(target.set_port(origin.port_or_known_default()));
        Ok(Self { target, ..Self::new(origin)? })
    }

    /// The roots are read once in a process, and only when a connection needs them.
    fn tls(&self) -> Result<Arc<ClientConfig>> {
        static WITH_AND_WITHOUT_ROOTS: [OnceLock<Arc<ClientConfig>>; 2] =
            [const { OnceLock::new() }; 2];
        let kept = &WITH_AND_WITHOUT_ROOTS[usize::from(!uses_tls(&self.target, &self.proxy))];
        if let Some(tls) = self.own_tls.as_ref().or(kept.get()) {
            return Ok(tls.clone());
        }
        let (_, tls) = self.route.proxy_and_tls(&self.target)?;
        Ok(kept.get_or_init(|| Arc::new(tls)).clone())
    }

    pub async fn connect(&self) -> Result<Box<dyn Stream>> {
        let connected = tokio::time::timeout(TIMEOUT, self.dial(self.tls()?)).await;
        connected
            .map_err(|_| cannot_talk(&self.origin, None))?
            .map_err(|error| self.failed(&*error))
    }

    pub fn failed(&self, error: &(dyn StdError + 'static)) -> Error {
        cannot_talk(&self.origin, Some(error))
    }

    /// These connectors are always ready, so they are called without asking.
    async fn dial(&self, tls: Arc<ClientConfig>) -> Result<Box<dyn Stream>, Cause> {
        // The port is spelt out, since a tunnel would take a missing one for 443.
        let (scheme, host) = (self.target.scheme(), self.origin.host_str().unwrap_or_default());
        let port = self.origin.port_or_known_default().unwrap_or_default();
        let origin: Uri = format!("{scheme}://{host}:{port}").parse()?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        let mut direct = HttpsConnector::from((tcp, tls.clone()));
        let Some(proxy) = &self.proxy else { return Ok(Box::new(direct.call(origin).await?)) };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Ok(Box::new(HttpsConnector::from((tunnel, tls)).call(origin).await?))
    }
}
