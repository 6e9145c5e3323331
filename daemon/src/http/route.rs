//! Where a credential may be sent, and the client that takes it there.

use std::env;
use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use bearerd_proto::{Error, Result, key_hash};
use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, Client, Proxy};
use url::{Host, Url};

use super::{TIMEOUT, USER_AGENT, failed};
use crate::errors::stopping;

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

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Reads a URL that credentials may be sent to. The error completes "… is".
pub fn safe_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).map_err(|_| "not a URL; write it as https://host:port")?;
    match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => {
            Err("a URL with a user or a password in it; remove them")
        }
        "https" => Ok(url),
        "http" if is_loopback(&url) => Ok(url),
        "http" => Err("plain http, which is for loopback only; use https"),
        _ => Err("not an https URL; write it as https://host:port"),
    }
}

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
    /// What can be told without a look-up. A client checks what a name resolves to.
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

    /// A client for `url`. It is made for each use, so that an idle daemon keeps no
    /// roots or connections.
    pub async fn client(&self, url: &Url) -> Result<Client> {
        let (route, url) = (self.clone(), url.clone());
        // Building reads roots from disk.
        let built = tokio::task::spawn_blocking(move || route.build(&url)).await;
        built.map_err(|_| stopping())?
    }

    /// The same, for a process that has nothing else to do meanwhile.
    pub fn build(self, url: &Url) -> Result<Client> {
        choose_cryptography();
        let mut builder = Client::builder()
            .user_agent(USER_AGENT)
            // Shorter than a whole request's, so that a request that was never sent is known as such.
            .connect_timeout(TIMEOUT - Duration::from_secs(1))
            .pool_idle_timeout(LONGEST_IDLE)
            // On 307 and 308 the body, secret and all, would follow to another origin.
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never());
        if is_loopback(url) {
            builder = builder.no_proxy();
        } else if let Some(proxy) = self.proxy {
            builder = builder.proxy(Proxy::all(proxy).map_err(|error| failed(url, &error))?);
        } else {
            check_proxy_variable()?;
        }
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        } else if let Some(path) = self.ca_file {
            let unfit = || {
                Error::setup(format!("{} is not a readable PEM certificate", path.display()))
                    .remedy("check `ca_file`")
            };
            let roots =
                std::fs::read(&path).ok().and_then(|pem| Certificate::from_pem_bundle(&pem).ok());
            builder =
                builder.tls_certs_merge(roots.filter(|roots| !roots.is_empty()).ok_or_else(unfit)?);
        }
        if let Some(name) = url.domain().filter(|_| self.remote) {
            builder = builder.dns_resolver(RemoteOnly(name.into()));
        }
        builder.build().map_err(|error| failed(url, &error))
    }
}

/// The libraries pass over a proxy that they cannot read, and would connect directly.
pub(super) fn check_proxy_variable() -> Result<()> {
    let set = |name| Some((name, std::env::var(name).ok().filter(|value| !value.is_empty())?));
    let names = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
    let Some((name, value)) = names.into_iter().find_map(set) else { return Ok(()) };
    let proxy =
        Matcher::builder().all(value).build_lossy().intercept(&Uri::from_static("https://any"));
    if proxy.is_some_and(|proxy| matches!(proxy.uri().scheme_str(), Some("http" | "https"))) {
        return Ok(());
    }
    Err(Error::setup(format!("{name} is not an http or https proxy"))
        .remedy("write it as http://host:port, with no quotes or spaces"))
}

pub(super) fn choose_cryptography() {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds anywhere with a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

fn is_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            address.is_loopback() || address.is_link_local() || address.octets()[0] == 0
        }
        IpAddr::V6(address) => {
            address.is_loopback() || address.is_unicast_link_local() || address.is_unspecified()
        }
    }
}

/// Refuses local addresses for this name. Any other name is a proxy's, which may well be local.
struct RemoteOnly(String);

impl Resolve for RemoteOnly {
    fn resolve(&self, name: Name) -> Resolving {
        let guarded = name.as_str() == self.0;
        Box::pin(async move {
            let found: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if guarded && found.iter().any(|address| is_local(address.ip())) {
                return Err(
                    "its name leads to a local address, to which a remote server may not send us"
                        .into(),
                );
            }
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}
