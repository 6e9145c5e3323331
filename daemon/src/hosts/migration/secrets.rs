//! Where an entry may have a secret.

use bearerd_proto::tidy;
use url::Url;

use super::found::{Found, is_switch};
use crate::config::ServerAddress;

const WORDS: [&str; 13] = [
    "key",
    "apikey",
    "appkey",
    "token",
    "secret",
    "auth",
    "authorization",
    "bearer",
    "password",
    "pat",
    "cookie",
    "credential",
    "credentials",
];

/// Whether one of the words of `name` is among `words`.
pub fn has_word(name: &str, words: &[&str]) -> bool {
    name.to_lowercase().split(|c: char| !c.is_ascii_alphanumeric()).any(|it| words.contains(&it))
}

/// The flags and variables, other than `moved`, whose values may be secrets.
pub fn places(found: &Found, moved: &[String]) -> Vec<String> {
    let is_secret = |(name, value): &(&str, &str)| {
        let value = tidy(value);
        let is_in_value = match Url::parse(value).ok().filter(Url::has_host) {
            Some(url) => {
                url.password().is_some() || has_word(url.query().unwrap_or_default(), &WORDS)
            }
            None => value.contains(':') && has_word(value, &WORDS),
        };
        let is_named = has_word(name, &WORDS) || name.to_lowercase().ends_with("key");
        (is_named || is_in_value)
            && !is_switch(value)
            && !found.is_supplied(value)
            && !moved.iter().any(|it| it == name)
    };
    found.named_values().filter(is_secret).map(|(name, _)| name.into()).collect()
}

/// The address without its query, and with only those parts of its path that are plain words.
pub fn masked(address: &ServerAddress) -> String {
    let is_word = |word: &str| {
        let is_version = word.strip_prefix('v').is_some_and(|it| it.parse::<u8>().is_ok());
        is_version || (word.len() <= 12 && word.bytes().all(|byte| byte.is_ascii_lowercase()))
    };
    let (path, mut before) = (address.url.path(), "");
    let parts = path.split('/').map(|part| {
        let follows_sign = ["s", "k"].contains(&before) || WORDS.contains(&before);
        before = part;
        let is_plain = part.len() < 20 && part.split(['-', '_', '.']).all(is_word);
        if is_plain && !follows_sign { part } else { "****" }
    });
    let origin = address.url.origin().ascii_serialization();
    let hidden = parts.collect::<Vec<_>>().join("/");
    let shown = address.shown();
    format!("{origin}{hidden}{}", shown.find(['?', '#']).map_or("", |at| &shown[at..]))
}

pub fn may_have_key(address: &ServerAddress) -> bool {
    masked(address) != address.to_string()
}
