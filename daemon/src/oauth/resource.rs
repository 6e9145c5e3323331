//! A protected resource's description of itself (RFC 9728).

use bearerd_proto::{Error, Result, printable};
use serde_json::Value;
use url::Url;

use super::challenge::Challenge;
use super::reply::list;
use super::server::{Search, Server, plain_path, with_path};
use crate::config::Resource;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
/// Each takes several requests to try.
const MAX_ISSUERS: usize = 4;

#[derive(Default)]
pub struct ResourceMetadata {
    /// Byte for byte as the server gave it.
    pub resource: Option<String>,
    pub issuers: Vec<String>,
    pub scopes: Option<Vec<String>>,
}

impl ResourceMetadata {
    /// Looks where `challenge` says, and then at the well-known URLs.
    pub async fn search(server: &Server, challenge: Option<&Challenge>) -> Search<Self> {
        let url = &server.address.url;
        let named = challenge.and_then(|it| url.join(it.resource_metadata.as_ref()?).ok());
        let well_known = |path| with_path(url, &format!("{WELL_KNOWN}{path}"));
        // RFC 9728, 3.1 drops only a slash that follows the host. Most servers drop the last one too.
        let exact = if url.path() == "/" { "" } else { url.path() };
        let mut with_query = well_known(exact);
        with_query.set_query(url.query());
        let own = named.into_iter().chain(url.query().map(|_| with_query));
        // An application that is mounted under a path can serve nothing above it.
        let mounted = with_path(url, &format!("{}{WELL_KNOWN}", plain_path(url)));
        let all = own.chain([plain_path(url), exact, ""].map(well_known)).chain([mounted]);
        server.search(all, |document, _| Self::read(document, server)).await
    }

    fn read(document: &Value, server: &Server) -> Option<Result<Self>> {
        let claimed = list(&document["resource"]).unwrap_or_default();
        let mut issuers = list(&document["authorization_servers"]).unwrap_or_default();
        issuers.truncate(MAX_ISSUERS);
        let resource = claimed.iter().find(|it| covers(it, &server.address.url)).cloned();
        let is_set = matches!(server.settings.resource, Resource::Fixed(_));
        match claimed.first() {
            None if issuers.is_empty() => None,
            Some(other) if resource.is_none() && !is_set => Some(Err(another_resource(other))),
            _ => Some(Ok(Self { resource, issuers, scopes: list(&document["scopes_supported"]) })),
        }
    }
}

fn another_resource(claimed: &str) -> Error {
    // It may repeat a key from the server's query.
    let claimed = match claimed.split_once('?') {
        Some((start, _)) => printable(start) + "?****",
        None => printable(claimed),
    };
    Error::setup(format!("the server asks for tokens for another resource, {claimed}")).remedy(
        "use that URL, or if you trust the server with them, set it as `resource` in config.toml",
    )
}

/// Whether a token for `resource` is one for `server`, and not for somebody else's API.
pub(super) fn covers(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let below = plain_path(server).strip_prefix(plain_path(&resource));
        resource.origin() == server.origin()
            && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            // RFC 8707, 2: a query can name the tenant.
            && resource.query_pairs().all(|pair| server.query_pairs().any(|own| own == pair))
    })
}
