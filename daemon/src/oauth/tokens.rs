//! The token endpoint and its revocation counterpart. A request is repeated only if its reply was
//! lost, or in another form after the server has refused the first.

use bearerd_proto::{Delivery, Error, ErrorCode, IssuedToken, OAuthRequest, Result};
use reqwest::StatusCode;

use super::client::Client;
use super::dialect::Dialect;
use super::discovery::Discovery;
use super::document::Record;
use super::lifetime;
use super::metadata::{Metadata, lists};
use super::refusal::{failure, faults_request, known_error};
use super::registration::{BASIC, POST};
use super::server::Server;
use super::token_request;
use crate::clock::{self, Moment};
use crate::errors::unavailable;
use crate::http::{self, JsonReply};

/// Kinds of token that do not work alone in a header. Servers have many words for those that do.
const NOT_BEARER: [&str; 4] = ["dpop", "mac", "n_a", "pop"];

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
    /// The client, if the server took it only with its secret sent another way.
    pub client: Option<Record>,
    /// It answers a refresh that had to go without `resource`.
    pub is_without_resource: bool,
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
            && known_error(&reply).is_none()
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

    /// For the first request of a client that was registered by hand. Nothing tells how the server
    /// wants its secret, so a refusal of the header is followed by one try in the body.
    pub(super) async fn first_request(&self, fields: &[(&str, &str)]) -> Result<TokenResponse> {
        let offered = self.metadata.token_endpoint_auth_methods_supported.as_ref();
        let is_open = self.server.settings.has_client_secret()
            && self.client.record.text("token_endpoint_auth_method").is_none()
            && self.client.at(self.metadata).method == BASIC
            && (offered.is_none() || lists(offered, POST));
        let (sent, reply) = (clock::now(), self.send(fields).await?);
        let is_refused = reply.status == StatusCode::UNAUTHORIZED
            || matches!(
                known_error(&reply),
                Some("invalid_client" | "unauthorized_client" | "invalid_request")
            )
            || (reply.status == StatusCode::BAD_REQUEST && known_error(&reply).is_none());
        if !is_open || !is_refused || reply.is_passing_failure() {
            return self.read(&reply, sent);
        }
        let mut record = self.client.record.clone();
        record.set("token_endpoint_auth_method", POST);
        let client = Client { record, reused: false };
        let issued = TokenRequester { client: &client, ..*self }.request(fields).await?;
        Ok(TokenResponse { client: Some(client.record), ..issued })
    }

    pub async fn client_credentials(&self, scopes: &[String]) -> Result<TokenResponse> {
        let scope = scopes.join(" ");
        let fields = token_request::fields(&[("scope", Some(&scope))]);
        // Nobody watches a machine, so a wrong secret is not sent twice where the metadata is a guide.
        match self.metadata.token_endpoint_auth_methods_supported {
            Some(_) => self.request(&fields).await,
            None => self.first_request(&fields).await,
        }
    }

    /// The refresh token and the granted scope of `old` stay as they are if the reply leaves them out.
    pub async fn refresh(&self, refresh_token: &str, old: &Record) -> Result<TokenResponse> {
        let (sent, stamp) = (clock::now(), old.stamp());
        let scope = match Dialect::of(self.metadata) {
            Dialect::Entra => stamp.scopes.join(" "),
            _ => String::new(),
        };
        let fields =
            [("grant_type", "refresh_token"), ("refresh_token", refresh_token), ("scope", &scope)];
        let bare = TokenRequester { resource: None, ..*self };
        let mut is_without_resource = stamp.refreshes_without_resource;
        let mut reply =
            if is_without_resource { &bare } else { self }.send_refresh(&fields).await?;
        if !is_without_resource && self.resource.is_some() && faults_request(&reply) {
            (reply, is_without_resource) = (bare.send_refresh(&fields).await?, true);
        }
        let mut issued = TokenResponse { is_without_resource, ..self.read(&reply, sent)? };
        for field in ["refresh_token", "scope"] {
            if let (None, Some(old)) = (issued.record.text(field), old.text(field)) {
                issued.record.set(field, old);
            }
        }
        Ok(issued)
    }

    async fn send_refresh(&self, fields: &[(&str, &str)]) -> Result<JsonReply> {
        let first = self.send(fields).await;
        if !may_be_lost(&first) {
            return first;
        }
        // The server may have rotated. Many take the old token for a few seconds more.
        let second = self.send(fields).await;
        // "Not sent" would have the next loan send a token that the first try may have spent.
        if is_unsent(&second) { first } else { second }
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
        let requester = TokenRequester { metadata: &metadata, ..*self };
        let mut reply = requester.post(endpoint, &fields).await?;
        if known_error(&reply) == Some("invalid_request")
            && self.client.at(&metadata).method != POST
        {
            // The Python SDK's server wants this field of every client.
            reply =
                requester.post(endpoint, &[&fields[..], &[("client_secret", "")]].concat()).await?;
        }
        if reply.status.is_success() { Ok(()) } else { Err(failure(&reply)) }
    }

    fn read(&self, reply: &JsonReply, sent: Moment) -> Result<TokenResponse> {
        let token = reply.token("access_token").filter(|token| !token.is_empty());
        let token = token.ok_or_else(|| failure(reply))?;
        let mut record = Record(reply.json.as_object().cloned().unwrap_or_default());
        record.set("issuer", &self.metadata.issuer);
        record.set("client_id", self.client.id());
        let kind = reply.text("token_type").unwrap_or_default().to_lowercase();
        let is_usable = http::is_token(token) && !NOT_BEARER.contains(&kind.as_str());
        let token = is_usable.then(|| IssuedToken {
            token: token.into(),
            expiry: lifetime::expiry(reply, token),
            date: reply.date(),
        });
        let token = token.ok_or_else(|| {
            unavailable("what the server sent is not a bearer token").remedy("tell its operator")
        });
        Ok(TokenResponse { record, token, sent, client: None, is_without_resource: false })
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
