//! The token endpoint and its revocation counterpart. No request here is repeated, bar one refresh.

use bearerd_proto::{Error, ErrorCode, Expiry, Grant, Result};
use reqwest::header::ACCEPT;
use reqwest::{Method, StatusCode};

use super::{Client, Metadata, Record, Server};
use crate::clock::{self, Moment};
use crate::http::{self, Reply};

/// The only words of an error reply that are passed on. The rest can repeat what was sent.
const KNOWN_ERRORS: [&str; 15] = [
    "access_denied",
    "authorization_pending",
    "expired_token",
    "invalid_client",
    "invalid_client_metadata",
    "invalid_grant",
    "invalid_redirect_uri",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "server_error",
    "slow_down",
    "temporarily_unavailable",
    "unauthorized_client",
    "unsupported_grant_type",
];

/// Stands for any other word.
const UNKNOWN_ERROR: &str = "unknown_error";

/// One client at one authorization server, for one resource.
pub struct Endpoint<'a> {
    pub server: &'a Server,
    pub metadata: &'a Metadata,
    pub client: &'a Client,
    pub resource: Option<&'a str>,
}

/// A reply with tokens in it.
pub struct Issued {
    pub record: Record,
    /// An error if the access token is of no use. A new refresh token beside it must still be kept.
    pub grant: Result<Grant>,
    pub sent: Moment,
}

impl Endpoint<'_> {
    pub(super) async fn post(&self, endpoint: &str, fields: &[(&str, &str)]) -> Result<Reply> {
        let request = self
            .server
            .request(Method::POST, &self.server.vet(endpoint, "token endpoint")?)
            .await?;
        let request = request.header(ACCEPT, "application/json");
        http::send(self.client.authenticate(self.server, self.metadata, request, fields)?).await
    }

    pub(super) fn with_resource<'a>(
        &'a self,
        fields: &[(&'a str, &'a str)],
    ) -> Vec<(&'a str, &'a str)> {
        let all =
            fields.iter().copied().chain(self.resource.map(|resource| ("resource", resource)));
        all.filter(|(_, value)| !value.is_empty()).collect()
    }

    async fn send(&self, fields: &[(&str, &str)]) -> Result<Reply> {
        self.post(&self.metadata.token_endpoint, &self.with_resource(fields)).await
    }

    pub(super) async fn request(&self, fields: &[(&str, &str)]) -> Result<Issued> {
        let sent = clock::now();
        self.read(&self.send(fields).await?, sent)
    }

    pub async fn client_credentials(&self, scopes: &[String]) -> Result<Issued> {
        self.request(&[("grant_type", "client_credentials"), ("scope", &scopes.join(" "))]).await
    }

    /// The refresh token and the granted `scope` stay as they are if the reply leaves them out.
    pub async fn refresh(&self, refresh_token: &str, scope: Option<&str>) -> Result<Issued> {
        let (sent, fields) =
            (clock::now(), [("grant_type", "refresh_token"), ("refresh_token", refresh_token)]);
        let mut reply = self.send(&fields).await;
        if may_be_lost(&reply) {
            // The server may have rotated. Many take the old token for a few seconds more.
            reply = self.send(&fields).await;
        }
        let mut issued = self.read(&reply?, sent)?;
        for (field, old) in [("refresh_token", Some(refresh_token)), ("scope", scope)] {
            if let (None, Some(old)) = (issued.record.text(field), old) {
                issued.record.set(field, old);
            }
        }
        Ok(issued)
    }

    /// RFC 7009. `kind` is `refresh_token` or `access_token`.
    pub async fn revoke(&self, kind: &str, token: &str) -> Result<()> {
        let endpoint = self.metadata.revocation_endpoint.as_ref();
        let endpoint =
            endpoint.ok_or_else(|| Error::setup("the server offers no way to revoke a token"))?;
        // RFC 8414, 2: this endpoint may list ways of its own to send a secret.
        let mut metadata = self.metadata.clone();
        if let Some(methods) = metadata.revocation_endpoint_auth_methods_supported.take() {
            metadata.token_endpoint_auth_methods_supported = Some(methods);
        }
        let fields = [("token", token), ("token_type_hint", kind)];
        let reply = Endpoint { metadata: &metadata, ..*self }.post(endpoint, &fields).await?;
        if reply.status.is_success() { Ok(()) } else { Err(failure(&reply)) }
    }

    fn read(&self, reply: &Reply, sent: Moment) -> Result<Issued> {
        let token = reply
            .text("access_token")
            .filter(|_| reply.status.is_success())
            .ok_or_else(|| failure(reply))?;
        let mut record = Record(reply.json.as_object().cloned().unwrap_or_default());
        record.set("issuer", &self.metadata.issuer);
        record.set("client_id", self.client.id());

        let own_secret = self.server.settings.client_secret()?;
        if own_secret.is_some_and(|secret| secret.is_in(&reply.json.to_string())) {
            return Err(reply.unusable());
        }

        // With no stated end, a token serves until it is refused.
        let expiry = Expiry::In(reply.number("expires_in").unwrap_or(i64::MAX));
        let grant = match reply.is_bearer() && http::is_token(token) {
            true => Ok(Grant { token: token.into(), expiry, date: reply.date() }),
            false => Err(Error::new(
                ErrorCode::IssuerUnavailable,
                "what the server sent is not a bearer token; tell its operator",
            )),
        };
        Ok(Issued { record, grant, sent })
    }
}

