//! The text that a credential store holds for one server:
//! `{version: 1, serverUrl, client?, tokens?}`.
//!
//! Both records are kept as the authorization server sent them, unknown fields included, with its
//! `issuer` added; the tokens also get their `client_id`. What only we need is in a
//! `bearerd` field.

use bearerd_proto::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::Url;

use crate::config::ServerAddress;

const VERSION: u32 = 1;
const STAMP_FIELD: &str = "bearerd";

/// It has no `Debug`, since it holds tokens.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    version: u32,
    server_url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<Record>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Record>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

/// A client's registration, or a set of tokens.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record(pub Map<String, Value>);

/// Our own notes on a record.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stamp {
    /// The server refused it, or may have. It is kept until a consent replaces it, but not used.
    #[serde(rename = "doubted", skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    /// Its issuer is no longer the server's, which is why it counts as refused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub moved: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// The server took `resource` at the login, and refuses it at a refresh.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub refreshes_without_resource: bool,
    /// Where its issuer's metadata is, if not under the issuer's own URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published_at: Option<String>,
    /// The scopes that were asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// When the access token ends, as the policy's lease.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub lease: Value,
}

impl Document {
    pub fn empty(address: &ServerAddress) -> Self {
        Self {
            version: VERSION,
            server_url: address.url.to_string(),
            client: None,
            tokens: None,
            unknown: Map::new(),
        }
    }

    /// Text that is not this server's document is an error, never an empty document.
    pub fn parse(text: &str, address: &ServerAddress) -> Result<Self> {
        let unreadable = |what: &str| {
            let logout = address.command("logout");
            let cause = format!("the stored login {what}. It was left as it is");
            Error::new(ErrorCode::StoreUnreadable, cause).remedy(format!("`{logout}` clears it"))
        };
        let value: Value = serde_json::from_str(text).map_err(|_| unreadable("is damaged"))?;
        if value.get("version").is_some_and(|version| *version != VERSION) {
            return Err(unreadable(
                "is of a version that this bearerd does not know, so try upgrading",
            ));
        }
        let document: Self = serde_json::from_value(value).map_err(|_| unreadable("is damaged"))?;
        if Url::parse(&document.server_url).ok().as_ref() != Some(&address.url) {
            return Err(unreadable(
                "belongs to another server, and each server needs a store of its own",
            ));
        }
        Ok(document)
    }

    /// Whether there is nothing worth storing.
    pub fn is_empty(&self) -> bool {
        self.client.is_none() && self.tokens.is_none() && self.unknown.is_empty()
    }

    /// `None` if it is empty.
    pub fn text(&self) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        let mut kept = self.clone();
        for Record(fields) in kept.client.iter_mut().chain(&mut kept.tokens) {
            fields.retain(|name, value| reads_back(&json!([{ name: value, "~": 0 }])));
        }
        kept.unknown.retain(|name, value| reads_back(&json!({ name: value, "~": 0 })));
        Some(serde_json::to_string(&kept).expect("plain data with string keys"))
    }

    /// The tokens, if they were issued to the client in use: `fixed_id`, or else the stored one.
    pub fn tokens_of(&self, fixed_id: Option<&str>) -> Option<&Record> {
        let (tokens, client) = (self.tokens.as_ref()?, self.client.as_ref());
        let id = fixed_id.or_else(|| client?.text("client_id"))?;
        let same_issuer =
            client.is_none_or(|client| client.text("issuer") == tokens.text("issuer"));
        (tokens.text("client_id") == Some(id) && same_issuer).then_some(tokens)
    }
}

/// One field that cannot be read again would take the whole login with it. serde_json refuses deep
/// nesting, and an object of several keys whose first is one that it reserves.
fn reads_back(field_in_place: &Value) -> bool {
    field_in_place.to_string().parse::<Value>().is_ok()
}

impl Record {
    pub fn text(&self, field: &str) -> Option<&str> {
        self.0.get(field)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn set(&mut self, field: &str, text: &str) {
        self.0.insert(field.into(), text.into());
    }

    pub fn stamp(&self) -> Stamp {
        self.0.get(STAMP_FIELD).and_then(|stamp| Stamp::deserialize(stamp).ok()).unwrap_or_default()
    }

    pub fn restamp(&mut self, change: impl FnOnce(&mut Stamp)) {
        let mut stamp = self.stamp();
        change(&mut stamp);
        match serde_json::to_value(stamp) {
            Ok(Value::Object(fields)) if !fields.is_empty() => {
                self.0.insert(STAMP_FIELD.into(), fields.into())
            }
            _ => self.0.remove(STAMP_FIELD),
        };
    }
}
