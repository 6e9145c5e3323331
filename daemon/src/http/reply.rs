//! Sending one request, and reading its reply within bounds.

use bearerd_proto::{Delivery, Error, ErrorCode, Result};
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{CONTENT_TYPE, DATE, HeaderMap, LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde_json::Value;
use url::{Position, Url};

use super::failure::failed;
use super::route::TIMEOUT;
use crate::clock::{self, SECOND};
use crate::errors::unavailable;

pub const MAX_REDIRECTS: usize = 3;
const MAX_BODY_BYTES: usize = 64 << 10;

/// Whether `text` is safe as a token in a header and on a terminal.
pub fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Puts `token` bare in `header`, or else in `Authorization: Bearer`.
pub fn with_token(request: RequestBuilder, header: Option<&str>, token: &str) -> RequestBuilder {
    match header {
        Some(name) => request.header(name.trim(), token),
        None => request.bearer_auth(token),
    }
}

/// Every `WWW-Authenticate` value, as one list. RFC 9110 allows bytes past ASCII in a quoted text,
/// and the parser does not, so each becomes a `?`.
pub fn challenge(headers: &HeaderMap) -> String {
    let values = headers.get_all(WWW_AUTHENTICATE).iter();
    let list = values.map(|value| value.as_bytes()).collect::<Vec<_>>().join(&b", "[..]);
    list.into_iter().map(|byte| if byte.is_ascii() { byte.into() } else { '?' }).collect()
}

/// Where an MCP server wants the same request sent instead, as from `/mcp` to `/mcp/`. A token
/// follows only within the origin.
pub fn redirection(response: &Response) -> Option<Url> {
    matches!(response.status().as_u16(), 307 | 308).then_some(())?;
    within_origin(response.url(), response.headers().get(LOCATION)?.to_str().ok()?)
}

/// The URL that a reply from `base` names, if the same token may go there.
pub fn within_origin(base: &Url, named: &str) -> Option<Url> {
    // Unlike `origin`, this also tells a `blob:` URL and one with a password from the server's.
    base.join(named).ok().filter(|url| url[..Position::BeforePath] == base[..Position::BeforePath])
}

/// Whether a server that answers a POST with `status` may speak only the HTTP+SSE transport. The
/// specification names 400, 404 and 405, and frameworks and gateways have other ways to refuse a verb.
pub fn may_be_sse(status: StatusCode) -> bool {
    matches!(status.as_u16(), 400..=501) && !matches!(status.as_u16(), 401 | 408 | 429)
}

/// A whole reply. Its body may repeat what was sent, so none of it goes into a message.
pub struct JsonReply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// `Null` if the body is not JSON.
    pub json: Value,
}

impl JsonReply {
    /// The server's clock, in Unix seconds.
    pub fn date(&self) -> Option<i64> {
        http_date(self.headers.get(DATE)?.to_str().ok()?)
    }

    /// The seconds that the server asks us to wait.
    pub fn retry_after(&self) -> Option<u64> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        let now = || self.date().unwrap_or(clock::now().wall / SECOND);
        text.parse().ok().or_else(|| (http_date(text)? - now()).try_into().ok())
    }

    /// A field that servers send as a number or as a string.
    pub fn number(&self, field: &str) -> Option<i64> {
        let value = self.json.get(field)?;
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
        Some(number as i64)
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.json.get(field)?.as_str()
    }

    /// A field of a successful reply.
    pub fn token(&self, field: &str) -> Option<&str> {
        self.text(field).filter(|_| self.status.is_success())
    }

    /// The failure for a reply that says, in the issuer's own way, what HTTP 429 does.
    pub fn too_often(&self) -> Error {
        let mut error = Error::new(ErrorCode::RateLimited, "the issuer says that we ask too often")
            .remedy("try again later");
        error.retry_after = self.retry_after();
        error
    }

    /// Whether the server says that it cannot answer just now.
    pub fn is_passing_failure(&self) -> bool {
        self.status.is_server_error()
            || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&self.status)
    }

    /// The passing failure that a reply of no use amounts to.
    pub fn unusable(&self) -> Error {
        let status = self.status.as_u16();
        let mut error = if self.status == StatusCode::TOO_MANY_REQUESTS {
            self.too_often()
        } else if self.status.is_redirection() {
            unavailable(format!(
                "the issuer answered with a redirect (HTTP {status}), which a credential \
                 never follows"
            ))
            .remedy("check the base URL")
        } else {
            unavailable(format!("the issuer's reply (HTTP {status}) is not the one expected"))
                .remedy("try again later")
        };
        error.retry_after = self.retry_after();
        // A proxy in front of the issuer says this also when the issuer has done the work.
        let lost = [StatusCode::BAD_GATEWAY, StatusCode::GATEWAY_TIMEOUT].contains(&self.status);
        error.delivery = (lost && error.retry_after.is_none()).then_some(Delivery::Unanswered);
        if self.status.is_success() && self.json["access_token"].is_string() {
            error.delivery = Some(Delivery::Performed);
        }
        error
    }
}

fn http_date(text: &str) -> Option<i64> {
    Some(DateTimeParser::new().parse_timestamp(text).ok()?.as_second())
}

/// Sends `request` once, and reads the reply.
pub async fn send(request: RequestBuilder) -> Result<JsonReply> {
    send_and_read(request, |_, body| serde_json::from_slice(body).unwrap_or_default()).await
}

/// The type of a reply's body, in lower case and without parameters.
pub fn media_type(headers: &HeaderMap) -> String {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    value.unwrap_or_default().split(';').next().unwrap_or_default().trim().to_lowercase()
}

/// As [`send`], where `read` makes JSON of the body. Of a long web page it gets only the start.
pub async fn send_and_read(
    request: RequestBuilder,
    read: fn(&Response, &[u8]) -> Value,
) -> Result<JsonReply> {
    let (client, request) = request.timeout(TIMEOUT).build_split();
    let request = request.map_err(|_| {
        Error::setup("a key or a header holds characters that HTTP forbids")
            .delivery(Delivery::NotSent)
    })?;
    let url = request.url().clone();
    let mut response = client.execute(request).await.map_err(|error| failed(&url, &error))?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| failed(&url, &error))? {
        if body.len() + chunk.len() > MAX_BODY_BYTES {
            if media_type(response.headers()) == "text/html" {
                break;
            }
            return Err(unavailable("the issuer's reply is larger than 64 KiB")
                .remedy("check the base URL"));
        }
        body.extend_from_slice(&chunk);
    }
    let json = read(&response, &body);
    Ok(JsonReply {
        status: response.status(),
        headers: std::mem::take(response.headers_mut()),
        json,
    })
}
