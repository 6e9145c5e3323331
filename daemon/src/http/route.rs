//! A process's way to a server: its proxy and its root certificates.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bearerd_proto::{Delivery, Error, Result, key_hash};
use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use reqwest::{Client, ClientBuilder, Proxy};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;
use url::{Host, Url};

use super::address::{RemoteOnly, is_local, is_loopback, is_plain_http};
use super::cookies::BoundedJar;
use super::failure::{cannot_talk, failed};
use crate::errors::stopping;

pub const TIMEOUT: Duration = Duration::from_secs(15);
pub const USER_AGENT: &str = concat!("bearerd/", env!("CARGO_PKG_VERSION"));
/// Node and uvicorn close an idle connection after 5 s. A call sent on it just then is lost, and
/// cannot be told from one that ran.
pub const LONGEST_IDLE: Duration = Duration::from_secs(4);

/// The variables that choose a process's way to an issuer.
const ROUTE_VARIABLES: [&str; 8] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
];

/// Those of them that are set, for a process that works in another folder.
pub fn route_variables() -> impl Iterator<Item = (&'static str, OsString)> {
    ROUTE_VARIABLES.into_iter().filter_map(|name| {
        let value = env::var_os(name).filter(|value| !value.is_empty())?;
        let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
        let paths = name
            .starts_with("SSL")
            .then(|| env::join_paths(env::split_paths(&value).map(absolute)));
        Some((name, paths.and_then(Result::ok).unwrap_or(value)))
    })
}

/// Tells routes apart without showing a proxy's password. It is empty if no variable is set.
pub fn route_digest() -> String {
    let set: Vec<_> = route_variables().collect();
    if set.is_empty() { String::new() } else { key_hash(&format!("{set:?}")) }
}

/// A client for `url`, by the route that this process's variables set.
pub async fn client(url: &Url) -> Result<Client> {
    Route::default().client(url).await.map_err(|error| error.delivery(Delivery::NotSent))
}

/// The default goes by the process's variables and the platform's roots.
#[derive(Clone, Default)]
pub struct Route {
    /// In the place of the proxy variables.
    pub proxy: Option<Url>,
    /// Roots beside the platform's.
    pub ca_file: Option<PathBuf>,
    /// The URLs are of a remote server's choosing, so none may lead to this machine or its link.
    pub remote: bool,
}

impl Route {
    /// Whether `url` is plainly local, where only remote ones are allowed. What a name resolves
    /// to is checked when a client connects.
    pub fn forbids(&self, url: &Url) -> bool {
        self.remote
            && match url.host() {
                Some(Host::Domain(name)) => {
                    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
                }
                Some(Host::Ipv4(address)) => is_local(address.into()),
                Some(Host::Ipv6(address)) => is_local(address.into()),
                None => true,
            }
    }

    /// A client for the origin of `url`. It is made for each use, so that an idle daemon keeps no
    /// roots or connections.
    pub async fn client(&self, url: &Url) -> Result<Client> {
        let (route, url) = (self.clone(), url.clone());
        // Building reads roots from disk.
        let built = tokio::task::spawn_blocking(move || route.build(&url, Client::builder())).await;
        built.map_err(|_| stopping())?
    }

    /// The variables name a proxy for TLS. Given plain HTTP, it would read the token.
    pub(super) fn may_proxy(&self, url: &Url) -> bool {
        self.proxy.is_some() || !is_plain_http(url)
    }

    /// A client to keep, with a cookie jar in memory: a load balancer may find a session by a cookie.
    pub fn build_with_cookies(self, url: &Url) -> Result<Client> {
        self.build(url, Client::builder().cookie_provider(Arc::<BoundedJar>::default()))
    }

