//! The fuzzers' entry points. Each takes any bytes, and panics if a parser breaks its promise.

use bearerd_proto::{
    CallBacklog, CallRecord, Identified, Instruction, Lines, LoginStep, Logins, Report, Request,
    Status, Token, Turn, decode_reply, encode_error, printable,
};
use hyper::http::request::Parts;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE};

use crate::config::ServerAddress;
use crate::hosts::migration;
use crate::oauth::{Challenge, Document};
use crate::{bridge, calls, cli, credential, gateway, http, issuer, oauth};

/// One entry point.
pub type Target = fn(&[u8]);

/// Each by the name of its folder in `fuzz/seeds`.
pub const TARGETS: [(&str, Target); 25] = [
    ("call", issuer::fuzz::call),
    ("censor", gateway::fuzz::censor),
    ("challenge", challenge),
    ("config", config),
    ("document", document),
    ("events", bridge::fuzz::events),
    ("frames", gateway::fuzz::frames),
    ("handshake", gateway::fuzz::handshake),
    ("host-json", migration::fuzz::json),
    ("host-toml", migration::fuzz::toml),
    ("issuer", issuer_reply),
    ("journal", calls::fuzz::journal),
    ("mcp-remote", migration::fuzz::mcp_remote),
    ("message", bridge::fuzz::message),
    ("names", cli::fuzz::names),
    ("oauth", oauth::fuzz::reply),
    ("pasted", cli::fuzz::pasted),
    ("proxy", gateway::fuzz::proxy),
    ("request", gateway::fuzz::request),
    ("stored", credential::fuzz::stored),
    ("subscription", gateway::fuzz::subscription),
    ("time", cli::fuzz::time),
    ("tools", bridge::fuzz::tools),
    ("variables", issuer::fuzz::variables),
    ("wire", wire),
];

/// The head and the body in lines of `METHOD TARGET`, `NAME:VALUE`, nothing, and the body. Each
/// part passes the same checks as in hyper.
pub(crate) fn http_request(input: &[u8]) -> Option<(Parts, &[u8])> {
    let (head, body) = split_at(input, b"\n\n");
    let mut lines = head.split(|&byte| byte == b'\n');
    let (method, target) = split_at(lines.next()?, b" ");
    let (mut head, ()) =
        hyper::Request::builder().method(method).uri(target).body(()).ok()?.into_parts();
    for (name, value) in lines.map(|line| split_at(line, b":")) {
        let value = HeaderValue::from_bytes(value.trim_ascii()).ok()?;
        head.headers.append(HeaderName::from_bytes(name).ok()?, value);
    }
    Some((head, body))
}

/// What comes before and after the first `mark`.
pub(crate) fn split_at<'a>(input: &'a [u8], mark: &[u8]) -> (&'a [u8], &'a [u8]) {
    let at = memchr::memmem::find(input, mark);
    at.map_or((input, &[]), |at| (&input[..at], &input[at + mark.len()..]))
}

pub(crate) fn assert_printable(text: &str) {
    assert_eq!(text, printable(text));
}

/// Lines do not depend on how the bytes arrive, and a request survives being written out.
fn wire(input: &[u8]) {
    let (mut lines, mut found) = (Lines::default(), Vec::new());
    for chunk in input.chunks(1 + input.len() % 61) {
        let mut rest = chunk;
        while !rest.is_empty() {
            let count = std::io::Read::read(&mut rest, lines.space()).expect("it is in memory");
            lines.filled(count);
            while let Some(Ok(line)) = lines.next_line() {
                found.extend([line, b"\n"].concat());
                wire_line(line);
            }
        }
    }
    let whole = input.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
    assert_eq!(found, input[..whole]);
}

fn wire_line(line: &[u8]) {
    let _ = (decode_reply::<Token>(line), decode_reply::<Status>(line));
    let _ = (decode_reply::<Turn>(line), decode_reply::<Identified>(line));
    let _ = (decode_reply::<LoginStep>(line), decode_reply::<Logins>(line));
    let _ = (serde_json::from_slice::<Instruction>(line), serde_json::from_slice::<Report>(line));
    let written = match Request::decode(line) {
        Ok(request) => {
            match request.clone() {
                Request::Record(report) => records(report.batch.calls, report.now_ms),
                Request::Pace(pace) => records(pace.record.map(|it| *it), pace.now_ms),
                _ => {}
            }
            let written = request.encode();
            assert_eq!(Request::decode(&written).expect("we wrote it").encode(), written);
            written
        }
        Err(error) => encode_error(&error),
    };
    assert_eq!(memchr::memchr(b'\n', &written), Some(written.len() - 1));
}

/// What goes into the call log is short, safe to show and has no query, and it leaves the backlog.
fn records(records: impl IntoIterator<Item = CallRecord>, senders_now_ms: Option<i64>) {
    let mut backlog = CallBacklog::new(0);
    for mut record in records {
        record.move_to_own_clock(senders_now_ms, 1_800_000_000_000);
        backlog.add(record);
    }
    for CallRecord { program, account, account_id, call, .. } in backlog.records() {
        assert!(!call.contains('?'), "{call}");
        for text in [program, account, account_id, call] {
            assert!(text.len() <= 100);
            assert_printable(text);
        }
    }
    backlog.confirm(&backlog.batch());
    assert!(backlog.is_empty());
}

fn issuer_reply(input: &[u8]) {
    issuer::fuzz::grants(input)
        .into_iter()
        .for_each(|(rules, grant)| credential::fuzz::land(rules, grant));
}

/// Each line is one header.
fn challenge(input: &[u8]) {
    let values = input.split(|&byte| byte == b'\n').flat_map(HeaderValue::from_bytes);
    let headers: HeaderMap = values.map(|value| (WWW_AUTHENTICATE, value)).collect();
    for scope in Challenge::parse(&http::challenge(&headers)).scopes {
        assert!(http::is_token(&scope), "{scope:?}");
    }
}

/// What is read can be stored and read again.
fn document(input: &[u8]) {
    let address = ServerAddress::parse("https://mcp.test/mcp", None).expect("it is a URL");
    let Ok(mut document) = Document::parse(&String::from_utf8_lossy(input), &address) else {
        return;
    };
    let had_tokens = document.tokens_of(None).is_some();
    for record in document.client.iter_mut().chain(&mut document.tokens) {
        record.restamp(|stamp| stamp.refused = true);
        assert!(record.stamp().refused);
    }
    if let Some(text) = document.text() {
        let again = Document::parse(&text, &address).expect("we wrote it");
        assert_eq!(again.tokens_of(None).is_some(), had_tokens);
    }
}

/// A mistake is safe to show, and what passes can be used.
fn config(input: &[u8]) {
    let config = issuer::fuzz::config(&String::from_utf8_lossy(input));
    for (address, _) in config.servers() {
        let again = ServerAddress::parse(&address.to_string(), None);
        assert!(again.is_ok_and(|again| again == *address), "{address}");
    }
    config.mistakes().iter().for_each(|error| assert_printable(&error.message));
}

#[test]
fn the_seeds_pass() {
    for (name, target) in TARGETS {
        let folder = format!("{}/../fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_dir(folder).unwrap() {
            let path = seed.unwrap().path();
            println!("{}", path.display());
            target(&std::fs::read(path).unwrap());
        }
    }
}
