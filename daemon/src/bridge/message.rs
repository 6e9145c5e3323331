//! JSON-RPC messages, kept as the text that they came in. An edit rewrites only the objects on the
//! way to the field, so unknown fields and exact numbers survive it.

use std::collections::BTreeMap;
use std::ops::Range;

use bearerd_proto::Error;
use bytes::Bytes;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::fragment::Fragment;

/// The largest message, in either direction.
pub const MAX_BYTES: usize = 128 << 20;
pub const TOO_LARGE: &str = "larger than 128 MiB, the most that the bridge carries";
const MAX_BATCH: usize = 1000;

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub const RESOURCE_NOT_FOUND: i64 = -32002;
/// The bridge's own failures, in the range that is left to implementations.
pub const BRIDGE_ERROR: i64 = -32000;

pub const CANCELLED: &str = "notifications/cancelled";

/// Any JSON value, as its text.
pub type Raw = Box<RawValue>;

/// `value` as JSON text. Pass what a host or a server sent as an [`Object`] or a [`Raw`]: a `Value`,
/// and so `json!`, cannot hold every number or depth of nesting.
pub fn raw(value: &(impl Serialize + ?Sized)) -> Raw {
    to_raw_value(value).expect("our values have only strings for keys")
}

/// An id, spelled one way however its sender escaped it.
pub fn key(id: &RawValue) -> String {
    let escaped = Some(id.get()).filter(|text| text.contains('\\'));
    let unescaped = escaped.and_then(|text| serde_json::from_str::<String>(text).ok());
    unescaped.map_or_else(|| id.get().to_owned(), |text| Value::from(text).to_string())
}

/// One level of a JSON object. Anything else reads as an empty one.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, Raw>")]
pub struct Object(pub BTreeMap<String, Raw>);

impl From<BTreeMap<String, Raw>> for Object {
    fn from(mut fields: BTreeMap<String, Raw>) -> Self {
        // serde_json refuses an object that begins with this, and sorting could put it there.
        fields.remove("$serde_json::private::RawValue");
        Self(fields)
    }
}

impl Object {
    pub fn parse(text: &[u8]) -> Self {
        serde_json::from_slice(text).unwrap_or_default()
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    /// The object under `name`, or an empty one.
    pub fn child(&self, name: &str) -> Self {
        self.get(name).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| value.get() != "null")
    }

    pub fn set(&mut self, name: &str, value: &(impl Serialize + ?Sized)) {
        self.0.insert(name.to_owned(), raw(value));
    }

    pub fn with(mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.set(name, value);
        self
    }

    pub fn take(&mut self, name: &str) -> Option<Raw> {
        self.0.remove(name).filter(|value| value.get() != "null")
    }

    /// Changes the object under `name`, which is left out if it ends up empty.
    pub fn edit(&mut self, name: &str, change: impl FnOnce(&mut Self)) {
        let mut child = self.child(name);
        change(&mut child);
        if child.0.is_empty() {
            self.0.remove(name);
        } else {
            self.set(name, &child);
        }
    }
}

/// The fields that tell a request, a notification and a reply apart.
#[derive(Deserialize)]
struct Envelope<'a> {
    id: Option<Raw>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

/// `"result": null` is a reply, where serde would see a missing field.
fn even_if_null<'a, D: Deserializer<'a>>(from: D) -> Result<Option<&'a RawValue>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}

/// Why a text is no message, as JSON-RPC answers that.
#[derive(Debug)]
pub struct Unreadable {
    pub code: i64,
    pub id: Option<Raw>,
}

/// A request, a notification or a reply, on one line.
#[derive(Clone)]
pub struct Message {
    pub text: Bytes,
    pub id: Option<Raw>,
    method: Option<String>,
    pub is_error: bool,
    /// Where its `params`, `result` or `error` is.
    body: Range<usize>,
}

impl Message {
    pub fn parse(mut text: Vec<u8>) -> Result<Self, Unreadable> {
        let not_json = || Unreadable { code: PARSE_ERROR, id: None };
        let invalid = || Unreadable { code: INVALID_REQUEST, id: Fragment::of(&text).request_id() };
        let json = simdutf8::basic::from_utf8(&text).map_err(|_| not_json())?;
        let Envelope { id, method, params, result, error } = serde_json::from_str(json)
            .map_err(|error| if error.is_data() { invalid() } else { not_json() })?;
        let body = if method.is_some() { params } else { error.or(result) };
        if !json.trim_start().starts_with('{') || (method.is_none() && body.is_none()) {
            return Err(invalid());
        }
        let body = body.map_or(0..0, |body| {
            let start = body.get().as_ptr().addr() - json.as_ptr().addr();
            start..start + body.get().len()
        });
        let is_error = error.is_some();
        // In valid JSON a line break can only be white space.
        if memchr::memchr2(b'\n', b'\r', &text).is_some() {
            text.iter_mut().filter(|byte| b"\r\n".contains(byte)).for_each(|byte| *byte = b' ');
        }
        Ok(Self { text: text.into(), id, method, is_error, body })
    }

