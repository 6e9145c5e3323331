//! An origin that repeats the real token of a read-only run, outside its reply's plain text.

use bearerd::sandbox::QUOTE_PATH;
use bytes::Bytes;
use hyper::ext::ReasonPhrase;
use hyper::header::{HeaderName, HeaderValue};
use hyper::{Request, Response};

use super::read_only::scene;
use super::server::Reply;
use super::token_variables::Api;
use crate::support::response;

/// Repeats `Authorization` in the reason phrase, in a header's name, and in the body in the coding
/// that `x-coding` names.
fn echo<B>(request: &Request<B>) -> Response<Bytes> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap());
    let sent = header("authorization").unwrap();
    let mut reply = match (header("x-coding"), header("range")) {
        (Some(coding), _) => response(403, &[(coding, "gzip")], "opaque"),
        (None, Some(_)) => response(206, &[], sent[sent.len() - 8..].to_owned()),
        (None, None) => response(403, &[], sent.to_owned()),
    };
    reply.extensions_mut().insert(ReasonPhrase::try_from(sent.to_owned()).unwrap());
    let name = HeaderName::try_from(sent.strip_prefix("Bearer ").unwrap()).unwrap();
    reply.headers_mut().insert(name, HeaderValue::from_static("seen"));
    reply
}

/// `call` sends a request with one more header.
#[track_caller]
fn assert_nothing_gives_away(token: &str, call: impl Fn(&str) -> Reply) {
    let end = &token[token.len() - 8..];
    for header in ["accept: */*", "range: bytes=-8"] {
        let reply = call(header);
        assert!(reply.status == 403 && reply.body.contains("****"), "{header}: {reply:?}");
        let whole = format!("{}{}", reply.head, reply.body).to_lowercase();
        assert!(!whole.contains(&end.to_lowercase()), "{header}: {reply:?}");
    }
    for header in ["x-coding: content-encoding", "x-coding: transfer-encoding"] {
        let reply = call(header);
        assert!(reply.status == 502 && reply.body.contains("compressed"), "{header}: {reply:?}");
    }
}

#[test]
fn not_in_the_reply_to_a_call() {
    let (ls, home, server, stand_in) = scene();
    let token = home.token();
    ls.script(echo);
    assert_nothing_gives_away(&token, |header| {
        let headers = format!("authorization: Bearer {stand_in}\r\ntr_cd: t1102\r\n{header}\r\n");
        server.post(QUOTE_PATH, &headers, "{}").reply()
    });
}

#[test]
#[cfg_attr(all(windows, target_env = "gnu"), ignore = "Wine 8 takes no extra roots")]
fn not_in_the_reply_of_a_logins_server() {
    let api = Api::start(true);
    let (server, given) = api.wrap(&["--read-only"]);
    api.port.script(echo);
    assert_nothing_gives_away(&api.current(), |header| {
        api.call(&server, "GET /api/a", &format!("authorization: Bearer {given}\r\n{header}"))
    });
}

#[test]
fn not_in_the_refusal_of_a_websocket() {
    const HOST: &str = "openapi.ls-sec.co.kr:9443";
    let (ls, home, server, stand_in) = scene();
    let _sockets = ls.take_websockets(|request| Some(echo(request)));
    assert_nothing_gives_away(&home.token(), |header| {
        let head = format!(
            "GET /websocket HTTP/1.1\r\nhost: {HOST}\r\nconnection: upgrade\r\nupgrade: websocket\r\n\
             sec-websocket-version: 13\r\nsec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\
             authorization: Bearer {stand_in}\r\n{header}\r\n"
        );
        server.tunnel_raw(HOST, &head, "")
    });
}
