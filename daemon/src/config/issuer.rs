//! An `[issuer.NAME]` entry, for a `client_credentials` server, and a `[limits.NAME]` entry.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::Spanned;
use url::Url;

use super::mistake::Mistake;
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
        safe_url(text.trim()).map(Self).map_err(|reason| format!("this is {reason}"))
    }
}

/// The name of an issuer.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

pub type Named<T> = BTreeMap<Spanned<Name>, T>;

pub fn in_lower_case<T>(
    entries: BTreeMap<Spanned<impl AsRef<str>>, T>,
) -> Result<BTreeMap<String, T>, Mistake> {
    let mut entries: Vec<_> = entries.into_iter().collect();
    entries.sort_by_key(|(name, _)| name.span().start);
    let mut lowered = BTreeMap::new();
    for (name, value) in entries {
        if lowered.insert(name.get_ref().as_ref().to_lowercase(), value).is_some() {
            let what = "an earlier entry has this name in another case; merge the two";
            return Err(Mistake::at(name.span().start, what));
        }
    }
    Ok(lowered)
}

/// Whether TOML takes it as a key without quotes.
pub fn is_plain_name(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        is_plain_name(&text).then_some(Self(text)).ok_or("a name is letters, digits, `_` and `-`")
    }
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