    /// The texts in a batch, which revision 2025-03-26 allows.
    pub fn split_batch(text: &[u8]) -> Option<Vec<Vec<u8>>> {
        text.trim_ascii_start().starts_with(b"[").then_some(())?;
        // Counted first, which takes no memory.
        let count = serde_json::from_slice::<Vec<IgnoredAny>>(text).ok()?.len();
        (1..=MAX_BATCH).contains(&count).then_some(())?;
        let parts: Vec<&RawValue> = serde_json::from_slice(text).ok()?;
        Some(parts.iter().map(|part| part.get().into()).collect())
    }

    /// The replies to a batch, as one line. It is only for writing.
    pub fn batch(replies: &[Self]) -> Self {
        let texts: Vec<_> = replies.iter().map(|reply| &reply.text[..]).collect();
        let text = [b"[", &texts.join(&b',')[..], b"]"].concat().into();
        Self { text, id: None, method: None, is_error: false, body: 0..0 }
    }

    fn of(fields: Object) -> Self {
        let text = Box::<str>::from(raw(&fields.with("jsonrpc", "2.0")));
        Self::parse(text.into_string().into_bytes()).expect("it has a method, a result or an error")
    }

    pub fn notification(method: &str, params: &impl Serialize) -> Self {
        Self::of(Object::default().with("method", method).with("params", params))
    }

    /// A request of the bridge's own, under a new id.
    pub fn request(method: &str, params: &impl Serialize) -> Self {
        Self::notification(method, params).with_id(Some(&own_id()))
    }

    /// The notification that cancels this request.
    pub fn cancellation(&self) -> Self {
        Self::notification(CANCELLED, &Object::default().with("requestId", &self.id))
    }

    fn answer(id: Option<&RawValue>, field: &str, value: &impl Serialize) -> Self {
        Self::of(Object::default().with("id", &id).with(field, value))
    }

    pub fn error(id: Option<&RawValue>, code: i64, message: &str) -> Self {
        Self::answer(id, "error", &json!({ "code": code, "message": message }))
    }

    /// The reply to this request.
    pub fn reply(&self, result: &impl Serialize) -> Self {
        Self::answer(self.id.as_deref(), "result", result)
    }

    /// An error in reply to this request, given in place of the server.
    pub fn refuse(&self, code: i64, message: &str) -> Self {
        Self::error(self.id.as_deref(), code, message)
    }

    /// The reply to this request, when the bridge could not get the server's.
    pub fn fail(&self, error: &Error) -> Self {
        let message = format!("bearerd: {error}");
        let error = json!({ "code": BRIDGE_ERROR, "message": message, "data": error });
        Self::answer(self.id.as_deref(), "error", &error)
    }

    /// Empty for a reply.
    pub fn method(&self) -> &str {
        self.method.as_deref().unwrap_or_default()
    }

    pub fn is_reply(&self) -> bool {
        self.method.is_none()
    }

    pub fn is_request(&self) -> bool {
        self.method.is_some() && self.id.is_some()
    }

    /// Its id as a [`key`], or empty.
    pub fn key(&self) -> String {
        self.id.as_deref().map(key).unwrap_or_default()
    }

    /// Its `params`, `result` or `error`.
    pub fn body(&self) -> Object {
        self.view().unwrap_or_default()
    }

    /// Its body as a `T`, without copying the fields that `T` has no use for.
    pub fn view<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        serde_json::from_slice(&self.text[self.body.clone()]).ok()
    }

    pub fn error_code(&self) -> Option<i64> {
        self.is_error.then(|| self.body().get("code"))?
    }

    pub fn with_id(&self, id: Option<&RawValue>) -> Self {
        self.with("id", &id)
    }

    pub fn with_body(&self, body: &Object) -> Self {
        let outcome = if self.is_error { "error" } else { "result" };
        self.with(if self.is_reply() { outcome } else { "params" }, body)
    }

    /// The same message, with a change to its body's `_meta`.
    pub fn with_meta(&self, change: impl FnOnce(&mut Object)) -> Self {
        let mut body = self.body();
        body.edit("_meta", change);
        self.with_body(&body)
    }

    fn with(&self, field: &str, value: &impl Serialize) -> Self {
        Self::of(Object::parse(&self.text).with(field, value))
    }
}

/// An id for a request of the bridge's own, which neither side will have chosen.
pub fn own_id() -> Raw {
    raw(&format!("bearerd-{:016x}", fastrand::u64(..)))
}
