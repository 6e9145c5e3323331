//! A login's requests to its authorization server, and what each answer does to the document.

use bearerd_proto::{Error, ErrorCode, IssuedToken, Result};

use super::grant::OAuthGrant;
use crate::credential::keyring::Loan;
use crate::oauth::{
    Client, Discovery, Document, Metadata, Record, Server, Stamp, TokenRequester, TokenResponse,
};

const ENDED: &str = "the server has ended this login";
const MOVED: &str = "the server has moved to another issuer";

impl OAuthGrant {
    /// Fails if no token can be had without the user.
    pub(super) fn check_grant(&self) -> Result<()> {
        let reason = match self.tokens() {
            _ if self.settings().machine => return Ok(()),
            None => "you are not logged in to this server",
            Some(tokens) if tokens.text("refresh_token").is_none() => {
                "the server gave no refresh token, so the login ends with its token"
            }
            Some(tokens) if tokens.stamp().moved => MOVED,
            Some(tokens) if tokens.stamp().refused => ENDED,
            Some(_) => return Ok(()),
        };
        Err(self.address.login_required(reason))
    }

    /// Gets the next token.
    pub(super) async fn refresh(&self) -> Result<IssuedToken> {
        self.check_grant()?;
        let request = async |loan: &Loan| {
            self.refresh_at(&self.server(loan)).await.map_err(|error| self.note_failure(error))
        };
        Ok(self.current_keyring()?.authenticate(request).await?.0)
    }

    async fn refresh_at(&self, server: &Server) -> Result<IssuedToken> {
        let Some(tokens) = self.tokens() else {
            let discovery = Discovery::run(server, None).await?;
            return self.as_machine(server, &discovery, &discovery.scopes).await;
        };
        let scopes = tokens.stamp().scopes;
        self.at_issuer(server, &tokens, async |requester| {
            let issued = match tokens.text("refresh_token").filter(|_| !server.settings.machine) {
                Some(refresh_token) => requester.refresh(refresh_token, &tokens).await?,
                None => requester.client_credentials(&scopes).await?,
            };
            self.accept(requester, issued, &scopes)
        })
        .await
    }

    /// Gets a first token for `scopes` with `client_credentials`, which needs no person.
    pub(super) async fn as_machine(
        &self,
        server: &Server,
        discovery: &Discovery,
        scopes: &[String],
    ) -> Result<IssuedToken> {
        let client = Client::fixed(server, &discovery.metadata, self.client().as_ref())?
            .ok_or_else(|| Error::setup("a machine client needs a `client_id` in config.toml"))?;
        let requester = discovery.with_client(server, &client);
        self.accept(&requester, requester.client_credentials(scopes).await?, scopes)
    }

    /// Takes `issued` into the document. A new client replaces the old one, and its tokens with it.
    pub(super) fn accept(
        &self,
        requester: &TokenRequester<'_>,
        issued: TokenResponse,
        scopes: &[String],
    ) -> Result<IssuedToken> {
        let mut client = issued.client.unwrap_or_else(|| requester.client.record.clone());
        client.restamp(|stamp| stamp.refused = false);
        let mut tokens = issued.record;
        tokens.restamp(|stamp| {
            *stamp = Stamp {
                resource: requester.resource.map(Into::into),
                refreshes_without_resource: issued.is_without_resource,
                published_at: requester.metadata.published_at.clone(),
                scopes: scopes.into(),
                ..Stamp::default()
            }
        });
        self.edit(|document| (document.client, document.tokens) = (Some(client), Some(tokens)));
        self.remember(Some(requester.metadata));
        issued.token
    }

    fn remember(&self, metadata: Option<&Metadata>) {
        self.loaded().iter_mut().for_each(|loaded| loaded.metadata = metadata.cloned());
    }

    /// Runs `request` against the issuer that `tokens` came from. They are never sent to another.
    async fn at_issuer<T>(
        &self,
        server: &Server,
        tokens: &Record,
        request: impl AsyncFnOnce(&TokenRequester<'_>) -> Result<T>,
    ) -> Result<T> {
        let (issuer, stamp) = (tokens.text("issuer").unwrap_or_default(), tokens.stamp());
        let remembered = self.loaded().and_then(|loaded| loaded.metadata.clone());
        let remembered = remembered.filter(|metadata| metadata.issuer == issuer);
        let mut known = Metadata::by_hand(&server.settings).or(remembered);
        if known.is_none() {
            let found = match &stamp.published_at {
                Some(place) => Metadata::of_at(server, issuer, place).await,
                None => Metadata::of(server, issuer).await,
            };
            known = found.or_else(|error| {
                let is_gone = error.code == ErrorCode::BadSetup && error.delivery.is_none();
                if is_gone { Ok(None) } else { Err(error) }
            })?;
        }
        // Tokens that another program stored do not say which resource they are for.
        let (metadata, resource) =
            match known.filter(|_| stamp.resource.is_some() || !stamp.lease.is_null()) {
                Some(metadata) => (metadata, stamp.resource),
                None => {
                    let found = Discovery::run(server, None).await?;
                    (found.metadata, stamp.resource.or(found.resource))
                }
            };
        if metadata.issuer != issuer {
            self.edit(|it| it.tokens.iter_mut().for_each(|it| it.restamp(|it| it.moved = true)));
            return Err(self.address.login_required(MOVED));
        }
        self.remember(Some(&metadata));
        let id = tokens.text("client_id").unwrap_or_default();
        let client = match self.client().filter(|client| client.text("client_id") == Some(id)) {
            Some(record) => Client { record, reused: true },
            None => Client::named(id, &metadata),
        };
        let (metadata, client, resource) = (&metadata, &client, resource.as_deref());
        request(&TokenRequester { server, metadata, client, resource }).await
    }

    /// Makes sure that what the server has refused is not sent again, and deletes none of it.
    /// `BadCredentials` comes out only for a secret from the environment, which then cools down.
    fn note_failure(&self, mut error: Error) -> Error {
        let (settings, is_about_client) =
            (self.settings(), error.code == ErrorCode::BadCredentials);
        if !is_about_client && error.code != ErrorCode::LoginRequired {
            // The endpoint may have moved.
            self.remember(None);
            return error;
        }
        if settings.machine || (is_about_client && settings.client_id.is_some()) {
            error.code = ErrorCode::BadCredentials;
            return error;
        }
        self.edit(|Document { client, tokens, .. }| {
            let refused = tokens.iter_mut().chain(client.iter_mut().filter(|_| is_about_client));
            refused.for_each(|record| record.restamp(|stamp| stamp.refused = true));
        });
        if !is_about_client && error.issuer_code.is_none() {
            // We found this ourselves, and have said why.
            return error;
        }
        let mut required = self.address.login_required(ENDED);
        required.issuer_code = error.issuer_code;
        required
    }

    /// Ends the grant at the authorization server. Returns whether there was one.
    pub(super) async fn revoke(&self) -> Result<bool> {
        let Some(tokens) = self.tokens() else { return Ok(false) };
        let revoke = async |requester: &TokenRequester<'_>| {
            let mut outcomes = Vec::new();
            for kind in ["refresh_token", "access_token"] {
                if let Some(token) = tokens.text(kind) {
                    outcomes.push(requester.revoke(kind, token).await);
                }
            }
            // The grant ends with its refresh token. Many servers cannot revoke an access token.
            outcomes.into_iter().next().transpose().map(|revoked| revoked.is_some())
        };
        let request = async |server: &Server| self.at_issuer(server, &tokens, &revoke).await;
        Ok(self.by_any_loan(None, request).await?.0)
    }
}
