//! Bare connections to one origin, by the same roots and proxy variables as a
//! [`Route`](super::Route)'s client.

use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;

use bearerd_proto::{Error, Result};
use hyper::Uri;
use hyper::rt::{Read, Write};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;
use tower_service::Service;
use url::Url;

use super::route::{check_proxy_variable, choose_cryptography};
use super::{TIMEOUT, cannot_talk, is_loopback};

/// Finds a peer that has vanished while a reply is awaited.
const KEEPALIVE: Duration = Duration::from_secs(15);

type Cause = Box<dyn StdError + Send + Sync>;

pub trait Stream: Read + Write + Unpin {}
impl<T: Read + Write + Unpin> Stream for T {}

pub struct Connector {
    origin: Url,
    /// `None` for plain http, which is for loopback only.
    tls: Option<Arc<ClientConfig>>,
}

impl Connector {
    pub fn new(origin: &Url) -> Result<Self> {
        choose_cryptography();
        if !is_loopback(origin) {
            check_proxy_variable()?;
        }
        let tls =
            (origin.scheme() == "https").then(ClientConfig::with_platform_verifier).transpose();
        let tls = tls.map_err(|error| cannot_talk(origin, Some(&error)))?;
        Ok(Self { origin: origin.clone(), tls: tls.map(Arc::new) })
    }

    pub async fn connect(&self) -> Result<Box<dyn Stream>> {
        let connected = tokio::time::timeout(TIMEOUT, self.dial()).await;
        connected
            .map_err(|_| cannot_talk(&self.origin, None))?
            .map_err(|error| self.failed(&*error))
    }

    pub fn failed(&self, error: &(dyn StdError + 'static)) -> Error {
        cannot_talk(&self.origin, Some(error))
    }

    /// These connectors are always ready, so they are called without asking.
    async fn dial(&self) -> Result<Box<dyn Stream>, Cause> {
        let origin: Uri = self.origin.origin().ascii_serialization().parse()?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        let Some(tls) = self.tls.clone() else { return Ok(Box::new(tcp.call(origin).await?)) };
        let mut direct = HttpsConnector::from((tcp, tls.clone()));
        let proxy = Matcher::from_env().intercept(&origin).filter(|_| !is_loopback(&self.origin));
        let Some(proxy) = proxy else { return Ok(Box::new(direct.call(origin).await?)) };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Ok(Box::new(HttpsConnector::from((tunnel, tls)).call(origin).await?))
    }
}
