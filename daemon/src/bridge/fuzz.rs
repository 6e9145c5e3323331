//! Any bytes as a message, an event stream or a glob of `hide_tools`. What comes out is one line
//! of JSON, also after an edit.

use reqwest::header::CONTENT_TYPE;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::fragment::Fragment;
use super::hidden_tools::HiddenTools;
use super::mcp::{REVISION, end_of_subscription, revision_of};
use super::message::{Message, own_id};
use super::transport::response::MessageStream;
use super::transport::streamable::headers;
use crate::fuzz::split_at;
use crate::http::within_origin;

pub fn message(input: &[u8]) {
    assert_one_line(&Message::error(Fragment::of(input).with_end(input).id.as_deref(), 0, ""));
    for text in Message::split_batch(input).unwrap_or_else(|| vec![input.into()]) {
        match Message::parse(text) {
            Ok(message) => edit(&message),
            Err(unreadable) => assert_one_line(&Message::error(unreadable.id.as_deref(), 0, "")),
        }
    }
}

pub fn events(input: &[u8]) {
    let response = hyper::Response::builder().header(CONTENT_TYPE, "text/event-stream");
    let response = response.body(input.to_vec()).expect("its header is valid");
    let mut stream = MessageStream::new(response.into());
    tokio::runtime::Builder::new_current_thread().build().expect("it needs no driver").block_on(
        async {
            let base = "https://server.test/sse".parse().expect("it is a URL");
            let named = stream.endpoint().await.expect("it is within the limit");
            if let Some(endpoint) = named.and_then(|named| within_origin(&base, &named)) {
                assert!(endpoint.as_str().starts_with("https://server.test/"), "{endpoint}");
            }
            while let Some(message) = stream.next().await.expect("it is within the limit") {
                assert_one_line(&message);
            }
        },
    );
    let _ = stream.last_event_id();
    assert!(!stream.pause(0).is_zero());
}

/// The lines are a glob and a tool's name. If they match, the tool is neither listed nor called.
pub fn tools(input: &[u8]) {
    let [glob, name] = <[_; 2]>::from(split_at(input, b"\n")).map(String::from_utf8_lossy);
    let hidden = HiddenTools::new(&[glob.to_string()]);
    let parse = |value: Value| Message::parse(value.to_string().into()).expect("we wrote it");
    let call = parse(json!({ "id": 1, "method": "tools/call", "params": { "name": name } }));
    let list = parse(json!({ "id": 1, "method": "tools/list" }));
    let reply = parse(json!({ "id": 1, "result": { "tools": [{ "name": name }] } }));
    let listed = hidden.filter(&list, reply).body().get::<Vec<Value>>("tools");

    let is_hidden = matches_by_table(&glob.to_lowercase(), &name.trim().to_lowercase());
    assert_eq!(hidden.forbids(&call), is_hidden);
    assert_eq!(listed.map(|tools| tools.is_empty()), Some(is_hidden));
}

/// The textbook algorithm, which shares nothing with the product's.
fn matches_by_table(glob: &str, name: &str) -> bool {
    // Whether the glob so far matches the name's first bytes, by their count.
    let mut matched: Vec<_> = (0..=name.len()).map(|count| count == 0).collect();
    for wanted in glob.bytes() {
        let before = std::mem::replace(&mut matched, Vec::with_capacity(name.len() + 1));
        matched.push(wanted == b'*' && before[0]);
        for (at, byte) in name.bytes().enumerate() {
            let is_in_star = matched[at] || before[at + 1];
            matched.push(if wanted == b'*' { is_in_star } else { before[at] && byte == wanted });
        }
    }
    matched[name.len()]
}

fn edit(message: &Message) {
    let (body, id) = (message.body(), own_id());
    let renamed = message.with_id(Some(&id));
    assert_eq!(renamed.key(), id.get());
    let tagged = message.with_meta(|meta| meta.set("tag", &1));
    assert_eq!(tagged.body().child("_meta").get("tag"), Some(1));
    for edited in [message, &renamed, &tagged] {
        assert_eq!((edited.method(), edited.is_error), (message.method(), message.is_error));
        assert_one_line(edited);
    }
    assert_eq!(end_of_subscription(message).key(), message.key());
    headers::standard(message, &body, revision_of(message).as_deref().unwrap_or(REVISION));
    for argument_header in
        headers::argument_headers(&body.get("inputSchema").unwrap_or_default()).unwrap_or_default()
    {
        argument_header.header(&body);
    }
}

fn assert_one_line(message: &Message) {
    assert_eq!(memchr::memchr2(b'\r', b'\n', &message.text), None);
    serde_json::from_slice::<IgnoredAny>(&message.text).expect("it is JSON");
}
