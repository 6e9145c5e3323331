//! Tells reads from orders. It is an allow-list: a request is a read only if it has one possible
//! meaning, and that is a listed read.

use std::borrow::Cow;

use bearerd_proto::CallKind;
use hyper::header::CONNECTION;
use hyper::http::request::Parts;
use url::form_urlencoded;

use super::api::Api;
use super::catalogue::Signature;

/// The headers and parameters by which some servers let a request replace its method or its path.
const OVERRIDES: [&str; 7] = [
    "_method",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
    "x-forwarded-prefix",
];

impl dyn Api {
    /// What a request does. `added_reads` are those of `config.toml`.
    pub fn call_kind(&self, head: &Parts, added_reads: &[String]) -> CallKind {
        if self.is_read(head, added_reads) {
            CallKind::Read
        } else if self.may_be_order(head) {
            CallKind::Order
        } else {
            CallKind::Other
        }
    }

    /// What a call does, as far as its name tells. That is enough for a record, not for a guard.
    pub fn kind_of_name(&self, call: &str, added_reads: &[String]) -> CallKind {
        let (method, path) = call.split_once(' ').unwrap_or_default();
        let path = path.split('?').next().unwrap_or_default();
        let is_added = signatures(added_reads).any(|read| {
            (read.code == call && !call.is_empty())
                || read.covers(Signature { method, path, code: "" })
        });
        let is_read = is_added || (self.catalogue().is_none() && is_safe(method));
        self.known_kind(call).unwrap_or(if is_read { CallKind::Read } else { CallKind::Other })
    }

    fn known_kind(&self, call: &str) -> Option<CallKind> {
        let listed = self.catalogue().and_then(|catalogue| catalogue.kind(call));
        listed.or_else(|| self.lane(call, false).is_order.then_some(CallKind::Order))
    }

    /// What a call is known to change, by its name or by its path.
    pub(super) fn known_change(&self, call: Signature<'_>) -> Option<CallKind> {
        let by_name = self.known_kind(&call.name()).filter(|&kind| kind != CallKind::Read);
        by_name.or_else(|| self.catalogue()?.change_at(&resolved(call.path)))
    }

    fn is_read(&self, head: &Parts, added_reads: &[String]) -> bool {
        let method = head.method.as_str();
        let has_override = values_like(head, &OVERRIDES).next().is_some();
        let Some(code) = self.only_code(head).filter(|_| !has_override) else { return false };
        if self.catalogue().is_none() && is_safe(method) {
            return true;
        }
        // Programs often join a base URL and a path that each bring a slash.
        let path = head.uri.path();
        let path = path.strip_prefix('/').filter(|rest| rest.starts_with('/')).unwrap_or(path);
        let call = Signature { method, path, code };
        let is_added = || {
            signatures(added_reads).any(|read| read.covers(call))
                && self.known_change(call).is_none()
        };
        is_plain_path(path) && (self.catalogue().is_some_and(|it| it.has_read(call)) || is_added())
    }

    /// The code in the header that names the call, or `""` without one. `None` if a server could
    /// find another.
    fn only_code<'a>(&self, head: &'a Parts) -> Option<&'a str> {
        let Some(header) = self.call_header() else { return Some("") };
        let options = head.headers.get_all(CONNECTION).into_iter();
        let is_dropped_on_the_way = options
            .flat_map(|value| value.as_bytes().split(|&byte| byte == b','))
            .any(|option| is_alike(option, header));
        let given = head.headers.get(header);
        let is_only = values_like(head, &[header]).count() == usize::from(given.is_some());
        let code = given.map_or(Ok(""), |code| code.to_str()).ok()?.trim();
        (is_only && !is_dropped_on_the_way).then_some(code)
    }

    /// Whether any way to understand the request makes it an order.
    fn may_be_order(&self, head: &Parts) -> bool {
        let is_order = |call: &str| self.known_kind(call) == Some(CallKind::Order);
        let path = resolved(head.uri.path());
        let Some(header) = self.call_header() else {
            let mut methods = values_like(head, &OVERRIDES).chain([head.method.as_str().into()]);
            return methods.any(|method| is_order(&format!("{} {path}", method.trim())));
        };
        let has_order =
            |codes: Cow<'_, str>| codes.split(|c: char| !c.is_ascii_alphanumeric()).any(is_order);
        values_like(head, &[header]).any(has_order)
            || self.catalogue().and_then(|it| it.change_at(&path)) == Some(CallKind::Order)
    }
}

fn signatures(reads: &[String]) -> impl Iterator<Item = Signature<'_>> {
    reads.iter().filter_map(|read| Signature::parse(read))
}

fn is_safe(method: &str) -> bool {
    matches!(method, "GET" | "HEAD")
}

/// Whether every server takes `path` as it is written.
pub(super) fn is_plain_path(path: &str) -> bool {
    let is_plain = |segment: &str| {
        segment.bytes().any(|byte| byte != b'.')
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~:=".contains(&byte))
    };
    // A last slash is part of some APIs' paths. It must then be listed too.
    path.strip_prefix('/').is_some_and(|rest| rest.split_terminator('/').all(is_plain))
}

/// `path` as the laxest server would take it.
fn resolved(path: &str) -> String {
    let decoded = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    let mut segments = Vec::new();
    for segment in decoded.split(['/', '\\']) {
        match segment.split(';').next().unwrap_or_default().trim() {
            "" | "." => {}
            ".." => drop(segments.pop()),
            segment => segments.push(segment),
        }
    }
    format!("/{}", segments.join("/"))
}

/// Whether a server that ignores case, and reads all punctuation as `_`, takes `written` for `name`.
fn is_alike(written: &[u8], name: &str) -> bool {
    let fold = |byte: u8| byte.is_ascii_alphanumeric().then_some(byte.to_ascii_lowercase());
    let written = written.trim_ascii();
    written.len() == name.len() && written.iter().copied().map(fold).eq(name.bytes().map(fold))
}

/// The value of each header and parameter that a server might take for one of `names`.
fn values_like<'a>(head: &'a Parts, names: &[&str]) -> impl Iterator<Item = Cow<'a, str>> {
    let is_wanted = |written: &[u8]| names.iter().any(|name| is_alike(written, name));
    let headers = head.headers.iter().filter(move |(name, _)| is_wanted(name.as_ref()));
    // Some servers part parameters at `;` too, and take `name[]` for `name`.
    let parts = head.uri.query().into_iter().flat_map(|query| query.split(';'));
    let parameters = parts
        .flat_map(|part| form_urlencoded::parse(part.as_bytes()))
        .filter(move |(name, _)| is_wanted(name.split('[').next().unwrap_or_default().as_bytes()));
    let in_headers = headers.map(|(_, value)| String::from_utf8_lossy(value.as_bytes()));
    in_headers.chain(parameters.map(|(_, value)| value))
}
