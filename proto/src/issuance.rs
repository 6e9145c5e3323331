//! What the daemon needs to know of an account and its issuer. None of it is a key or a secret.

use serde::{Deserialize, Serialize};

/// An account, as one environment describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// See [`account_id`](crate::account_id).
    pub id: String,
    /// The name that the environment gives it, such as `ls:futures`.
    pub name: String,
    /// The issuer's short name.
    pub issuer: String,
    /// Where its tokens come from.
    pub origin: String,
    /// Its label: `real` or `virtual`.
    pub market: Option<String>,
    /// See [`key_hash`](crate::key_hash).
    pub key_hash: String,
    /// The app key, masked.
    pub masked_key: String,
    /// How its issuer behaves.
    pub rules: Rules,
}

impl Identity {
    /// Whether it is labelled as a paper account.
    pub fn is_virtual(&self) -> bool {
        self.market.as_deref() == Some("virtual")
    }

    /// Whether its id and its name are of the kind that a request can ask for.
    pub fn is_well_formed(&self) -> bool {
        let plain = |byte: u8| {
            byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"_-.:".contains(&byte)
        };
        let word = |text: &str| !text.is_empty() && text.bytes().all(plain);
        word(&self.name)
            && self.id.split_once('@').is_some_and(|(issuer, hash)| word(issuer) && word(hash))
    }
}

/// What points to an account. It has no `Debug`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The one-way key of its app key and secret, as in an [`Offer`](crate::Offer).
    SealingKey(String),
    /// An unexpired token that the daemon got for it.
    Token(String),
}

/// The reply to `identify`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identified {
    /// In the order of their ids.
    pub accounts: Vec<Identity>,
}

/// The facts about an issuer that bear on when to ask it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    /// The shortest time between two requests for a token.
    pub min_interval_ms: u32,
    /// The time after midnight UTC at which every token dies, whatever it claims.
    pub daily_cutoff_ms: Option<u32>,
    /// Whether a new token kills the one before it.
    pub reissue_kills: bool,
    /// Whether it gives a refused token again and again, until that is revoked.
    pub revoke_before_reissue: bool,
}

/// A token as its issuer returned it. It has no `Debug`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct IssuedToken {
    /// The token's text.
    pub token: String,
    /// The end that it claims.
    pub expiry: Expiry,
    /// The reply's `Date`, in Unix seconds: the issuer's own clock.
    pub date: Option<i64>,
}

/// How an issuer states a token's end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expiry {
    /// Seconds from the request.
    In(i64),
    /// Unix seconds, on the issuer's clock.
    At(i64),
}
