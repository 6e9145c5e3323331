//! The fuzzers' entry points. Each takes any bytes, and panics if a parser breaks its promise.

use bearerd_proto::{Lines, Request, Status, Token, decode_reply, encode_error, printable};
use reqwest::header::{HeaderMap, HeaderValue, WWW_AUTHENTICATE};

use crate::config::ServerAddress;
use crate::oauth::{Challenge, Document};
use crate::{bridge, credential, http, issuer};

/// One entry point.
pub type Target = fn(&[u8]);

/// Each by the name of its folder in `fuzz/seeds`.
pub const TARGETS: [(&str, Target); 8] = [
    ("challenge", challenge),
    ("config", config),
    ("document", document),
    ("events", bridge::fuzz::events),
    ("issuer", issuer_reply),
    ("message", bridge::fuzz::message),
    ("stored", credential::fuzz::stored),
    ("wire", wire),
];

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
    let written = match Request::decode(line) {
        Ok(request) => {
            let written = request.encode();
            assert_eq!(Request::decode(&written).expect("we wrote it").encode(), written);
            written
        }
        Err(error) => encode_error(&error),
    };
    assert_eq!(memchr::memchr(b'\n', &written), Some(written.len() - 1));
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
    config.mistakes().iter().for_each(|error| assert_eq!(error.message, printable(&error.message)));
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
