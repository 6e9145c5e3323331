//! What the relay of `run` needs to know of a broker that takes its token in a websocket's messages.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;
use serde_json::value::RawValue;

/// What a request is about, as far as its answer repeats that. A part that is not told is empty.
#[derive(Default)]
pub struct Subject {
    /// Such as to start a feed, to end one, or to log in.
    pub action: String,
    pub feed: String,
    pub symbol: String,
}

impl Subject {
    /// Whether an answer about `self` can be for the request about `asked`.
    pub fn may_answer(&self, asked: &Self) -> bool {
        let agrees = |told: &str, asked: &str| told.is_empty() || told == asked;
        // A request may have the market's letter before the symbol.
        agrees(&self.action, &asked.action)
            && agrees(&self.feed, &asked.feed)
            && asked.symbol.ends_with(&self.symbol)
    }

    pub fn is_untold(&self) -> bool {
        self.may_answer(&Self::default())
    }
}

/// A broker's answer to a message with a token.
pub struct Answer {
    pub subject: Subject,
    pub refuses_token: bool,
}

/// The messages of one kind of websocket.
pub trait Dialect: Sync {
    /// The fields that lead to a message's token, outermost first.
    fn token_path(&self) -> &'static [&'static str];
    /// Text that every answer has. A message without it is market data, and is not parsed.
    fn answer_mark(&self) -> &'static str;
    /// What a message with a token asks for, and whether it is safe to send twice.
    fn read_request(&self, json: &Value) -> (Subject, bool);
    fn read_answer(&self, json: &Value) -> Option<Answer>;

    /// Whether the token logs the whole connection in, which the broker closes if it refuses that.
    fn logs_in(&self) -> bool {
        false
    }
}

impl dyn Dialect {
    /// The token in `message`, and where its JSON string lies.
    pub fn find_token(&self, message: &[u8]) -> Option<(String, Range<usize>)> {
        let mut value = str::from_utf8(message).ok()?;
        for name in self.token_path() {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(value).ok()?;
            value = fields.get(*name)?.get();
        }
        let start = value.as_ptr().addr() - message.as_ptr().addr();
        Some((serde_json::from_str(value).ok()?, start..start + value.len()))
    }
}

/// A field's string or number, without padding. Anything else is empty.
pub(super) fn text_of(field: &Value) -> String {
    match field {
        Value::String(text) => text.trim().into(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}
