//! Where a credential may be sent.

use std::net::IpAddr;

use bearerd_proto::Error;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Why a text is not a URL that a credential may be sent to.
pub struct UnsafeUrl {
    /// Completes "… is".
    pub what: &'static str,
    pub remedy: &'static str,
}

impl UnsafeUrl {
    /// The error for the setting or the argument `subject`.
    pub fn of(self, subject: &str) -> Error {
        Error::setup(format!("{subject} is {}", self.what)).remedy(self.remedy)
    }
}

/// Reads an `https` or `http` URL. Whether plain HTTP will do is for the caller to decide.
pub fn web_url(text: &str) -> Result<Url, UnsafeUrl> {
    const FORM: &str = "write it as https://host:port";
    let (what, remedy) = match Url::parse(text) {
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            ("a URL with a user or a password in it", "remove them")
        }
        Ok(url) if matches!(url.scheme(), "https" | "http") => return Ok(url),
        // `localhost:3000/mcp` parses, with `localhost` as its scheme.
        _ if !text.contains("://") && Url::parse(&format!("https://{text}")).is_ok() => {
            ("not a URL, as it has no scheme", "put https:// before it, or http:// for localhost")
        }
        Ok(_) => ("not an https URL", FORM),
        Err(_) => ("not a URL", FORM),
    };
    Err(UnsafeUrl { what, remedy })
}

/// Whether a request to `url` would cross a network unencrypted.
pub fn is_plain_http(url: &Url) -> bool {
    url.scheme() == "http" && !is_loopback(url)
}

/// Reads a URL that credentials may be sent to.
pub fn safe_url(text: &str) -> Result<Url, UnsafeUrl> {
    let plain = UnsafeUrl { what: "plain http, which is for loopback only", remedy: "use https" };
    Some(web_url(text)?).filter(|url| !is_plain_http(url)).ok_or(plain)
}

/// Whether `address` is on this machine or its link, where a cloud's metadata service is.
pub fn is_local(address: IpAddr) -> bool {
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
pub struct RemoteOnly(pub String);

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
