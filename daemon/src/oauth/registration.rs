//! Dynamic client registration (RFC 7591): what we ask for, and when an earlier one still serves.

use bearerd_proto::{Error, OAuthRequest, Result};
use serde_json::{Value, json};
use url::Url;

use super::dialect::Dialect;
use super::document::Record;
use super::metadata::{Metadata, lists};
use super::server::Server;
use super::{refusal, reply};
use crate::clock::{self, SECOND};

pub const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
pub const BASIC: &str = "client_secret_basic";
pub const POST: &str = "client_secret_post";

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
    if offers(POST) && !offers(BASIC) { POST } else { BASIC }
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

/// The ways to a login at a server that will not register us.
fn without_registration(server: &Server, grant_type: GrantType<'_>) -> String {
    let redirect = match grant_type {
        GrantType::Browser(uri) => format!(" and {}", redirect_advice(uri)),
        GrantType::Device => String::new(),
    };
    format!(
        "register a client by hand{redirect}, with its `client_id` and any \
         `client_secret_variable` in config.toml; or paste a token with `{} --with-token`",
        server.address.login_command()
    )
}

/// The port is another at each login, unless it is set.
pub fn redirect_advice(uri: &str) -> String {
    let port = Url::parse(uri).ok().and_then(|uri| uri.port_or_known_default()).unwrap_or_default();
    format!("give it the redirect URI {uri}, then set `redirect_port = {port}`")
}

pub async fn register(
    server: &Server,
    metadata: &Metadata,
    grant_type: GrantType<'_>,
    scope: &str,
) -> Result<Record> {
    let by_hand = without_registration(server, grant_type);
    let endpoint = metadata.registration_endpoint.as_ref();
    let endpoint = endpoint
        .ok_or_else(|| Error::setup("the server does not let clients register").remedy(&by_hand))?;
    let offered = metadata.token_endpoint_auth_methods_supported.as_ref();
    let preferred = ["none", POST].into_iter().find(|it| offered.is_none() || lists(offered, it));
    let method = preferred.unwrap_or(BASIC);
    let (grant, redirects, responses) = match grant_type {
        GrantType::Browser(redirect) => ("authorization_code", vec![redirect], vec!["code"]),
        GrantType::Device => (DEVICE_GRANT, Vec::new(), Vec::new()),
    };
    let wanted = json!({
        "client_name": server.settings.client_name.as_deref().unwrap_or("bearerd"),
        "application_type": "native",
        "token_endpoint_auth_method": method,
        "grant_types": [grant, "refresh_token"],
        "redirect_uris": redirects,
        "response_types": responses,
    });
    // Some servers grant only scopes that were registered. Others refuse to register
    // one that they do not list.
    let listed = metadata.scopes_supported.as_ref();
    let is_listed = listed.is_none() || scope.split(' ').all(|scope| lists(listed, scope));
    let has_scope = !scope.is_empty() && is_listed && Dialect::of(metadata) != Dialect::Keycloak;
    let mut first = wanted.clone();
    if has_scope {
        first["scope"] = scope.into();
    }
    let endpoint = server.vet(endpoint, "registration endpoint")?;
    let send = async |client| server.send(&endpoint, OAuthRequest::Register { client }).await;
    let mut reply = send(first).await?;
    if has_scope && reply.status.is_client_error() && !reply.is_passing_failure() {
        reply = send(wanted).await?;
    }
    if reply.is_passing_failure() {
        return Err(reply.unusable());
    }
    let id = match &reply.json["client_id"] {
        Value::Number(number) => Some(number.to_string()),
        id => reply::text(id),
    };
    let Some(id) = id.filter(|_| reply.status.is_success()) else {
        let cause = format!("the server refused to register us ({})", refusal::describe(&reply));
        let other = match refusal::known_error(&reply) {
            Some("invalid_redirect_uri") => r#"try `redirect_host = "localhost"`"#,
            _ => "if its operator admits a name for you, set that as `client_name`",
        };
        return Err(Error::setup(cause).remedy(format!("{other}; or {by_hand}")));
    };
    let mut record = Record(reply.json.as_object().cloned().unwrap_or_default());
    record.set("client_id", &id);
    record.set("issuer", &metadata.issuer);
    if method != "none" && record.text("token_endpoint_auth_method").is_none() {
        record.set("token_endpoint_auth_method", method);
    }
    Ok(record)
}
