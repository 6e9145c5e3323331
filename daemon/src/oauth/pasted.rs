//! A token that the user pasted, as a [`Document`] holds it.
//!
//! It is a `tokens` record that belongs to no client, so nothing ever sends it to an issuer.

use bearerd_proto::{Error, Result};

use super::document::{Document, Record};
use crate::http;

/// Few servers take a longer header.
pub const MAX_BYTES: usize = 16 * 1024;
const MARK: &str = "bearerd_pasted";

/// Fails unless `token` can be sent in a header as it is. The error never repeats any of it.
pub fn check(token: &str) -> Result<()> {
    let cause = match token {
        "" => "is empty",
        _ if token.len() > MAX_BYTES => return Err(too_long()),
        _ if token.contains(['\n', '\r']) => "has several lines",
        _ if token.contains(char::is_whitespace) => "has a space in it",
        _ if !http::is_token(token) => "has a character that is not visible ASCII",
        _ if token.contains("${") => "is an unexpanded ${...}",
        _ if token.contains('"') => "has a quote in it",
        _ => return Ok(()),
    };
    Err(unfit(cause))
}

pub fn too_long() -> Error {
    unfit("is longer than 16 KiB")
}

fn unfit(cause: &str) -> Error {
    Error::setup(format!("the token {cause}"))
        .remedy("give the token alone, as its server showed it")
}

impl Document {
    /// Replaces the tokens. A client's registration is kept.
    pub fn paste(&mut self, token: &str) {
        let record = self.tokens.insert(Record::default());
        record.set("access_token", token);
        record.set("token_type", "Bearer");
        record.0.insert(MARK.into(), true.into());
    }

    /// The pasted token if there is one, and whether its server has refused it.
    pub fn pasted(&self) -> Option<Pasted> {
        // An issuer may send any field, but its tokens always have a `client_id`.
        let is_pasted = |it: &&Record| it.0.contains_key(MARK) && !it.0.contains_key("client_id");
        let record = self.tokens.as_ref().filter(is_pasted)?;
        let token = record.text("access_token").filter(|token| http::is_token(token))?;
        Some(Pasted { token: token.into(), is_refused: record.stamp().refused })
    }
}

/// It has no `Debug`, which would show the token.
pub struct Pasted {
    pub token: String,
    pub is_refused: bool,
}
