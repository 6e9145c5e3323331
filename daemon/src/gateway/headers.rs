//! Who may talk to the gateway at all, and which parts of a message's head cross it.

use bearerd_proto::{Error, ErrorCode, Result};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Uri, Version};

/// RFC 9110, 7.6.1.
static HOP_BY_HOP: [HeaderName; 9] = [
    header::CONNECTION,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
    header::PROXY_AUTHENTICATE,
    header::PROXY_AUTHORIZATION,
    header::TE,
    header::TRAILER,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

/// A browser sends this or `Origin` with any request that a page makes. Node's `fetch` sends
/// `Sec-Fetch-Mode` too, so that one proves nothing.
static FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

/// Refuses a browser's request, and one for any other site than that known as `hosts`.
pub fn check_addressee(head: &Parts, hosts: &[String]) -> Result<()> {
    let refuse = |cause, remedy| Err(Error::new(ErrorCode::BadRequest, cause).remedy(remedy));
    let is_ours = |host: &[u8]| hosts.iter().any(|own| own.as_bytes().eq_ignore_ascii_case(host));
    // Websocket libraries name the server itself as the page.
    let is_of_a_page = |origin: &HeaderValue| {
        let host = origin.as_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        !(head.headers.contains_key(header::UPGRADE) && is_ours(host))
    };
    let mut named = head.headers.get_all(header::HOST).iter();
    if head.headers.contains_key(&FETCH_SITE)
        || head.headers.get_all(header::ORIGIN).iter().any(is_of_a_page)
    {
        refuse("requests from browsers are refused", "call from the wrapped program")
    } else if !named.next().is_some_and(|host| is_ours(host.as_bytes()))
        || named.next().is_some()
        || head.uri.authority().is_some_and(|host| !is_ours(host.as_str().as_bytes()))
        || head.method == Method::CONNECT
        || !head.uri.path().starts_with('/')
    {
        refuse(
            "the request names another host than it was sent to",
            "correct its URL or its `Host`",
        )
    } else {
        Ok(())
    }
}

/// Leaves only the path and the query as the target, without `prefix`.
pub fn reduce_to_path(head: &mut Parts, prefix: &str) {
    head.version = Version::HTTP_11;
    let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
    let bare = target.strip_prefix(prefix).filter(|rest| rest.starts_with('/')).unwrap_or(target);
    head.uri = Uri::builder().path_and_query(bare).build().unwrap_or_default();
}

pub fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let lists = headers.get_all(header::CONNECTION).iter().filter_map(|list| list.to_str().ok());
    let listed: Vec<HeaderName> = lists
        .flat_map(|list| list.split(','))
        .filter_map(|name| name.trim().parse().ok())
        .collect();
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let found = headers.keys().filter(|name| HOP_BY_HOP.contains(name)).cloned();
    for name in found.chain(listed).collect::<Vec<_>>() {
        headers.remove(name);
    }
}

/// Removes every header with a name or a value that `is_unwanted`.
pub fn drop_where(headers: &mut HeaderMap, is_unwanted: impl Fn(&[u8]) -> bool) {
    let found = headers
        .iter()
        .filter(|(name, value)| is_unwanted(value.as_bytes()) || is_unwanted(name.as_ref()));
    for name in found.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        headers.remove(name);
    }
}

/// What follows `scheme` in `Authorization`.
pub fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    credentials(headers.get(header::AUTHORIZATION), scheme)
}

pub fn last_word_of_authorization(headers: &HeaderMap) -> Option<&str> {
    ascii(headers.get(header::AUTHORIZATION)?)?.split(' ').next_back()
}

/// What follows `scheme` in a header like `Authorization`.
pub fn credentials<'a>(header: Option<&'a HeaderValue>, scheme: &str) -> Option<&'a str> {
    let (named, rest) = ascii(header?)?.split_once(' ')?;
    named.eq_ignore_ascii_case(scheme).then(|| rest.trim())
}

/// `to_str` looks at one byte at a time, and a token is long.
fn ascii(value: &HeaderValue) -> Option<&str> {
    str::from_utf8(value.as_bytes()).ok().filter(|text| text.is_ascii())
}

pub fn is_compressed(headers: &HeaderMap) -> bool {
    let is_other = |name, plain: &[u8]| {
        headers.get_all(name).iter().any(|coding| !coding.as_bytes().eq_ignore_ascii_case(plain))
    };
    is_other(header::CONTENT_ENCODING, b"identity")
        || is_other(header::TRANSFER_ENCODING, b"chunked")
}
