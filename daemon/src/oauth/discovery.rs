//! From an MCP server to its authorization server.

use bearerd_proto::{Error, ErrorCode, Result, printable};
use reqwest::StatusCode;

use super::challenge::Challenge;
use super::metadata::{Metadata, has_same_origin, is_same_url};
use super::resource::ResourceMetadata;
use super::server::{Search, Server, challenge_in, plain_path};
use crate::config::Resource;
use crate::http::{self, JsonReply};

const SET_BY_HAND: &str =
    "set `issuer`, or else `authorization_endpoint` and `token_endpoint`, in config.toml";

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
        let settings = &server.settings;
        let challenge = match given {
            Some(given) => Some(given.clone()),
            None if settings.token_endpoint.is_some() => server.probe(None).await.ok().flatten(),
            None => {
                let reply = server.ping(None).await?;
                // These settings may be for a plain API, whose base URL need not serve anything.
                if settings.issuer.is_none() && !settings.machine {
                    check_is_server(&reply).map_err(|error| server.suspect_headers(error))?;
                }
                challenge_in(&reply)
            }
        };
        Self::from_challenge(server, challenge.as_ref()).await.map_err(|error| match error.code {
            ErrorCode::BadSetup if error.delivery.is_none() => server.suspect_headers(error),
            _ => error,
        })
    }

    /// `challenge` is `None` if the server has not asked for a token.
    async fn from_challenge(server: &Server, challenge: Option<&Challenge>) -> Result<Self> {
        let (url, settings) = (&server.address.url, &server.settings);
        let mut search = ResourceMetadata::search(server, challenge).await;
        // A 403 need not repeat the URL that the server's 401 names.
        if matches!(search, Search::Absent)
            && challenge.is_some_and(|challenge| challenge.insufficient_scope)
            && let Some(first) = server.probe(None).await?
            && first.resource_metadata.is_some()
        {
            search = ResourceMetadata::search(server, Some(&first)).await;
        }
        let is_promised = challenge.is_some_and(|it| it.resource_metadata.is_some());
        let by_hand = Metadata::by_hand(settings);
        let (found, failure) = match search {
            Search::Found(found) => (found, None),
            Search::Unfit(error) if by_hand.is_none() => return Err(error),
            Search::Failed(error) if by_hand.is_none() && is_promised => return Err(error),
            Search::Unfit(error) | Search::Failed(error) => (Default::default(), Some(error)),
            Search::Absent => Default::default(),
        };
        let metadata = match (by_hand, &settings.issuer) {
            (Some(metadata), _) => metadata,
            (None, Some(issuer)) => of_chosen(server, issuer, &found.issuers).await?,
            (None, None) if !found.issuers.is_empty() => of_named(server, &found.issuers).await?,
            (None, None) => match at_server(server).await? {
                Some(metadata) => metadata,
                // A failing server is not taken for one without metadata.
                None => failure.map_or_else(|| assumed(server, challenge), Err)?,
            },
        };
        let own = || url.origin().ascii_serialization() + plain_path(url);
        let resource = match &settings.resource {
            Resource::Fixed(resource) => Some(resource.clone()),
            Resource::Discovered(is_sent) => is_sent.then(|| found.resource.unwrap_or_else(own)),
        };
        let asked =
            challenge.map(|challenge| challenge.scopes.clone()).filter(|scopes| !scopes.is_empty());
        let scopes = settings.scopes.clone().or(asked).or(found.scopes).unwrap_or_default();
        Ok(Self { metadata, resource, scopes })
    }
}

/// Metadata at the root of an origin would let any URL there log in, a mistyped one too.
fn check_is_server(reply: &JsonReply) -> Result<()> {
    let status = reply.status;
    let is_page = http::media_type(&reply.headers) == "text/html";
    let what = match status {
        StatusCode::NOT_FOUND | StatusCode::GONE => "there is nothing at this URL",
        _ if status.is_redirection() => "this URL only redirects to another",
        _ if status.is_success() && is_page => "this URL is a web page, and no MCP server",
        _ => return Ok(()),
    };
    Err(Error::setup(format!("{what} (HTTP {})", status.as_u16())).remedy(format!(
        "check the URL, which often ends in /mcp or /sse. For a plain API, {SET_BY_HAND}"
    )))
}

fn publishes_none(issuer: &str) -> Error {
    Error::setup(format!("{} publishes no OAuth metadata", printable(issuer))).remedy(SET_BY_HAND)
}

/// The first of the server's `issuers` that can be used, or else what is wrong with the first.
async fn of_named(server: &Server, issuers: &[String]) -> Result<Metadata> {
    let mut errors = Vec::new();
    for issuer in issuers {
        match Metadata::of(server, issuer).await {
            Ok(Some(metadata)) => return Ok(metadata),
            Ok(None) => errors.push(publishes_none(issuer)),
            // An outage must not move a login to another issuer.
            Err(error) if error.code != ErrorCode::BadSetup => return Err(error),
            Err(error) => errors.push(error),
        }
    }
    Err(errors.swap_remove(0))
}

/// For the `issuer` of the settings. Its document for this server may be where the server says, and
/// the one at its own URL may be missing, or be for another purpose.
async fn of_chosen(server: &Server, issuer: &str, named: &[String]) -> Result<Metadata> {
    let own = own_places(server);
    let places = if named.is_empty() { &own[..] } else { named };
    if !places.iter().any(|place| is_same_url(place, issuer)) {
        for place in places {
            if let Ok(Some(metadata)) = Metadata::of_at(server, issuer, place).await {
                return Ok(metadata);
            }
        }
    }
    Metadata::of(server, issuer).await?.ok_or_else(|| publishes_none(issuer))
}

/// Where a server that is its own authorization server may say so.
fn own_places(server: &Server) -> Vec<String> {
    let url = &server.address.url;
    let origin = url.origin().ascii_serialization();
    let mut places = vec![origin.clone(), origin + plain_path(url)];
    places.dedup();
    places
}

/// Servers of 2025-03-26 are their own authorization server.
async fn at_server(server: &Server) -> Result<Option<Metadata>> {
    let mut outcome = Ok(None);
    for place in own_places(server) {
        match Metadata::under(server, &place, |issuer| has_same_origin(issuer, &place)).await {
            Ok(Some(metadata)) => return Ok(Some(metadata)),
            other => outcome = outcome.and(other),
        }
    }
    outcome
}

/// Such a server may also say nothing, and have default paths. One that names a document is newer.
fn assumed(server: &Server, challenge: Option<&Challenge>) -> Result<Metadata> {
    match challenge.map(|challenge| &challenge.resource_metadata) {
        Some(None) => Ok(Metadata::assumed_at(server.address.url.origin().ascii_serialization())),
        Some(Some(_)) => {
            Err(Error::setup("the metadata that the server points to is not there")
                .remedy(SET_BY_HAND))
        }
        None => Err(Error::setup("the server neither asks for a login nor says where to get one")
            .remedy(format!("check the URL. For a plain API, {SET_BY_HAND}"))),
    }
}
