//! From an MCP server to its authorization server (RFC 9728, RFC 8414, OpenID Connect Discovery).

use bearerd_proto::{Error, ErrorCode, Result, printable};
use serde::Deserialize;
use url::Url;

use super::{Challenge, Server};
use crate::config::Resource;

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

/// An authorization server, as it describes itself.
#[derive(Clone, Default, Deserialize)]
pub struct Metadata {
    pub issuer: String,
    pub token_endpoint: String,
    pub authorization_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub device_authorization_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub revocation_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    pub client_id_metadata_document_supported: Option<bool>,
}

pub struct Discovery {
    pub metadata: Metadata,
    /// Byte for byte as the server gave it.
    pub resource: Option<String>,
    /// The scopes that the server names for basic use.
    pub scopes: Vec<String>,
}

impl Discovery {
    /// With no challenge `given`, it asks the server for one.
    pub async fn run(server: &Server, given: Option<&Challenge>) -> Result<Self> {
        let challenge = if given.is_some() { given.cloned() } else { server.probe(None).await? };
        Self::from_challenge(server, challenge.as_ref()).await.map_err(|error| match error.code {
            ErrorCode::BadSetup if error.delivery.is_none() => server.suspect_headers(error),
            _ => error,
        })
    }

    /// `challenge` is `None` if the server has not asked for a token.
    async fn from_challenge(server: &Server, challenge: Option<&Challenge>) -> Result<Self> {
        let url = &server.address.url;
        let mut found = resource_metadata(server, challenge).await?;
        // A 403 need not repeat the URL that the server's 401 names.
        if found.is_none()
            && challenge.is_some_and(|challenge| challenge.insufficient_scope)
            && let Some(first) = server.probe(None).await?
            && first.resource_metadata.is_some()
        {
            found = resource_metadata(server, Some(&first)).await?;
        }
        let resource = match (&server.settings.resource, &found) {
            (Resource::Fixed(resource), _) => Some(resource.clone()),
            (_, Some(found)) if !covers(&found.resource, url) => {
                // It may repeat a key from the server's query.
                let claimed = match found.resource.split_once('?') {
                    Some((start, _)) => printable(start) + "?****",
                    None => printable(&found.resource),
                };
                return Err(Error::setup(format!(
                    "the server asks for tokens for another resource, {claimed}"
                ))
                .remedy("use that URL, or set `resource` in config.toml"));
            }
            (Resource::Discovered(false), _) => None,
            (_, Some(found)) => Some(found.resource.clone()),
            (_, None) => Some(url.origin().ascii_serialization() + plain_path(url)),
        };
        let (named, scopes) = found
            .map(|found| (found.authorization_servers, found.scopes_supported))
            .unwrap_or_default();
        let metadata = match server.settings.issuer.as_ref().or(named.iter().flatten().next()) {
            Some(issuer) => Metadata::of(server, issuer).await?.ok_or_else(|| {
                Error::setup(format!("{} publishes no OAuth metadata", printable(issuer)))
                    .remedy("set `issuer` in config.toml")
            })?,
            None => Metadata::at_origin(server, challenge.is_some()).await?,
        };
        let asked =
            challenge.map(|challenge| challenge.scopes.clone()).filter(|scopes| !scopes.is_empty());
        let scopes = server.settings.scopes.clone().or(asked).or(scopes).unwrap_or_default();
        Ok(Self { metadata, resource, scopes })
    }
}

async fn resource_metadata(
    server: &Server,
    challenge: Option<&Challenge>,
) -> Result<Option<ResourceMetadata>> {
    let url = &server.address.url;
    let named = challenge.and_then(|challenge| challenge.resource_metadata.as_ref());
    let named = named.map(|named| server.vet(named, "resource metadata URL")).transpose()?;
    let well_known = |path| with_path(url, &format!("/.well-known/oauth-protected-resource{path}"));
    // RFC 9728, 3.1 drops only a slash that follows the host. Most servers drop the last one too.
    let exact = if url.path() == "/" { "" } else { url.path() };
    let mut with_query = well_known(exact);
    with_query.set_query(url.query());
    let own = named.into_iter().chain(url.query().map(|_| with_query));
    first_found(server, own.chain([plain_path(url), exact, ""].map(well_known))).await
}

async fn first_found<T: serde::de::DeserializeOwned>(
    server: &Server,
    candidates: impl IntoIterator<Item = Url>,
) -> Result<Option<T>> {
    let mut tried = Vec::new();
    for candidate in candidates {
        if !tried.contains(&candidate) {
            tried.push(candidate.clone());
            if let Some(found) = server.metadata(candidate).await? {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}

impl Metadata {
    /// The metadata of exactly this issuer, if it publishes any.
    pub async fn of(server: &Server, issuer: &str) -> Result<Option<Self>> {
        match Self::near(server, &server.vet(issuer, "issuer")?).await? {
            Some(metadata) if metadata.issuer != issuer => Err(another_issuer(issuer, &metadata)),
            found => Ok(found),
        }
    }

    async fn near(server: &Server, issuer: &Url) -> Result<Option<Self>> {
        let path = plain_path(issuer);
        let paths = [
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("/.well-known/openid-configuration{path}"),
            format!("{path}/.well-known/openid-configuration"),
        ];
        first_found(server, paths.map(|path| with_path(issuer, &path))).await
    }

    /// Servers of 2025-03-26 are their own authorization server, with default paths if
    /// they say nothing.
    async fn at_origin(server: &Server, challenged: bool) -> Result<Self> {
        let url = &server.address.url;
        let origin = url.origin().ascii_serialization();
        match Self::near(server, &with_path(url, "")).await? {
            Some(found)
                if Url::parse(&found.issuer)
                    .is_ok_and(|issuer| issuer.origin() == url.origin()) =>
            {
                Ok(found)
            }
            Some(found) => Err(another_issuer(&origin, &found)),
            None if challenged => Ok(Self {
                token_endpoint: format!("{origin}/token"),
                authorization_endpoint: Some(format!("{origin}/authorize")),
                registration_endpoint: Some(format!("{origin}/register")),
                code_challenge_methods_supported: Some(vec!["S256".into()]),
                issuer: origin,
                ..Self::default()
            }),
            None => {
                Err(Error::setup("the server neither asks for a login nor says where to get one")
                    .remedy("check the URL"))
            }
        }
    }
}

/// Whether one of the metadata's lists has `value`.
pub fn lists(list: Option<&Vec<String>>, value: &str) -> bool {
    list.is_some_and(|list| list.iter().any(|item| item == value))
}

fn another_issuer(asked: &str, found: &Metadata) -> Error {
    let cause = format!("the metadata of {asked} is that of another issuer, {}", found.issuer);
    Error::setup(printable(&cause))
        .remedy("if you trust that one, set it as `issuer` in config.toml")
}

/// Whether a token for `resource` is one for `server`, and not for somebody else's API.
fn covers(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let below = plain_path(server).strip_prefix(plain_path(&resource));
        resource.origin() == server.origin()
            && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            // RFC 8707, 2: a query can name the tenant.
            && resource.query_pairs().all(|pair| server.query_pairs().any(|own| own == pair))
    })
}

fn plain_path(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

fn with_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url.set_query(None);
    url
}
