//! Who we are to an authorization server: where the client id comes from.

use bearerd_proto::{Error, OAuthClient, Result, printable};

use super::document::Record;
use super::metadata::Metadata;
use super::registration::{GrantType, register, secret_method, still_fits};
use super::server::Server;

pub struct Client {
    /// What goes into the document. A fixed client's secret is not in it.
    pub record: Record,
    /// The registration is from an earlier login, and the server may have deleted it since.
    pub reused: bool,
}

impl Client {
    /// The client that the settings name, if they do. Its secret goes to one issuer,
    /// and never to a second.
    pub fn fixed(
        server: &Server,
        metadata: &Metadata,
        stored: Option<&Record>,
    ) -> Result<Option<Self>> {
        let Some(id) = &server.settings.client_id else { return Ok(None) };
        let bound = stored
            .filter(|stored| stored.text("client_id") == Some(id))
            .and_then(|stored| stored.text("issuer"));
        if bound.is_some_and(|issuer| issuer != metadata.issuer) {
            return Err(Error::setup(format!(
                "the server has moved to another issuer, {}",
                printable(&metadata.issuer)
            ))
            .remedy("if your `client_id` is registered there, log out and in again"));
        }
        Ok(Some(Self::named(id, metadata)))
    }

    /// A fixed client, else a metadata document, else the stored registration, else a new one.
    pub async fn choose(
        server: &Server,
        metadata: &Metadata,
        stored: Option<&Record>,
        grant_type: GrantType<'_>,
        scopes: &[String],
    ) -> Result<Self> {
        if let Some(fixed) = Self::fixed(server, metadata, stored)? {
            return Ok(fixed);
        }
        if let Some(url) = &server.settings.client_metadata_url
            && metadata.client_id_metadata_document_supported
        {
            return Ok(Self::named(url, metadata));
        }
        let scope = metadata.scope_parameter(scopes);
        match stored.filter(|stored| still_fits(stored, metadata, grant_type, &scope)) {
            Some(stored) => Ok(Self { record: stored.clone(), reused: true }),
            None => Ok(Self {
                record: register(server, metadata, grant_type, &scope).await?,
                reused: false,
            }),
        }
    }

    pub fn named(id: &str, metadata: &Metadata) -> Self {
        let mut record = Record::default();
        record.set("client_id", id);
        record.set("issuer", &metadata.issuer);
        Self { record, reused: false }
    }

    pub fn id(&self) -> &str {
        self.record.text("client_id").unwrap_or_default()
    }

    /// What a lender needs to make a request as this client.
    pub fn at(&self, metadata: &Metadata) -> OAuthClient {
        let registered = self.record.text("token_endpoint_auth_method");
        OAuthClient {
            id: self.id().into(),
            method: registered.unwrap_or_else(|| secret_method(metadata)).into(),
            registered_secret: self.record.text("client_secret").map(Into::into),
            issuer: metadata.issuer.clone(),
        }
    }
}
