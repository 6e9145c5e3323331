//! What the head of a request to the proxy says: who asks, and for which origin.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bearerd_proto::{Error, Result};
use hyper::header::PROXY_AUTHORIZATION;
use hyper::http::request::Parts;
use url::Url;

use crate::gateway::headers;
use crate::{http, secret};

/// `credentials` are `USER:PASSWORD`.
pub fn has_password(head: &Parts, credentials: &str) -> bool {
    let given = headers::credentials(head.headers.get(PROXY_AUTHORIZATION), "Basic");
    let given = given.and_then(|text| STANDARD.decode(text).ok()).unwrap_or_default();
    secret::is_same(&given, credentials.as_bytes())
}

/// Where the request wants to go.
pub fn origin_of(head: &Parts) -> Result<Url> {
    let no_host = || Error::setup("this is a proxy").remedy("ask it for a host and a port");
    let authority = head.uri.authority().filter(|it| !it.as_str().contains('@'));
    let (authority, scheme) = (authority.ok_or_else(no_host)?, head.uri.scheme_str());
    // Its own `port` takes one that is no number, or too large, for none.
    let port = authority.as_str().strip_prefix(authority.host()).ok_or_else(no_host)?;
    // With a final dot it is the same host.
    let host = authority.host().trim_end_matches('.');
    http::web_url(&format!("{}://{host}{port}", scheme.unwrap_or("https"))).map_err(|_| no_host())
}
