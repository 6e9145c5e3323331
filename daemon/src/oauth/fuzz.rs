//! Any reply of an authorization server.

use reqwest::StatusCode;
use reqwest::header::CONTENT_TYPE;
use url::Url;

use super::metadata::{Metadata, is_same_issuer};
use super::{lifetime, refusal, reply, resource};
use crate::fuzz::{assert_printable, split_at};
use crate::http::JsonReply;

const SERVER: &str = "https://server.test/tenant/v2";

/// The lines of `input` are the status, the media type and the body. A failure repeats none of the
/// body, and no issuer or resource at another origin passes for the server's own.
pub fn reply(input: &[u8]) {
    let (status, rest) = split_at(input, b"\n");
    let (media_type, body) = split_at(rest, b"\n");
    let status = StatusCode::from_bytes(status).unwrap_or_default();
    let response = hyper::Response::builder().status(status).header(CONTENT_TYPE, media_type);
    let Ok(response) = response.body("") else { return };
    let headers = response.headers().clone();
    let reply =
        JsonReply { status, headers, json: reply::fields_or_refusal(&response.into(), body) };

    let failure = refusal::failure(&reply).message;
    assert_printable(&failure);
    assert!(!failure.contains("hush") && !refusal::describe(&reply).contains("hush"), "{failure}");
    let expiry = lifetime::expiry(&reply, reply.text("access_token").unwrap_or_default());
    if let Some(stated) = reply.number("expires_in").filter(|&seconds| seconds > 0) {
        assert!(matches!(expiry, bearerd_proto::Expiry::In(seconds) if seconds <= stated));
    }

    let server = Url::parse(SERVER).expect("it is a URL");
    let is_own = |url: &str| {
        Url::parse(url.trim_end_matches('/')).is_ok_and(|it| it.origin() == server.origin())
    };
    if let Some(metadata) = Metadata::read(&reply.json, &server) {
        let is_taken = is_same_issuer(SERVER, &metadata.issuer) || metadata.is_named_by(SERVER);
        assert!(!is_taken || is_own(&metadata.issuer), "{}", metadata.issuer);
    }
    for claimed in reply::list(&reply.json["resource"]).unwrap_or_default() {
        assert!(!resource::covers(&claimed, &server) || is_own(&claimed), "{claimed}");
    }
}
