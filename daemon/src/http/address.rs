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

/// Reads a URL that credentials may be sent to.
pub fn safe_url(text: &str) -> Result<Url, UnsafeUrl> {
    const FORM: &str = "write it as https://host:port";
    let url = Url::parse(text).map_err(|_| UnsafeUrl { what: "not a URL", remedy: FORM })?;
    let (what, remedy) = match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => {
            ("a URL with a user or a password in it", "remove them")
        }
        "https" => return Ok(url),
        "http" if is_loopback(&url) => return Ok(url),
        "http" => ("plain http, which is for loopback only", "use https"),
        _ => ("not an https URL", FORM),
    };
    Err(UnsafeUrl { what, remedy })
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
