//! Any reply, call or variables, read by every issuer.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::LazyLock;

use bearerd_proto::{CallKind, IssuedToken, Rules};
use reqwest::StatusCode;
use reqwest::header::{DATE, HeaderValue, RETRY_AFTER};

use super::{Api, Environment, configured};
use crate::config::{self, Config};
use crate::fuzz::{assert_printable, http_request};
use crate::http::{self, JsonReply};

const GENERIC: &str = "[issuer.generic]\ntoken_url = 'https://issuer.test/token'";

/// `text` as `config.toml`, with the issuers' own checks.
pub fn config(text: &str) -> Config {
    config::parse("config.toml".as_ref(), text, configured::mistakes)
}

/// The lines of `input` are the status, `Date`, `Retry-After` and the body.
pub fn grants(input: &[u8]) -> Vec<(Rules, IssuedToken)> {
    let parts: Vec<_> = input.splitn(4, |&byte| byte == b'\n').collect();
    let [status, date, retry_after, body] = parts[..] else { return Vec::new() };
    let header = |(name, value)| Some((name, HeaderValue::from_bytes(value).ok()?));
    let reply = JsonReply {
        status: StatusCode::from_bytes(status).unwrap_or_default(),
        headers: [(DATE, date), (RETRY_AFTER, retry_after)]
            .into_iter()
            .filter_map(header)
            .collect(),
        json: serde_json::from_slice(body).unwrap_or_default(),
    };
    let config = config(GENERIC);
    let mut grants = Vec::new();
    for issuer in configured::all(&config) {
        configured::api_of(issuer.name()).rejection(reply.status.as_u16(), body);
        let token = issuer.read_token(&reply, &issuer.variables());
        let revocation = issuer.read_revocation(&reply, &issuer.variables());
        for error in token.as_ref().err().into_iter().chain(&revocation.err()) {
            assert_printable(&error.message);
        }
        if let Ok((token, expiry)) = token {
            let is_success = match issuer.name() {
                // Its code decides, whatever the status.
                "kiwoom" => reply.number("return_code") == Some(0),
                _ => reply.status.is_success(),
            };
            assert!(is_success);
            grants.push((
                issuer.rules(),
                IssuedToken { token: token.into(), expiry, date: reply.date() },
            ));
        }
    }
    grants
}

pub fn brokers() -> impl Iterator<Item = &'static dyn Api> {
    super::brokers::built_in().into_iter().map(|(_, api)| api)
}

/// A broker, with the method, the path, the name and the kind of each of its calls.
type Table = (&'static dyn Api, Vec<Vec<String>>);

/// The tests' lists, which share nothing with the program's own.
static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
    let table = |(issuer, api): (Rc<dyn super::issuance::Issuer>, _)| {
        let file =
            format!("{}/../tests/catalogues/{}.tsv", env!("CARGO_MANIFEST_DIR"), issuer.name());
        let text = std::fs::read_to_string(file).expect("each broker has a list");
        let rows = text.lines().filter(|line| !line.starts_with('#'));
        (api, rows.map(|row| row.split('\t').map(Into::into).collect()).collect())
    };
    super::brokers::built_in().into_iter().map(table).collect()
});

/// A read is a listed one to the letter, and nothing that names an order is a read.
pub fn call(input: &[u8]) {
    let Some((head, _)) = http_request(input) else { return };
    let (method, path) = (head.method.as_str(), head.uri.path());
    for (api, rows) in &*TABLES {
        let name = api.call_name(method, path, |name| head.headers.get(name)?.to_str().ok());
        let (kind, lane) = (api.call_kind(&head, &[]), api.lane(&name, false));
        let fits = |row: &&Vec<String>| {
            let mut segments =
                path.strip_prefix('/').filter(|it| it.starts_with('/')).unwrap_or(path).split('/');
            let fits_next =
                |one: &str| segments.next().is_some_and(|it| one == it || one.starts_with('{'));
            row[0] == method
                && row[1].split('/').all(fits_next)
                && segments.next().is_none()
                && (api.call_header().is_none() || row[2] == name)
        };
        let kinds: Vec<_> = rows.iter().filter(fits).map(|row| &*row[3]).collect();
        assert!(!kinds.contains(&"order") || (kind != CallKind::Read && lane.is_order), "{name}");
        if kind != CallKind::Read {
            continue;
        }
        assert!(kinds.contains(&"read") && !lane.is_order, "{name}");
        assert!(!path.contains(['%', ';', '\\']) && !path.split('/').any(|it| it == ".."));
        let Some(header) = api.call_header() else { continue };
        let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let names = head.headers.iter().map(|(name, _)| name.as_str().into());
        let spelled = |name: &str| name.to_ascii_lowercase().replace('-', "_");
        let names = names.chain(query.map(|(name, _)| name));
        let count = names.filter(|name| spelled(name) == spelled(header)).count();
        assert_eq!(count, usize::from(head.headers.contains_key(header)));
    }
}

/// Each line is `NAME=VALUE`. An account's secret can go only where that is safe, and no mistake
/// shows a value.
pub fn variables(input: &[u8]) {
    // No input with its first letter is read, so it is in no variable's name.
    const MARK: &str = "\u{fffd}hush";
    let Ok(text) = str::from_utf8(input) else { return };
    let pairs =
        || text.lines().filter(|_| !text.contains('\u{fffd}')).filter_map(|it| it.split_once('='));
    let config = Rc::new(config(GENERIC));
    for mark in ["", MARK] {
        let variables: BTreeMap<_, _> =
            pairs().map(|(name, value)| (name.into(), value.to_owned() + mark)).collect();
        let environment = Environment::of_variables(variables, config.clone());
        for (_, mistake) in &environment.mistakes {
            assert!(!mistake.message.contains(MARK) && mistake.variable.is_some(), "{mistake}");
            assert_printable(&mistake.message);
        }
        for (identity, keys) in environment.with_secrets() {
            assert!(http::safe_url(&identity.origin).is_ok(), "{}", identity.origin);
            let (key, secret) = keys.pair();
            assert!(
                http::is_token(key) && !secret.is_empty() && !secret.contains(char::is_control)
            );
            assert_printable(&identity.name);
        }
    }
}
