//! An authorization server's description of itself (RFC 8414, OpenID Connect Discovery), and whose
//! word is taken for it.

use bearerd_proto::{Error, Result, printable};
use serde_json::Value;
use url::Url;

use super::reply::{is_true, list, text};
use super::server::{Server, plain_path, with_path};
use crate::config::ServerSettings;

/// In the issuer of Entra's metadata for several tenants, it stands for the user's own.
const ANY_TENANT: &str = "{tenantid}";
const OPENID: &str = "/.well-known/openid-configuration";
const OAUTH: &str = "/.well-known/oauth-authorization-server";

#[derive(Clone, Default)]
pub struct Metadata {
    pub issuer: String,
    /// The URL under which the document was found, if that is not the issuer's.
    pub published_at: Option<String>,
    /// Nothing names the issuer, so `issuer` is the token endpoint.
    pub is_unnamed: bool,
    pub token_endpoint: String,
    pub authorization_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub device_authorization_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub does_s256: bool,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub revocation_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: bool,
    pub client_id_metadata_document_supported: bool,
}

impl Metadata {
    /// A field of no use counts as absent.
    pub(super) fn read(document: &Value, url: &Url) -> Option<Self> {
        let pkce = list(&document["code_challenge_methods_supported"]);
        Some(Self {
            issuer: text(&document["issuer"])?,
            published_at: None,
            is_unnamed: false,
            token_endpoint: text(&document["token_endpoint"])?,
            authorization_endpoint: text(&document["authorization_endpoint"]),
            registration_endpoint: text(&document["registration_endpoint"]),
            revocation_endpoint: text(&document["revocation_endpoint"]),
            device_authorization_endpoint: text(&document["device_authorization_endpoint"]),
            scopes_supported: list(&document["scopes_supported"]),
            // OpenID Connect Discovery does not define the list, so its absence there says nothing.
            does_s256: lists(pkce.as_ref(), "S256")
                || (pkce.is_none() && url.path().contains(OPENID)),
            token_endpoint_auth_methods_supported: list(
                &document["token_endpoint_auth_methods_supported"],
            ),
            revocation_endpoint_auth_methods_supported: list(
                &document["revocation_endpoint_auth_methods_supported"],
            ),
            authorization_response_iss_parameter_supported: is_true(
                &document["authorization_response_iss_parameter_supported"],
            ),
            client_id_metadata_document_supported: is_true(
                &document["client_id_metadata_document_supported"],
            ),
        })
    }

    /// The endpoints that the settings give, if they do.
    pub fn by_hand(settings: &ServerSettings) -> Option<Self> {
        let token_endpoint = settings.token_endpoint.clone()?;
        Some(Self {
            issuer: settings.issuer.clone().unwrap_or_else(|| token_endpoint.clone()),
            is_unnamed: settings.issuer.is_none(),
            token_endpoint,
            authorization_endpoint: settings.authorization_endpoint.clone(),
            registration_endpoint: settings.registration_endpoint.clone(),
            revocation_endpoint: settings.revocation_endpoint.clone(),
            does_s256: true,
            ..Self::default()
        })
    }

    /// The default paths of a server of 2025-03-26.
    pub(super) fn assumed_at(origin: String) -> Self {
        Self {
            token_endpoint: format!("{origin}/token"),
            authorization_endpoint: Some(format!("{origin}/authorize")),
            registration_endpoint: Some(format!("{origin}/register")),
            does_s256: true,
            issuer: origin,
            ..Self::default()
        }
    }

    /// The metadata of this issuer, if it publishes any.
    pub async fn of(server: &Server, issuer: &str) -> Result<Option<Self>> {
        Self::under(server, issuer, |claimed| is_same_issuer(issuer, claimed)).await
    }

    /// The metadata of `issuer`, if `place` publishes any for it. Whoever runs `place` could name
    /// endpoints of their own, so where it sends a credential elsewhere the issuer's own word counts.
    pub async fn of_at(server: &Server, issuer: &str, place: &str) -> Result<Option<Self>> {
        let found = Self::under(server, place, |claimed| is_same_issuer(issuer, claimed)).await?;
        let Some(found) = found else { return Ok(None) };
        let is_at_issuer = |url: &str| has_same_origin(url, issuer);
        let others = found.revocation_endpoint.iter().chain(&found.device_authorization_endpoint);
        if is_at_issuer(place) || others.chain([&found.token_endpoint]).all(|url| is_at_issuer(url))
        {
            return Ok(Some(found));
        }
        match Self::of(server, issuer).await {
            Ok(Some(own)) => Ok(Some(own)),
            Err(error) if !server.settings.client_variables().is_empty() => Err(error),
            _ => Ok(Some(found)),
        }
    }

    /// The first document at the well-known URLs of `place` whose issuer `is_wanted`.
    pub(super) async fn under(
        server: &Server,
        place: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Option<Self>> {
        let url = server.vet(place, "issuer")?;
        let path = plain_path(&url);
        let paths = [[OAUTH, path], [OPENID, path], [path, OPENID], [path, OAUTH]];
        let read = |document: &Value, url: &Url| {
            let mut found = Self::read(document, url)?;
            if !is_wanted(&found.issuer) {
                return Some(Err(another_issuer(place, &found.issuer)));
            }
            found.published_at = (!is_same_url(place, &found.issuer)).then(|| place.into());
            Some(Ok(found))
        };
        server.search(paths.map(|parts| with_path(&url, &parts.concat())), read).await.outcome()
    }

    /// Whether the `iss` of a redirect is this issuer. No spelling is forgiven (RFC 9207, 2.4).
    pub(super) fn is_named_by(&self, iss: &str) -> bool {
        self.is_unnamed || iss == self.issuer || fills_in(&self.issuer, iss)
    }
}

/// Whether one of the metadata's lists has `value`.
pub fn lists(list: Option<&Vec<String>>, value: &str) -> bool {
    list.is_some_and(|list| list.iter().any(|item| item == value))
}

pub(super) fn has_same_origin(one: &str, other: &str) -> bool {
    let origin = |url| Url::parse(url).ok().map(|url| url.origin());
    origin(one).is_some_and(|one| Some(one) == origin(other))
}

/// But for a trailing slash, a default port and the case of the host.
pub(super) fn is_same_url(one: &str, other: &str) -> bool {
    let plain = |url: &str| Url::parse(url.trim_end_matches('/')).ok();
    plain(one).is_some_and(|one| Some(one) == plain(other))
}

pub(super) fn is_same_issuer(asked: &str, claimed: &str) -> bool {
    is_same_url(asked, claimed)
        || fills_in(claimed.trim_end_matches('/'), asked.trim_end_matches('/'))
}

/// Whether `issuer` is `template` with one tenant in its path.
fn fills_in(template: &str, issuer: &str) -> bool {
    let tenant = template
        .split_once(ANY_TENANT)
        .and_then(|(before, after)| issuer.strip_prefix(before)?.strip_suffix(after));
    tenant.is_some_and(|tenant| !tenant.is_empty() && !tenant.contains(['/', '?', '#']))
        && has_same_origin(template, issuer)
}

fn another_issuer(asked: &str, claimed: &str) -> Error {
    let cause = format!("the metadata of {asked} is that of another issuer, {claimed}");
    Error::setup(printable(&cause))
        .remedy("if you trust that one, set it as `issuer` in config.toml")
}
