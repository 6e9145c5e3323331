//! The token endpoint and its revocation counterpart. No request here is repeated, bar one refresh.

use bearerd_proto::{Delivery, Error, ErrorCode, IssuedToken, OAuthRequest, Result};
use reqwest::StatusCode;

use super::client::Client;
use super::discovery::{Discovery, Metadata};
use super::document::Record;
use super::refusal::{failure, names_oauth_error};
use super::server::Server;
use super::token_request;
use crate::clock::{self, Moment};
use crate::errors::unavailable;
use crate::http::{self, JsonReply};

/// Makes the requests of one client at one authorization server, for one resource.
pub struct TokenRequester<'a> {
    pub server: &'a Server,
    pub metadata: &'a Metadata,
    pub client: &'a Client,
    pub resource: Option<&'a str>,
}

/// A reply with tokens in it.
pub struct TokenResponse {
    pub record: Record,
    /// An error if the access token is of no use. A new refresh token beside it must still be kept.
    pub token: Result<IssuedToken>,
    pub sent: Moment,
}

impl Discovery {
    pub fn with_client<'a>(&'a self, server: &'a Server, client: &'a Client) -> TokenRequester<'a> {
        TokenRequester {
            server,
            metadata: &self.metadata,
            client,
            resource: self.resource.as_deref(),
        }
    }
}

impl TokenRequester<'_> {
    pub(super) async fn post(&self, endpoint: &str, fields: &[(&str, &str)]) -> Result<JsonReply> {
        let fields = fields.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let request = OAuthRequest::Form { fields, client: self.client.at(self.metadata) };
        let url = self.server.vet(endpoint, "token endpoint")?;
        let reply = self.server.send(&url, request).await?;
        // With no OAuth error, the refusal is that of a gate in front of the endpoint.
        let is_barred = [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&reply.status)
            && !names_oauth_error(&reply)
            && !self.server.settings.header_variables.is_empty()
            && url.origin() == self.server.address.url.origin();
        if is_barred { Err(self.server.suspect_headers(reply.unusable())) } else { Ok(reply) }
    }

    pub(super) fn with_resource<'a>(
        &'a self,
        fields: &[(&'a str, &'a str)],
    ) -> Vec<(&'a str, &'a str)> {
        let all =
            fields.iter().copied().chain(self.resource.map(|resource| ("resource", resource)));
        all.filter(|(_, value)| !value.is_empty()).collect()
    }

    async fn send(&self, fields: &[(&str, &str)]) -> Result<JsonReply> {
        self.post(&self.metadata.token_endpoint, &self.with_resource(fields)).await
    }

    pub(super) async fn request(&self, fields: &[(&str, &str)]) -> Result<TokenResponse> {
        let sent = clock::now();
        self.read(&self.send(fields).await?, sent)
    }

    pub async fn client_credentials(&self, scopes: &[String]) -> Result<TokenResponse> {
        self.request(&token_request::fields(&[("scope", Some(&scopes.join(" ")))])).await
    }

    /// The refresh token and the granted `scope` stay as they are if the reply leaves them out.
    pub async fn refresh(&self, refresh_token: &str, scope: Option<&str>) -> Result<TokenResponse> {
        let (sent, fields) =
            (clock::now(), [("grant_type", "refresh_token"), ("refresh_token", refresh_token)]);
        let mut reply = self.send(&fields).await;
        if may_be_lost(&reply) {
            // The server may have rotated. Many take the old token for a few seconds more.
            let second = self.send(&fields).await;
            // "Not sent" would have the next loan send a token that the first try may have spent.
            if !is_unsent(&second) {
                reply = second;
            }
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
        let reply = TokenRequester { metadata: &metadata, ..*self }.post(endpoint, &fields).await?;
        if reply.status.is_success() { Ok(()) } else { Err(failure(&reply)) }
    }

    fn read(&self, reply: &JsonReply, sent: Moment) -> Result<TokenResponse> {
        reply.token("access_token").ok_or_else(|| failure(reply))?;
        let mut record = Record(reply.json.as_object().cloned().unwrap_or_default());
        record.set("issuer", &self.metadata.issuer);
        record.set("client_id", self.client.id());
        // With no stated end, a token serves until it is refused.
        let token =
            token_request::bearer_token(reply, i64::MAX).filter(|(token, _)| http::is_token(token));
        let token = token.map(|(token, expiry)| IssuedToken {
            token: token.into(),
            expiry,
            date: reply.date(),
        });
        let token = token.ok_or_else(|| {
            unavailable("what the server sent is not a bearer token").remedy("tell its operator")
        });
        Ok(TokenResponse { record, token, sent })
    }
}

fn is_unsent(reply: &Result<JsonReply>) -> bool {
    reply.as_ref().is_err_and(|error| error.delivery == Some(Delivery::NotSent))
}

/// Whether the server may have answered, unheard by us or by a gateway in front of it.
fn may_be_lost(reply: &Result<JsonReply>) -> bool {
    match reply {
        Ok(reply) => [StatusCode::BAD_GATEWAY, StatusCode::GATEWAY_TIMEOUT].contains(&reply.status),
        Err(error) => error.code == ErrorCode::IssuerUnavailable && error.variable.is_none(),
    }
}
