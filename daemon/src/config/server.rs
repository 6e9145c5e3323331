//! A `[server."URL"]` entry: the settings of one MCP server.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bearerd_proto::{Error, ErrorCode, Result, tidy};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use url::Url;

use super::store::StoreChoice;
use crate::http::{Route, is_loopback};
use crate::secret::Secret;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    pub client_id: Option<String>,
    pub(super) client_secret_variable: Option<String>,
    pub(super) private_key_variable: Option<String>,
    pub client_metadata_url: Option<String>,
    /// What a registration calls us.
    pub client_name: Option<String>,
    /// Gets tokens with `client_credentials`, and needs no person.
    pub machine: bool,
    pub redirect_host: Option<String>,
    pub redirect_port: Option<u16>,
    pub redirect_path: Option<String>,
    pub scopes: Option<Vec<String>>,
    pub authorize_parameters: BTreeMap<String, String>,
    pub(super) headers: BTreeMap<String, String>,
    pub header_variables: BTreeMap<String, String>,
    pub resource: Resource,
    pub issuer: Option<String>,
    /// With this one set, the endpoints are the ones given here, and no metadata is read.
    pub token_endpoint: Option<String>,
    pub authorization_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    /// Allows plain HTTP to the server's own host.
    pub allow_http: bool,
    /// Globs for the names of the tools that the bridge keeps from its host.
    pub hide_tools: Vec<String>,
    /// The header that carries the bare token, in place of `Authorization: Bearer`.
    pub token_header: Option<String>,
    pub(super) proxy: Option<String>,
    pub(super) ca_file: Option<PathBuf>,
    pub store: StoreChoice,
}

/// The `resource` parameter.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "a URL, or false to send none")]
pub enum Resource {
    /// Whether to send the one that the server's metadata gives.
    Discovered(bool),
    Fixed(String),
}

impl Default for Resource {
    fn default() -> Self {
        Self::Discovered(true)
    }
}

impl ServerSettings {
    /// Whether a request to the server needs more of these settings than the token.
    pub fn shapes_requests(&self) -> bool {
        let has_headers = !(self.headers.is_empty() && self.header_variables.is_empty());
        has_headers || self.token_header.is_some() || self.proxy.is_some() || self.ca_file.is_some()
    }

    /// Those with which the client proves itself.
    pub fn client_variables(&self) -> Vec<&str> {
        self.client_secret_variable
            .iter()
            .chain(&self.private_key_variable)
            .map(String::as_str)
            .collect()
    }

    /// Those of the client and of the headers.
    pub fn request_variables(&self) -> Vec<&str> {
        let headers = self.header_variables.values().map(String::as_str);
        self.client_variables().into_iter().chain(headers).collect()
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.request_variables()
            .into_iter()
            .chain(self.store.variables().iter().map(String::as_str))
    }

    pub fn has_client_secret(&self) -> bool {
        self.client_secret_variable.is_some()
    }

    pub fn client_secret(&self) -> Result<Option<Secret>> {
        self.client_secret_variable.as_deref().map(secret).transpose()
    }

    /// The client's private key, in PEM.
    pub fn private_key(&self) -> Result<Option<Secret>> {
        self.private_key_variable.as_deref().map(secret).transpose()
    }

    /// The extra headers, which go to the MCP server's own origin and no other.
    pub fn headers(&self) -> Result<HeaderMap> {
        let mut headers: HeaderMap =
            self.headers.iter().filter_map(|(name, value)| header(name, value)).collect();
        for (name, variable) in &self.header_variables {
            let invalid = || {
                Error::setup(format!(
                    "{variable} and its name in config.toml do not make a valid HTTP header"
                ))
            };
            let (name, mut value) = header(name, secret(variable)?.expose()).ok_or_else(invalid)?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }

    /// The way to `url`, which is that of `server` or one that it sends us to.
    pub fn route(&self, server: &Url, url: &Url) -> Route {
        let mut chosen = self.issuer.iter().chain(&self.token_endpoint);
        let local_issuer = chosen.any(|url| url.parse().is_ok_and(|url| is_loopback(&url)));
        Route {
            proxy: self.proxy.as_ref().and_then(|proxy| proxy.parse().ok()),
            ca_file: self.ca_file.clone(),
            // The user chose the server itself, wherever its name leads.
            remote: url.host() != server.host() && !is_loopback(server) && !local_issuer,
        }
    }
}

pub(super) fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    name.trim().parse().ok().zip(value.trim().parse().ok())
}

/// The error for a variable that no environment has lent.
pub fn not_set(variable: &str) -> Error {
    let cause = format!("{variable}, which config.toml names, is not set");
    Error::new(ErrorCode::UnknownAccount, cause)
        .remedy("set it for this command, or run `bearerd start` or `bearerd restart` with it")
        .variable(variable)
}

/// The daemon cannot tell a variable that is unset from one whose value the caller could not lend.
/// This gives the caller's own reason in the place of such an `error`.
pub fn with_own_cause(error: Error) -> Error {
    let variable = error.variable.as_deref().filter(|_| error.code == ErrorCode::UnknownAccount);
    let own = variable.and_then(|variable| secret(variable).err());
    own.filter(|own| own.code == ErrorCode::BadSetup).unwrap_or(error)
}

/// The value of a variable that an entry names, in this process.
pub fn secret(variable: &str) -> Result<Secret> {
    let value = zeroize::Zeroizing::new(std::env::var(variable).unwrap_or_default());
    match tidy(&value) {
        "" => Err(not_set(variable)),
        value if value.contains("${") => {
            Err(Error::setup(format!("{variable} is an unexpanded ${{...}}"))
                .remedy("define that variable where the host can see it")
                .variable(variable))
        }
        value => Ok(Secret::new(value)),
    }
}
