//! The `Mcp-*` headers, in which revision 2026-07-28 repeats parts of a request.

use base64::Engine;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::bridge::message::{Message, Object};

pub const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const ANNOTATION: &str = "x-mcp-header";

/// A tool's argument that goes into a header too.
pub struct ArgumentHeader {
    name: HeaderName,
    path: Vec<String>,
}

/// The headers that every message has, and the name of what it is about.
pub fn standard(message: &Message, params: &Object, version: &str) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(PROTOCOL_VERSION, encode(version));
    headers.insert("mcp-method", encode(message.method()));
    let field = match message.method() {
        "tools/call" | "prompts/get" => "name",
        "resources/read" => "uri",
        "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
        _ => return headers,
    };
    if let Some(name) = params.get::<String>(field) {
        headers.insert("mcp-name", encode(&name));
    }
    headers
}

impl ArgumentHeader {
    /// `None` if the call leaves the argument out.
    pub fn header(&self, params: &Object) -> Option<(HeaderName, HeaderValue)> {
        let (last, parents) = self.path.split_last()?;
        let parent = parents.iter().fold(params.child("arguments"), |at, name| at.child(name));
        let text = match parent.get(last)? {
            Value::String(text) => text,
            Value::Number(number) if number.is_f64() => number.as_f64()?.to_string(),
            plain @ (Value::Number(_) | Value::Bool(_)) => plain.to_string(),
            _ => return None,
        };
        Some((self.name.clone(), encode(&text)))
    }
}

/// What a tool's `inputSchema` asks for, or why that makes the tool invalid.
pub fn argument_headers(schema: &Value) -> Result<Vec<ArgumentHeader>, &'static str> {
    let mut found = Vec::new();
    collect(schema, Some(&[]), &mut found)?;
    Ok(found)
}

/// `path` is `None` once the way has led through anything but `properties`.
fn collect(
    schema: &Value,
    path: Option<&[String]>,
    found: &mut Vec<ArgumentHeader>,
) -> Result<(), &'static str> {
    for item in schema.as_array().into_iter().flatten() {
        collect(item, None, found)?;
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            ANNOTATION => {
                let argument_header = argument_header(schema, path)?;
                if found.iter().any(|other| other.name == argument_header.name) {
                    return Err("names one header twice");
                }
                found.push(argument_header);
            }
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                let path = path.filter(|_| keyword == "properties");
                for (name, property) in value.as_object().into_iter().flatten() {
                    let path = path.map(|path| [path, std::slice::from_ref(name)].concat());
                    collect(property, path.as_deref(), found)?;
                }
            }
            // These hold data, not schemas.
            "const" | "default" | "enum" | "examples" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn argument_header(
    schema: &Value,
    path: Option<&[String]>,
) -> Result<ArgumentHeader, &'static str> {
    let path = path.filter(|path| !path.is_empty()).ok_or("is not on a plain property")?;
    let is_plain = |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
    let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), |all| all);
    if !kinds.iter().all(|kind| is_plain(kind) || kind == "null") || !kinds.iter().any(is_plain) {
        return Err("is not on a string, an integer or a boolean");
    }
    let name = schema[ANNOTATION].as_str().filter(|name| !name.is_empty());
    let name = name.and_then(|name| format!("mcp-param-{name}").parse().ok());
    Ok(ArgumentHeader { name: name.ok_or("is not a header's name")?, path: path.to_vec() })
}

/// `text` as it is if a header can hold it, or else in the specification's base64 form.
fn encode(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    let encoded =
        || format!("=?base64?{}?=", base64::engine::general_purpose::STANDARD.encode(text));
    HeaderValue::try_from(if is_plain { text.to_owned() } else { encoded() })
        .expect("it is printable ASCII")
}
