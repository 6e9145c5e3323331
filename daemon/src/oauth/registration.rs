//! Dynamic client registration (RFC 7591): what we ask for, and when an earlier one still serves.

use bearerd_proto::{Error, OAuthRequest, Result};
use serde_json::{Value, json};

use super::discovery::{Metadata, lists};
use super::document::Record;
use super::refusal;
use super::server::Server;
use crate::clock::{self, SECOND};

pub const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";

/// The grant that a client is wanted for.
#[derive(Clone, Copy)]
pub enum GrantType<'a> {
    /// With this redirect URI.
    Browser(&'a str),
    Device,
}

/// How a client with a secret proves itself to this server.
pub fn secret_method(metadata: &Metadata) -> &'static str {
    let offers = |method| lists(metadata.token_endpoint_auth_methods_supported.as_ref(), method);
    if offers("client_secret_post") && !offers("client_secret_basic") {
        "client_secret_post"
    } else {
        "client_secret_basic"
    }
}

/// Whether a stored registration will do for this login.
pub fn still_fits(
    stored: &Record,
    metadata: &Metadata,
    grant_type: GrantType<'_>,
    scope: &str,
) -> bool {
    let has = |field, value: &str| {
        stored
            .0
            .get(field)
            .and_then(Value::as_array)
            .is_some_and(|list| list.contains(&value.into()))
    };
    let secret_ends =
        stored.0.get("client_secret_expires_at").and_then(Value::as_i64).filter(|&time| time != 0);
    stored.text("issuer") == Some(&metadata.issuer)
        && !stored.stamp().refused
        && secret_ends.is_none_or(|time| time > clock::now().wall / SECOND)
        && stored.text("scope").is_none_or(|allowed| {
            scope.split_whitespace().all(|scope| allowed.split(' ').any(|one| one == scope))
        })
        && match grant_type {
            GrantType::Browser(redirect) => has("redirect_uris", redirect),
            GrantType::Device => has("grant_types", DEVICE_GRANT),
        }
}

pub async fn register(
    server: &Server,
    metadata: &Metadata,
    grant_type: GrantType<'_>,
    scope: &str,
) -> Result<Record> {
    let by_hand = "register a client by hand, and set its `client_id` in config.toml";
    let endpoint = metadata.registration_endpoint.as_ref();
    let endpoint = endpoint
        .ok_or_else(|| Error::setup("the server does not let clients register").remedy(by_hand))?;
    let offered = metadata.token_endpoint_auth_methods_supported.as_ref();
    let method =
        if offered.is_none() || lists(offered, "none") { "none" } else { secret_method(metadata) };
    let (grant, redirects, responses) = match grant_type {
        GrantType::Browser(redirect) => ("authorization_code", vec![redirect], vec!["code"]),
        GrantType::Device => (DEVICE_GRANT, Vec::new(), Vec::new()),
    };
    let mut wanted = json!({
        "client_name": "bearerd",
        "application_type": "native",
        "token_endpoint_auth_method": method,
        "grant_types": [grant, "refresh_token"],
        "redirect_uris": redirects,
        "response_types": responses,
    });
    // Some servers grant only scopes that were registered. Others refuse to register
    // one that they do not list.
    let listed = metadata.scopes_supported.as_ref();
    if !scope.is_empty() && (listed.is_none() || scope.split(' ').all(|scope| lists(listed, scope)))
    {
        wanted["scope"] = scope.into();
    }
    let endpoint = server.vet(endpoint, "registration endpoint")?;
    let reply = server.send(&endpoint, OAuthRequest::Register { client: wanted }).await?;
    if reply.is_passing_failure() {
        return Err(reply.unusable());
    }
    if !reply.status.is_success() || reply.text("client_id").is_none_or(str::is_empty) {
        return Err(Error::setup(format!(
            "the server refused to register us ({})",
            refusal::describe(&reply)
        ))
        .remedy(by_hand));
    }
    let mut record = Record(reply.json.as_object().cloned().unwrap_or_default());
    record.set("issuer", &metadata.issuer);
    Ok(record)
}