    fn build(self, url: &Url, builder: ClientBuilder) -> Result<Client> {
        let (proxy, tls) = self.proxy_and_tls(url)?;
        let mut builder = builder
            .user_agent(USER_AGENT)
            // Compressing middleware holds events back. A reply compressed all the same is decoded.
            .default_headers(HeaderMap::from_iter([(
                ACCEPT_ENCODING,
                HeaderValue::from_static("identity"),
            )]))
            // Shorter than a whole request's, so that a request that was never sent is known as such.
            .connect_timeout(TIMEOUT - Duration::from_secs(1))
            .pool_idle_timeout(LONGEST_IDLE)
            // On 307 and 308 the body, secret and all, would follow to another origin.
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .tls_backend_preconfigured(tls)
            .no_proxy();
        if let Some(chosen) = proxy.filter(|_| self.may_proxy(url)) {
            let mut proxy = Proxy::all(chosen.uri().to_string()).map_err(|it| failed(url, &it))?;
            if let Some(credentials) = chosen.basic_auth() {
                proxy = proxy.custom_http_auth(credentials.clone());
            }
            builder = builder.proxy(proxy);
        }
        if let Some(name) = url.domain().filter(|_| self.remote) {
            builder = builder.dns_resolver(RemoteOnly(name.into()));
        }
        builder.build().map_err(|error| failed(url, &error))
    }

    /// The proxy to tunnel through on the way to `url`, if any, and the TLS settings for both.
    pub(super) fn proxy_and_tls(&self, url: &Url) -> Result<(Option<Intercept>, ClientConfig)> {
        let proxy = self.proxy_for(url)?;
        let uses_tls = uses_tls(url, &proxy);
        let extra_roots =
            self.ca_file.as_deref().filter(|_| uses_tls).map(read_roots).transpose()?;
        let tls = tls(uses_tls, extra_roots)
            .map_err(|error| cannot_talk(url, Some(&error)).delivery(Delivery::NotSent))?;
        Ok((proxy, tls))
    }

    pub(super) fn proxy_for(&self, url: &Url) -> Result<Option<Intercept>> {
        if is_loopback(url) {
            return Ok(None);
        }
        if let Some(proxy) = &self.proxy {
            return parse_proxy("`proxy`", proxy.as_str()).map(Some);
        }
        let set = |name| Some((name, env::var(name).ok().filter(|value| !value.is_empty())?));
        let names = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
        let Some((name, value)) = names.into_iter().find_map(set) else { return Ok(None) };
        let proxy = parse_proxy(name, &value).map_err(|error| error.variable(name))?;
        // Every connection is a tunnel, so the proxy for https applies whatever the scheme.
        let target = format!("https://{}", url.authority()).parse::<Uri>();
        let is_exempt = target.is_ok_and(|target| Matcher::from_env().intercept(&target).is_none());
        Ok(Some(proxy).filter(|_| !is_exempt))
    }
}

pub(super) fn uses_tls(url: &Url, proxy: &Option<Intercept>) -> bool {
    [Some(url.scheme()), proxy.as_ref().and_then(|it| it.uri().scheme_str())]
        .contains(&Some("https"))
}

/// Left to itself, the library would pass over a proxy that it cannot read, and connect directly.
fn parse_proxy(setting: &str, value: &str) -> Result<Intercept> {
    let matcher = Matcher::builder().all(value).build_lossy();
    let proxy = matcher.intercept(&Uri::from_static("https://any"));
    proxy.filter(|proxy| matches!(proxy.uri().scheme_str(), Some("http" | "https"))).ok_or_else(
        || {
            Error::setup(format!("{setting} is not an http or https proxy"))
                .remedy("write it as http://host:port, with no quotes or spaces")
        },
    )
}

fn read_roots(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let roots =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    roots.ok().filter(|roots| !roots.is_empty()).ok_or_else(|| {
        Error::setup(format!("{} is not a readable PEM certificate", path.display()))
            .remedy("check `ca_file`")
    })
}

/// Settings that are not `used` trust nobody: loading the platform's roots is slow, and can fail.
fn tls(
    used: bool,
    extra_roots: Option<Vec<CertificateDer<'static>>>,
) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(crypto_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?;
    let verifier = match extra_roots {
        _ if !used => {
            return Ok(builder
                .with_root_certificates(RootCertStore::empty())
                .with_no_client_auth());
        }
        Some(roots) => Verifier::new_with_extra_roots(roots, provider)?,
        None => Verifier::new(provider)?,
    };
    // rustls files every verifier but its own under `dangerous`, the platform's too.
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(config)
}

/// The order of its key exchanges stays the library's, which ranks the faster curves as weaker.
pub fn crypto_provider() -> CryptoProvider {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds anywhere with a C compiler"
    )]
    rustls::crypto::ring::default_provider()
}
