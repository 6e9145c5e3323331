//! Reading a file of settings, and changing entries of it while all else stays as it was typed.

mod edit;
mod json;
mod toml;

use bearerd_proto::{Error, Result};
pub use edit::{Edit, Fields};
use serde_json::Value;

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Copy)]
pub enum Format {
    /// With comments and trailing commas.
    Json,
    Toml,
}

impl Format {
    /// An error never quotes the text, which may hold secrets.
    pub fn parse(self, text: &str) -> Result<Value> {
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        match self {
            Self::Json => json::parse(text),
            Self::Toml => toml::parse(text),
        }
    }

    pub fn edit(self, text: &str, edits: &[Edit]) -> Result<String> {
        let body = text.trim_start_matches(BYTE_ORDER_MARK);
        let edited = match self {
            Self::Json => json::edit(body, edits),
            Self::Toml => toml::edit(body, edits),
        }?;
        let result = self.parse(&edited)?;
        if edits.iter().any(|edit| edit.find(&result) != edit.after.as_ref()) {
            return Err(Error::setup("its servers are not in a form that can be edited")
                .remedy("make them a table of entries, by name"));
        }
        Ok(format!("{}{edited}", &text[..text.len() - body.len()]))
    }
}
