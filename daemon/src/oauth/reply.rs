//! Reads what servers send in the place of OAuth's JSON, and JSON with fields of odd types.

use reqwest::{Response, StatusCode};
use serde_json::{Value, json};
use url::form_urlencoded;

use crate::http;

/// What an error page says when it refuses a client, each with OAuth's word for that.
const PAGE_PHRASES: [(&str, &str); 9] = [
    ("redirect_uri_mismatch", "invalid_redirect_uri"),
    ("invalid_redirect_uri", "invalid_redirect_uri"),
    ("invalid redirect", "invalid_redirect_uri"),
    ("invalid parameter: redirect_uri", "invalid_redirect_uri"),
    ("invalid_client", "invalid_client"),
    ("invalid client", "invalid_client"),
    ("unauthorized_client", "invalid_client"),
    ("unknown client", "invalid_client"),
    ("client not found", "invalid_client"),
];

/// The fields of a body that is JSON or a form.
pub fn fields(response: &Response, body: &[u8]) -> Value {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    serde_json::from_slice(body).unwrap_or_else(|_| {
        match http::media_type(response.headers()).as_str() {
            "application/x-www-form-urlencoded" | "text/plain" => {
                form_urlencoded::parse(body).into_owned().collect()
            }
            _ => Value::Null,
        }
    })
}

/// The same for a `GET`, whose refusal may be a page that is meant for a person.
pub fn fields_or_refusal(response: &Response, body: &[u8]) -> Value {
    let fields = fields(response, body);
    let is_refusal =
        [StatusCode::BAD_REQUEST, StatusCode::UNAUTHORIZED].contains(&response.status());
    if !is_refusal || fields["error"].is_string() {
        return fields;
    }
    let page = String::from_utf8_lossy(body).to_lowercase();
    let found = PAGE_PHRASES.iter().find(|(phrase, _)| page.contains(phrase));
    found.map_or(fields, |(_, word)| json!({ "error": word }))
}

/// A text that is not blank.
pub fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(Into::into)
}

/// The texts of a list, or the words of a text that stands in the place of one.
pub fn list(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => Some(items.iter().filter_map(text).collect()),
        Value::String(words) => {
            let words = words.split_whitespace().map(|word| word.trim_end_matches(',').into());
            Some(words.collect())
        }
        _ => None,
    }
}

pub fn is_true(value: &Value) -> bool {
    *value == true || *value == "true"
}
