//! Any request to the gateway or its proxy, and any reply that the censor sees.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{self, HeaderValue};
use serde_json::json;
use url::form_urlencoded;

use super::censor::{Censor, Censoring};
use super::headers;
use super::keys::BroughtKeys;
use super::proxy::head::{has_password, origin_of};
pub use super::websocket::fuzz::{frames, handshake, subscription};
use crate::fuzz::{http_request, split_at};
use crate::secret::{SealingKey, Secret};

/// Only the password gets in, and the origin is the one that was asked for.
pub fn proxy(input: &[u8]) {
    let Some((head, _)) = http_request(input) else { return };
    if has_password(&head, "bearerd:0123") {
        let given = head.headers[header::PROXY_AUTHORIZATION].as_bytes();
        let last_word = given.rsplit(u8::is_ascii_whitespace).next();
        assert_eq!(last_word, Some(STANDARD.encode("bearerd:0123").as_bytes()));
    }
    let Ok(origin) = origin_of(&head) else { return };
    let asked = head.uri.authority().expect("it names a host").as_str();
    assert!(["http", "https"].contains(&origin.scheme()) && origin.username().is_empty());
    assert_eq!((origin.path(), origin.query(), origin.fragment()), ("/", None, None));
    let (host, port) =
        asked.rsplit_once(':').filter(|it| !it.1.contains(']')).unwrap_or((asked, ""));
    if !port.is_empty() {
        assert_eq!(port.parse().ok(), origin.port_or_known_default(), "{asked}");
    }
    // An address has many spellings, and so has a name that is not ASCII.
    if let Some(name) = origin.domain().filter(|_| host.is_ascii() && !host.contains('%')) {
        assert_eq!(name, host.trim_end_matches('.').to_lowercase());
    }
}

/// What is admitted is for our host alone, and has no header that was meant for the gateway.
pub fn request(input: &[u8]) {
    let Some((mut head, body)) = http_request(input) else { return };
    // A key that is longer than the request is not in it.
    assert!(!BroughtKeys::anywhere_in(&head, body).include((&"k".repeat(input.len()), "s")));
    keys_are_found(body);
    if headers::check_addressee(&head, &["127.0.0.1:1".into()]).is_err() {
        return;
    }
    assert!(head.headers.get_all(header::HOST).iter().eq(["127.0.0.1:1"].iter()));
    let target = (head.uri.path().to_owned(), head.uri.query().map(String::from));
    headers::reduce_to_path(&mut head, "");
    assert_eq!((head.uri.path().into(), head.uri.query().map(String::from)), target);
    assert_eq!(head.uri.authority(), None);
    let is_chunked = head.headers.contains_key(header::TRANSFER_ENCODING);
    headers::drop_hop_by_hop(&mut head.headers);
    let has = |name: &str| head.headers.contains_key(name);
    assert!(!["proxy-authorization", "transfer-encoding", "upgrade"].into_iter().any(has));
    assert!(!(is_chunked && has("content-length")));
}

/// The lines of `text` are a key and a secret. They are found wherever a library puts them.
fn keys_are_found(text: &[u8]) {
    let (key, secret) = split_at(text, b"\n");
    let (Ok(key), Ok(secret)) = (str::from_utf8(key), str::from_utf8(secret)) else { return };
    if key.is_empty() || secret.is_empty() {
        return;
    }
    let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let form = format!("appkey={}&appsecret={}", encoded(key), encoded(secret));
    let basic = STANDARD.encode(format!("{}:{}", encoded(key), encoded(secret)));
    let wanted = SealingKey::derive(&Secret::new(key), &Secret::new(secret));
    for request in [
        format!("POST /\n\n{form}"),
        format!("POST /?{form}"),
        format!("POST /\n\n{}", json!({ "AppKey": key, "secretkey": secret })),
        format!("POST /\nauthorization: Basic {basic}"),
    ] {
        let (head, body) = http_request(request.as_bytes()).expect("we wrote it");
        let keys = BroughtKeys::anywhere_in(&head, body);
        assert!(keys.include((key, secret)) && keys.one_way_key() == Some(wanted.clone()));
    }
}

/// The first line is a secret, and the second the lengths of the chunks. In the body that follows,
/// a zero stands for the secret. No run of it survives, and nothing else changes.
pub fn censor(input: &[u8]) {
    let (secret, rest) = split_at(input, b"\n");
    let (lengths, body) = split_at(rest, b"\n");
    let Some(secret) = str::from_utf8(secret).ok().filter(|it| it.len() <= 80) else { return };
    let Some(censor) = Censor::of([secret]).map(Rc::new) else { return };
    let body = body.split(|&byte| byte == 0).take(8).collect::<Vec<_>>().join(secret.as_bytes());

    let whole = Censoring::new(censor.clone()).pass(&body, true);
    assert_eq!(whole.len(), body.len());
    assert!(whole.iter().zip(&body).all(|(passed, own)| passed == own || *passed == b'*'));
    assert!(censor.finds_secret_in(&body) || whole == body);
    let run = secret.len().min(16);
    for (at, own) in body.windows(run).enumerate() {
        let is_secret = secret.as_bytes().windows(run).any(|it| it == own);
        assert!(!is_secret || whole[at..at + run].iter().all(|&byte| byte == b'*'));
    }

    let (mut censoring, mut passed, mut rest) = (Censoring::new(censor.clone()), vec![], &*body);
    for &length in lengths {
        let (chunk, after) = rest.split_at(usize::from(length % 32).min(rest.len()));
        passed.extend(censoring.pass(chunk, false));
        rest = after;
    }
    passed.extend(censoring.pass(rest, true));
    assert_eq!(passed, whole);

    let value = HeaderValue::from_bytes(&body).into_iter();
    let mut fields = value.map(|value| (header::LOCATION, value)).collect();
    censor.drop_headers(&mut fields);
    assert!(whole == body || fields.is_empty());
}
