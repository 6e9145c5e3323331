//! A login's calls to its authorization server, and what each answer does to the document.

use bearerd_proto::{Error, ErrorCode, Grant, Result};

use super::grant::Login;
use crate::broker::cool_down::CoolDown;
use crate::broker::slot::Supplier;
use crate::clock;
use crate::oauth::{Client, Discovery, Document, Endpoint, Issued, Metadata, Record, Stamp};

pub const ENDED: &str = "the server has ended this login";
pub const MOVED: &str = "the server has moved to another issuer";

impl Login {
    /// Takes `issued` into the document. A new client replaces the old one, and its tokens with it.
    pub fn accept(
        &self,
        endpoint: &Endpoint<'_>,
        issued: Issued,
        scopes: &[String],
    ) -> Result<Grant> {
        let (mut client, mut tokens) = (endpoint.client.record.clone(), issued.record);
        client.restamp(|stamp| stamp.doubted = false);
        let resource = endpoint.resource.map(Into::into);
        tokens.restamp(|stamp| {
            *stamp = Stamp { resource, scopes: scopes.into(), ..Stamp::default() }
        });
        let mut document = self.document.borrow_mut();
        (document.client, document.tokens) = (Some(client), Some(tokens));
        self.metadata.replace(Some(endpoint.metadata.clone()));
        self.refusal.take();
        issued.grant
    }

    /// `client_credentials`, for `scopes`.
    pub async fn as_machine(&self, discovery: &Discovery, scopes: &[String]) -> Result<Grant> {
        let (server, metadata) = (&*self.server(), &discovery.metadata);
        let client = Client::fixed(server, metadata, self.document.borrow().client.as_ref())?;
        let client = &client
            .ok_or_else(|| Error::setup("a machine client needs a `client_id` in config.toml"))?;
        let endpoint =
            Endpoint { server, metadata, client, resource: discovery.resource.as_deref() };
        self.accept(&endpoint, endpoint.client_credentials(scopes).await?, scopes)
    }

    /// Runs `call` against the issuer that `tokens` came from. They are never sent to another.
    async fn at_issuer<T>(
        &self,
        tokens: &Record,
        call: impl AsyncFnOnce(&Endpoint<'_>) -> Result<T>,
    ) -> Result<T> {
        let (server, issuer, stamp) =
            (&*self.server(), tokens.text("issuer").unwrap_or_default(), tokens.stamp());
        let mut known = self.metadata.borrow().clone().filter(|metadata| metadata.issuer == issuer);
        if known.is_none() {
            known = Metadata::of(server, issuer).await.or_else(|error| {
                if error.code == ErrorCode::BadSetup { Ok(None) } else { Err(error) }
            })?;
        }
        // Tokens that another program stored do not say which resource they are for.
        let (metadata, resource) =
            match known.filter(|_| stamp.resource.is_some() || !stamp.lease.is_null()) {
                Some(metadata) => (metadata, stamp.resource),
                None => {
                    let found = Discovery::run(server, server.probe(None).await?.as_ref()).await?;
                    (found.metadata, stamp.resource.or(found.resource))
                }
            };
        if metadata.issuer != issuer {
            let mut document = self.document.borrow_mut();
            document
                .tokens
                .iter_mut()
                .for_each(|tokens| tokens.restamp(|stamp| stamp.moved = true));
            return Err(server.login_required(MOVED));
        }
        self.metadata.replace(Some(metadata.clone()));
        let id = tokens.text("client_id").unwrap_or_default();
        let stored = self
            .document
            .borrow()
            .client
            .clone()
            .filter(|client| client.text("client_id") == Some(id));
        let client = stored
            .map_or_else(|| Client::named(id, &metadata), |record| Client { record, reused: true });
        call(&Endpoint {
            server,
            metadata: &metadata,
            client: &client,
            resource: resource.as_deref(),
        })
        .await
    }

    pub(super) async fn renew(&self) -> Result<Grant> {
        let server = self.server();
        let Some(tokens) = self.tokens() else {
            self.check(clock::now())?;
            let discovery = Discovery::run(&server, server.probe(None).await?.as_ref()).await?;
            return self.as_machine(&discovery, &discovery.scopes).await;
        };
        let scopes = tokens.stamp().scopes;
        self.at_issuer(&tokens, async |endpoint| {
            let issued = match tokens.text("refresh_token").filter(|_| !server.settings.machine) {
                Some(refresh_token) => {
                    endpoint.refresh(refresh_token, tokens.text("scope")).await?
                }
                None if server.settings.machine => endpoint.client_credentials(&scopes).await?,
                None => return Err(server.login_required("the login has expired")),
            };
            self.accept(endpoint, issued, &scopes)
        })
        .await
    }

    /// Makes sure that what the server has refused is not sent again, and deletes none of it.
    pub(super) fn take_in(&self, error: Error) -> Error {
        let (server, mut document) = (self.server(), self.document.borrow_mut());
        let fixed = server.settings.client_id.is_some();
        match error.code {
            ErrorCode::LoginRequired | ErrorCode::BadCredentials
                if server.settings.machine
                    || (fixed && error.code == ErrorCode::BadCredentials) =>
            {
                let refusal =
                    CoolDown::refusal(error, self.refusal.borrow().as_ref(), clock::now());
                self.refusal.borrow_mut().insert(refusal).error.clone()
            }
            ErrorCode::LoginRequired | ErrorCode::BadCredentials => {
                let Document { client, tokens, .. } = &mut *document;
                let refused = tokens
                    .iter_mut()
                    .chain(client.iter_mut().filter(|_| error.code == ErrorCode::BadCredentials));
                refused.for_each(|record| record.restamp(|stamp| stamp.doubted = true));
                if error.code == ErrorCode::LoginRequired && error.issuer_code.is_none() {
                    // We found this ourselves, and have said why.
                    return error;
                }
                let mut required = server.login_required(ENDED);
                required.issuer_code = error.issuer_code;
                required
            }
            _ => {
                // The endpoint may have moved.
                self.metadata.take();
                error
            }
        }
    }

    /// Ends the grant at the authorization server. Returns whether there was one.
    pub async fn revoke(&self) -> Result<bool> {
        let Some(tokens) = self.tokens() else { return Ok(false) };
        self.at_issuer(&tokens, async |endpoint| {
            let mut outcomes = Vec::new();
            for kind in ["refresh_token", "access_token"] {
                if let Some(token) = tokens.text(kind) {
                    outcomes.push(endpoint.revoke(kind, token).await);
                }
            }
            // The grant ends with its refresh token. Many servers cannot revoke an access token.
            outcomes.into_iter().next().transpose().map(|revoked| revoked.is_some())
        })
        .await
    }
}