/// Whether the server may have answered, unheard by us or by a gateway in front of it.
fn may_be_lost(reply: &Result<Reply>) -> bool {
    match reply {
        Ok(reply) => [StatusCode::BAD_GATEWAY, StatusCode::GATEWAY_TIMEOUT].contains(&reply.status),
        Err(error) => error.code == ErrorCode::IssuerUnavailable,
    }
}

/// Whether a healthy server turned the request down, so that waiting will hardly help.
pub fn is_refusal(error: &Error) -> bool {
    let passing = ["server_error", "slow_down", "temporarily_unavailable"];
    error.issuer_code.as_deref().is_some_and(|code| !passing.contains(&code))
}

fn known_error(reply: &Reply) -> Option<&'static str> {
    KNOWN_ERRORS.into_iter().find(|&known| reply.text("error") == Some(known))
}

/// What may be said of an error reply.
pub(super) fn complaint(reply: &Reply) -> String {
    known_error(reply).map_or_else(|| format!("HTTP {}", reply.status.as_u16()), Into::into)
}

/// Only a clear word from a healthy server ends a grant: anything else may pass.
pub(super) fn failure(reply: &Reply) -> Error {
    let known = known_error(reply).or(reply.text("error").map(|_| UNKNOWN_ERROR));
    let known = known.filter(|_| !reply.is_passing_failure());
    let mut error = match known {
        Some("invalid_client" | "unauthorized_client") => Error::new(
            ErrorCode::BadCredentials,
            "the server does not accept this client; check its id and secret in config.toml",
        ),
        Some("invalid_grant" | "access_denied" | "expired_token") => Error::new(
            ErrorCode::LoginRequired,
            "the server did not accept the login; log in again",
        ),
        Some("invalid_scope") => {
            Error::setup("the server refuses the scopes; set `scopes` in config.toml")
        }
        Some("invalid_target") => {
            Error::setup("the server refuses the resource; set `resource = false` in config.toml")
        }
        Some(UNKNOWN_ERROR | "invalid_request" | "unsupported_grant_type") => Error::new(
            ErrorCode::IssuerUnavailable,
            "the server turned the request down; if that lasts, log in again",
        ),
        _ => reply.unusable(),
    };
    if let Some(known) = known {
        error.message = format!("{known}: {}", error.message);
        error.issuer_code = Some(known.into());
    }
    error
}
