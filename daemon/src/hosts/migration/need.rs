//! What an entry needs of bearerd to reach one server.

use bearerd_proto::{Error, Result, tidy};
use serde_json::{Value, json};

use super::found::{self, Found};
use crate::config::ServerAddress;
use crate::hosts::document::Fields;

/// A header's value of this length, with no space, may well be a key.
const SHORTEST_KEY: usize = 20;
const KEY_WORDS: [&str; 7] = ["key", "token", "secret", "auth", "password", "cookie", "credential"];
/// A header with one of these in its name is for a gateway in front of the server.
const GATEWAY_WORDS: [&str; 9] =
    ["apim", "subscription", "cf-access", "proxy", "gateway", "apigee", "kong", "bypass", "cookie"];

pub struct Need {
    pub address: ServerAddress,
    /// The keys of its entry in `config.toml`, other than those that name `secrets`.
    pub settings: Fields,
    pub token: Option<String>,
    /// The header that gave `token`, unless that was `Authorization`.
    pub key_header: Option<EntrySecret>,
    /// Whether the entry shows a sign of OAuth that is not among `settings`.
    pub hints_at_oauth: bool,
    /// The entry's `MCP_REMOTE_CONFIG_DIR`, by which people keep two logins apart.
    pub cache_folder: Option<String>,
    pub secrets: Vec<EntrySecret>,
    /// The variables whose values have gone into the above.
    pub used_variables: Vec<String>,
    pub notes: Vec<String>,
}

/// A value that stays in the entry's `env`.
pub struct EntrySecret {
    /// The header that carries it. With none, it is the client's secret.
    pub header: Option<String>,
    /// The variable that has it now, if one does.
    pub variable: Option<String>,
    pub value: String,
}

impl Need {
    pub fn new(found: &Found, url: &str) -> Result<Self> {
        if found.is_supplied(url) {
            return Err(Error::setup("its URL has a variable that the host supplies"));
        }
        // A fragment never reaches the server, and is no label here.
        let address = ServerAddress::parse(url, Some(""))?;
        let mut settings = Fields::new();
        if address.is_plain_http() {
            settings.insert("allow_http".into(), true.into());
        }
        let (secrets, used_variables, notes, key_header, hints_at_oauth, cache_folder) =
            Default::default();
        Ok(Self {
            address,
            settings,
            token: None,
            key_header,
            hints_at_oauth,
            cache_folder,
            secrets,
            used_variables,
            notes,
        })
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.settings.insert(key.into(), value.into());
    }

    pub fn set_in(&mut self, table: &str, key: &str, value: &str) {
        self.settings.entry(table).or_insert(json!({}))[key] = value.into();
    }

    /// From a list, or from a text with spaces between them.
    pub fn set_scopes(&mut self, scopes: &Value) {
        let listed = scopes.as_str().map(|text| text.split_whitespace().collect());
        self.set("scopes", listed.unwrap_or_else(|| scopes.clone()));
    }

    /// `variable` is the one that the value came from, if any.
    pub fn add_header(
        &mut self,
        found: &Found,
        name: &str,
        value: &str,
        variable: Option<String>,
    ) -> Result<()> {
        let (name, value, lower) = (name.trim(), tidy(value), name.trim().to_lowercase());
        let is_supplied = found.is_supplied(value);
        let is_key = KEY_WORDS.iter().any(|word| lower.contains(word)) && !found::is_switch(value);
        if lower == "authorization" {
            return self.add_authorization(value, is_supplied);
        }
        let is_gateways = GATEWAY_WORDS.iter().any(|word| lower.contains(word));
        if is_key && !is_gateways && !is_supplied && self.token.is_none() && !value.contains(' ') {
            self.token = Some(found::token(value, &format!("the header {name}"))?);
            self.set("token_header", name);
            self.key_header =
                Some(EntrySecret { header: Some(name.into()), variable, value: value.into() });
        } else if is_key
            || is_supplied
            || variable.is_some()
            || value.split(' ').any(|it| it.len() >= SHORTEST_KEY)
        {
            self.secrets.push(EntrySecret {
                header: Some(name.into()),
                variable,
                value: value.into(),
            });
        } else {
            self.set_in("headers", name, value);
        }
        Ok(())
    }

    /// Leaves the key in the entry, so that the login can be an OAuth one.
    pub fn keep_key_header(&mut self) {
        if let Some(header) = self.key_header.take() {
            self.token = None;
            self.settings.remove("token_header");
            self.secrets.push(header);
        }
    }

    fn add_authorization(&mut self, value: &str, is_supplied: bool) -> Result<()> {
        if is_supplied {
            return Err(supplied_token());
        }
        let token = match value.split_once(char::is_whitespace) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token,
            None if !value.eq_ignore_ascii_case("bearer") => {
                self.set("token_header", "Authorization");
                value
            }
            _ => return Err(Error::setup("its Authorization header is not a bearer token")),
        };
        self.token = Some(found::token(token, "its Authorization header")?);
        Ok(())
    }
}

/// `Authorization` first, as it has the first claim to be the login's token.
pub fn in_order_of_claim(
    headers: impl IntoIterator<Item = (String, String)>,
) -> Vec<(String, String)> {
    let mut headers: Vec<_> = headers.into_iter().collect();
    headers.sort_by_key(|(name, _)| !name.trim().eq_ignore_ascii_case("authorization"));
    headers
}

pub fn supplied_token() -> Error {
    Error::setup("its token comes from the host, and is not in this file")
        .remedy("to move it, run `bearerd login URL --with-token` and remove it from the entry")
}
