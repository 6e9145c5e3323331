//! Any server with the `client_credentials` grant of RFC 6749, as `config.toml` describes it.

use bearerd_proto::{Error, Expiry, Result, Rules};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::api::{Api, AuthEndpoint, ImitatedReply, Lane, Rejection};
use super::issuance::{Issuer, KeyPair, Origins, coded, refused};
use super::variables::Variables;
use crate::config::{ClientAuthentication, IssuerSettings};
use crate::http::JsonReply;
use crate::oauth::token_request::{self, Proof};

/// The life of a token whose issuer does not say. A refusal ends it sooner.
const ASSUMED_SECONDS: i64 = 3600;

pub struct Generic {
    name: String,
    settings: IssuerSettings,
}

impl Generic {
    pub fn new(name: &str, settings: IssuerSettings) -> Self {
        Self { name: name.into(), settings }
    }

    fn post(
        &self,
        http: &Client,
        url: &Url,
        key_pair: &KeyPair,
        fields: &[(&str, &str)],
    ) -> RequestBuilder {
        let (id, secret) = key_pair.pair();
        let proof = match self.settings.client_authentication {
            ClientAuthentication::ClientSecretBasic => Proof::SecretInHeader(secret),
            ClientAuthentication::ClientSecretPost => Proof::SecretInBody(secret),
        };
        token_request::form(http.post(url.clone()), id, proof, fields)
    }
}

impl Issuer for Generic {
    fn name(&self) -> &str {
        &self.name
    }

    fn variables(&self) -> Variables {
        let usual = Variables::usual(
            &self.name.to_uppercase().replace('-', "_"),
            "CLIENT_ID",
            "CLIENT_SECRET",
        );
        Variables {
            key: self.settings.client_id_variable.clone().unwrap_or(usual.key),
            secret: self.settings.client_secret_variable.clone().unwrap_or(usual.secret),
            ..usual
        }
    }

    fn origins(&self) -> Origins {
        Origins::One(
            self.settings.api_url.as_ref().unwrap_or(&self.settings.token_url).0.to_string(),
        )
    }

    fn audience(&self) -> String {
        let IssuerSettings { token_url, scope, audience, resource, .. } = &self.settings;
        // With the method in it, a corrected one takes effect at once, and owes the old
        // one no cool-down.
        let method = self.settings.client_authentication;
        json!([token_url.0.as_str(), scope, audience, resource, method]).to_string()
    }

    fn rules(&self) -> Rules {
        Rules::default()
    }

    fn token_url(&self) -> Option<&Url> {
        Some(&self.settings.token_url.0)
    }

    fn token_request(&self, http: &Client, key_pair: &KeyPair) -> RequestBuilder {
        let IssuerSettings { token_url, scope, audience, resource, .. } = &self.settings;
        let optional = [("scope", scope), ("audience", audience), ("resource", resource)];
        let fields = token_request::fields(&optional.map(|(name, value)| (name, value.as_deref())));
        self.post(http, &token_url.0, key_pair, &fields)
    }

    fn read_token<'a>(
        &self,
        reply: &'a JsonReply,
        variables: &Variables,
    ) -> Result<(&'a str, Expiry)> {
        read_token(reply, variables)
    }

    fn revocation(&self, http: &Client, key_pair: &KeyPair, token: &str) -> Option<RequestBuilder> {
        let url = &self.settings.revocation_url.as_ref()?.0;
        Some(self.post(
            http,
            url,
            key_pair,
            &[("token", token), ("token_type_hint", "access_token")],
        ))
    }

    fn read_revocation(&self, reply: &JsonReply, variables: &Variables) -> Result<()> {
        if reply.status.is_success() { Ok(()) } else { Err(failure(reply, variables)) }
    }
}

pub(super) fn read_token<'a>(
    reply: &'a JsonReply,
    variables: &Variables,
) -> Result<(&'a str, Expiry)> {
    token_request::bearer_token(reply, ASSUMED_SECONDS).ok_or_else(|| failure(reply, variables))
}

fn failure(reply: &JsonReply, variables: &Variables) -> Error {
    let bad_client = || refused("client", &format!("{} and {}", variables.key, variables.secret));
    match reply.text("error").filter(|_| !reply.is_passing_failure()) {
        Some(code @ ("invalid_client" | "unauthorized_client")) => coded(bad_client(), code),
        Some(
            code @ ("invalid_scope"
            | "invalid_target"
            | "invalid_request"
            | "unsupported_grant_type"
            | "access_denied"),
        ) => coded(
            Error::setup("the issuer refused the request").remedy("check its entry in config.toml"),
            code,
        ),
        _ if reply.status == StatusCode::UNAUTHORIZED => bad_client(),
        _ => reply.unusable(),
    }
}

/// An API that follows RFC 6750.
pub struct Standard;

impl Api for Standard {
    fn read_rejection(&self, status: u16, _: &Value) -> Option<Rejection> {
        match status {
            401 => Some(Rejection::DeadToken),
            429 => Some(Rejection::TooFast),
            _ => None,
        }
    }

    fn lane(&self, _: &str, _: bool) -> Lane {
        Lane::shared(None, false)
    }

    fn auth_endpoint(&self, path: &str) -> Option<AuthEndpoint> {
        let (token, revocation) = (AuthEndpoint::Token, AuthEndpoint::Revocation);
        AuthEndpoint::among(
            path,
            &[
                ("/oauth2/token", token),
                ("/oauth/token", token),
                ("/oauth2/revoke", revocation),
                ("/oauth/revoke", revocation),
            ],
        )
    }

    fn imitated(&self, reply: ImitatedReply) -> (u16, Value) {
        match reply {
            ImitatedReply::Revoked => (200, json!({})),
            ImitatedReply::BadKeys => (401, json!({ "error": "invalid_client" })),
            ImitatedReply::DeadToken => (401, json!({ "error": "invalid_token" })),
            ImitatedReply::TooFast => (429, json!({ "error": "too_many_requests" })),
        }
    }
}
