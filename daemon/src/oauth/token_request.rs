//! What every request to a token endpoint shares (RFC 6749), for an account and for a login.

use bearerd_proto::Expiry;
use reqwest::RequestBuilder;

use crate::http::JsonReply;

/// How a client proves itself.
pub enum Proof<'a> {
    /// A public client only names itself.
    None,
    SecretInHeader(&'a str),
    SecretInBody(&'a str),
    /// A signed JWT (RFC 7523).
    Assertion(&'a str),
}

/// Puts `fields` and the proof of the client `id` on `request`.
pub fn form(
    request: RequestBuilder,
    id: &str,
    proof: Proof<'_>,
    fields: &[(&str, &str)],
) -> RequestBuilder {
    let added = match proof {
        Proof::None => vec![],
        Proof::SecretInBody(secret) => vec![("client_secret", secret)],
        Proof::Assertion(jwt) => vec![
            ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
            ("client_assertion", jwt),
        ],
        Proof::SecretInHeader(secret) => {
            // RFC 6749, 2.3.1: both halves are form-encoded first.
            let encode = |text: &str| {
                url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>()
            };
            return request.basic_auth(encode(id), Some(encode(secret))).form(fields);
        }
    };
    request.form(&[fields, &[("client_id", id)], &added].concat())
}

/// The fields of a `client_credentials` request, with those of `optional` that have a value.
pub fn fields<'a>(optional: &[(&'a str, Option<&'a str>)]) -> Vec<(&'a str, &'a str)> {
    let set = optional.iter().filter_map(|&(name, value)| Some((name, value?)));
    [("grant_type", "client_credentials")].into_iter().chain(set).collect()
}

/// The bearer token in a successful reply. RFC 6749 lets a server leave its life unsaid, and then
/// it is `assumed_seconds`.
pub fn bearer_token(reply: &JsonReply, assumed_seconds: i64) -> Option<(&str, Expiry)> {
    let is_bearer = reply.text("token_type").is_none_or(|kind| kind.eq_ignore_ascii_case("bearer"));
    let token = reply.token("access_token").filter(|_| is_bearer)?;
    Some((token, Expiry::In(reply.number("expires_in").unwrap_or(assumed_seconds))))
}
