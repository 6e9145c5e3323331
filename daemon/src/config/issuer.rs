//! An `[issuer.NAME]` entry, for a `client_credentials` server, and a `[limits.NAME]` entry.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::http::safe_url;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IssuerSettings {
    pub token_url: SafeUrl,
    pub revocation_url: Option<SafeUrl>,
    /// Where its tokens are used, if not at the origin of `token_url`.
    pub api_url: Option<SafeUrl>,
    pub client_id_variable: Option<String>,
    pub client_secret_variable: Option<String>,
    #[serde(default)]
    pub client_authentication: ClientAuthentication,
    pub scope: Option<String>,
    pub audience: Option<String>,
    pub resource: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClientAuthentication {
    #[default]
    ClientSecretBasic,
    ClientSecretPost,
}

/// A URL that a credential may be sent to.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct SafeUrl(pub Url);

impl TryFrom<String> for SafeUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        safe_url(text.trim())
            .map(Self)
            .map_err(|flaw| format!("this is {}, so {}", flaw.what, flaw.remedy))
    }
}

/// Calls a second, by the name of the lane in lower case.
pub type Limits = BTreeMap<String, f64>;

/// Whether TOML takes it as a key without quotes.
pub fn is_plain_name(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Calls a second.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Rate(pub f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(rate: f64) -> Result<Self, &'static str> {
        (0.001..=1_000_000.0)
            .contains(&rate)
            .then_some(Self(rate))
            .ok_or("a limit is from 0.001 to 1000000 calls a second")
    }
}
