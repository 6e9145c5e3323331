//! A `[server."URL"]` entry: the settings of one MCP server.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bearerd_proto::{Error, Result, tidy};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use url::Url;

use crate::http::{Route, is_loopback, safe_url};
use crate::secret::Secret;

/// What the flow itself sends. A setting that replaced one would undo its protection.
const OWN_PARAMETERS: [&str; 8] = [
    "response_type",
    "client_id",
    "redirect_uri",
    "state",
    "code_challenge",
    "code_challenge_method",
    "scope",
    "resource",
];

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    pub client_id: Option<String>,
    client_secret_variable: Option<String>,
    private_key_variable: Option<String>,
    pub client_metadata_url: Option<String>,
    /// Gets tokens with `client_credentials`, and needs no person.
    pub machine: bool,
    pub redirect_host: Option<String>,
    pub redirect_port: Option<u16>,
    pub redirect_path: Option<String>,
    pub scopes: Option<Vec<String>>,
    pub authorize_parameters: BTreeMap<String, String>,
    headers: BTreeMap<String, String>,
    header_variables: BTreeMap<String, String>,
    pub resource: Resource,
    pub issuer: Option<String>,
    proxy: Option<Url>,
    ca_file: Option<PathBuf>,
    pub store: StoreChoice,
}

/// The `resource` parameter.
#[derive(Clone, Deserialize)]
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

/// Where a login's document is kept.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoreChoice {
    #[default]
    Database,
    Memory,
}

impl StoreChoice {
    /// Whether reading it can ask the user for something.
    pub fn may_prompt(&self) -> bool {
        !matches!(self, Self::Database | Self::Memory)
    }
}

impl ServerSettings {
    /// What cannot be told from one value's type.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let has_secret =
            self.client_secret_variable.is_some() || self.private_key_variable.is_some();
        let is_url = |text: &String| safe_url(text).is_ok();
        let is_variable =
            |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let mistakes = [
            (
                has_secret && self.client_id.is_none(),
                "a secret or a private key needs a `client_id`",
            ),
            (
                self.machine && !has_secret,
                "`machine` needs `client_secret_variable` or `private_key_variable`",
            ),
            (
                !self.variables().all(is_variable),
                "a `…_variable` is the name of an environment variable, with no `$`",
            ),
            (!self.issuer.iter().all(is_url), "`issuer` must be an https URL"),
            (
                !self.client_metadata_url.iter().all(is_url),
                "`client_metadata_url` must be an https URL",
            ),
            (
                self.redirect_host
                    .as_deref()
                    .is_some_and(|host| !["127.0.0.1", "localhost"].contains(&host)),
                "`redirect_host` must be \"127.0.0.1\" or \"localhost\"",
            ),
            (
                self.redirect_path
                    .as_ref()
                    .is_some_and(|path| !path.starts_with('/') || path.contains(['?', '#', ' '])),
                "`redirect_path` must be a plain path that begins with `/`",
            ),
            (
                self.authorize_parameters
                    .keys()
                    .any(|name| OWN_PARAMETERS.contains(&name.as_str())),
                "`authorize_parameters` may not replace one that bearerd sets; `scopes` and `resource` have settings of their own",
            ),
            (
                self.headers.iter().any(|(name, value)| header(name, value).is_none()),
                "one of `headers` is not a valid HTTP header",
            ),
            (
                self.headers
                    .keys()
                    .chain(self.header_variables.keys())
                    .any(|name| name.eq_ignore_ascii_case("authorization")),
                "the `Authorization` header carries the login's token, and cannot be set",
            ),
            (
                self.proxy
                    .as_ref()
                    .is_some_and(|proxy| !["http", "https"].contains(&proxy.scheme())),
                "`proxy` must be an http or https URL",
            ),
            (
                self.ca_file.as_ref().is_some_and(|path| !path.is_absolute()),
                "`ca_file` must be an absolute path (`~` is not expanded)",
            ),
        ];
        mistakes.into_iter().find(|&(made, _)| made).map_or(Ok(()), |(_, what)| Err(what))
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &str> {
        let secrets = self.client_secret_variable.iter().chain(&self.private_key_variable);
        secrets.chain(self.header_variables.values()).map(String::as_str)
    }

    pub fn client_secret(&self) -> Result<Option<Secret>> {
        self.client_secret_variable.as_deref().map(secret).transpose()
    }

    /// In PEM.
    pub fn private_key(&self) -> Result<Option<Secret>> {
        self.private_key_variable.as_deref().map(secret).transpose()
    }

    /// For the MCP server's own origin, and no other.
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

    /// The way to `server`, and to wherever it sends us.
    pub fn route(&self, server: &Url) -> Route {
        let local_issuer = self
            .issuer
            .as_ref()
            .and_then(|issuer| issuer.parse().ok())
            .is_some_and(|url| is_loopback(&url));
        Route {
            proxy: self.proxy.clone(),
            ca_file: self.ca_file.clone(),
            remote: !is_loopback(server) && !local_issuer,
        }
    }
}

fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    name.trim().parse().ok().zip(value.trim().parse().ok())
}

fn secret(variable: &str) -> Result<Secret> {
    let value = zeroize::Zeroizing::new(std::env::var(variable).unwrap_or_default());
    match tidy(&value) {
        "" => Err(Error::setup(format!(
            "{variable}, which config.toml names, is not set; set it and run `bearerd restart`"
        ))),
        value if value.contains("${") => {
            Err(Error::setup(format!("{variable} is an unexpanded ${{...}}; define that variable")))
        }
        value => Ok(Secret::new(value)),
    }
}
