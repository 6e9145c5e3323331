//! What `credentials.db` holds. A key is stored as its JSON, so these names are part of the format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// An account that has worked under a name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NameRecord {
    pub name: String,
    pub id: String,
    pub origin: String,
    pub market: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    /// Its text is empty. The file has two copies of each key, so one damaged row loses no name.
    Name(NameRecord),
    /// Its text is the login's document, or empty if that is stored elsewhere.
    Login(String),
    Slot(String),
}

#[derive(Clone)]
pub enum Value {
    Text(String),
    /// The text was damaged. The record stays, so that it is never taken for an empty one.
    Lost,
}

impl Value {
    pub const EMPTY: Self = Self::Text(String::new());

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Lost => None,
        }
    }
}

pub type Records = BTreeMap<Key, Value>;

/// A record's new value, or `None` to remove it.
pub type Change = (Key, Option<Value>);

/// What was read from a file.
pub struct Contents {
    pub records: Records,
    /// Whether any part of the file failed its check, be it one that cost no record.
    pub damaged: bool,
}

pub fn names(records: &Records) -> impl Iterator<Item = &NameRecord> {
    records.keys().filter_map(|key| match key {
        Key::Name(record) => Some(record),
        _ => None,
    })
}

pub fn logins(records: &Records) -> impl Iterator<Item = (&String, &Value)> {
    records.iter().filter_map(|(key, value)| match key {
        Key::Login(account) => Some((account, value)),
        _ => None,
    })
}
