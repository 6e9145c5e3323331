//! What crosses the gateway, and what does not.

use std::sync::mpsc;

use bearerd::sandbox::QUOTE_PATH;
use bytes::Bytes;
use hyper::Request;

use super::scene;
use super::server::Server;
use crate::support::{Broker, FakeBroker, FakeLs, Home, assert_says, response};

/// Has `ls` give `body` with `headers`, and tell what it was asked.
fn record(ls: &FakeLs, headers: &[(&str, &str)], body: &str) -> mpsc::Receiver<Request<Bytes>> {
    let ((tell, told), reply) = (mpsc::channel(), response(200, headers, body.to_owned()));
    ls.script(move |request| {
        tell.send(request.clone()).unwrap();
        reply.clone()
    });
    told
}

#[test]
fn headers_are_spelled_as_the_broker_spells_them() {
    let (_ls, _home, server, token) = scene();
    let relayed = server.begin("t1102", &token).reply();
    assert_says(&relayed.head, &["\r\nContent-Type: ", "\r\ntr_cd: t1102"]);
    assert_says(&server.begin("t1102", "made-up").reply().head, &["\r\nContent-Type: "]);
}

#[test]
fn end_to_end_headers_cross_and_others_do_not() {
    let (ls, _home, server, token) = scene();
    let told = record(
        &ls,
        &[("tr_cont", "Y"), ("tr_cont_key", "next"), ("keep-alive", "timeout=5")],
        "{}",
    );
    let headers = format!(
        "authorization: bearer {token}\r\ntr_cd: t1102\r\ntr_cont_key: 0042\r\naccept-encoding: \
         gzip\r\nconnection: x-hop\r\nx-hop: 1\r\nproxy-authorization: x\r\nappkey: {}\r\n",
        server.variables["LS_APPKEY"]
    );
    let reply = server.post("/stock/a%2Fb?c=%20", &headers, "body").reply();
    assert_says(&reply.head, &["tr_cont: Y", "tr_cont_key: next"]);
    assert!(!reply.head.contains("keep-alive"));

    let request = told.recv().unwrap();
    assert_eq!(
        (&*request.uri().to_string(), &request.body()[..]),
        ("/stock/a%2Fb?c=%20", &b"body"[..])
    );
    let headers = request.headers();
    assert_eq!(
        [&headers["tr_cd"], &headers["tr_cont_key"], &headers["accept-encoding"]],
        ["t1102", "0042", "identity"]
    );
    assert!(ls.origin().ends_with(headers["host"].to_str().unwrap()));
    for name in ["connection", "x-hop", "proxy-authorization", "appkey"] {
        assert!(!headers.contains_key(name), "{name}");
    }
}

#[test]
fn large_bodies_cross_whole_in_both_directions() {
    let (ls, _home, server, token) = scene();
    let large: String = (0..700_000).map(|number| format!("{number},")).collect();
    let told = record(&ls, &[], &large);
    let reply =
        server.post(QUOTE_PATH, &format!("authorization: Bearer {token}\r\n"), &large).reply();
    assert!(reply.body == large && told.recv().unwrap().body() == large.as_bytes());
}

#[cfg(target_os = "linux")]
#[test]
fn calls_go_over_tls() {
    let authority = crate::support::Authority::generate();
    let ls = FakeLs::over_tls(authority.certify("127.0.0.1"));
    let mut home = Home::with_keys(&ls);
    let server = Server::start(home.set("SSL_CERT_FILE", authority.file()), &[]);
    let token = server.token();
    assert_eq!(server.call("t1102", &token), super::server::FINE);

    let stranger = crate::support::Authority::generate();
    let wary = Server::start(home.set("SSL_CERT_FILE", stranger.file()), &[]);
    assert_says(&wary.begin("t1102", &token).reply().body, &["certificate"]);
    assert_eq!(ls.counts().data_calls, 1);
}

/// A wrapped KIS server, and the headers of its data calls.
fn at_kis() -> (FakeLs, Home, Server, String) {
    let origin = FakeLs::start();
    let home = FakeBroker::on(&origin, Broker::KIS).home();
    let server = Server::start(&home, &[]);
    let (token, variables) = (home.token(), &server.variables);
    let headers = format!(
        "authorization: Bearer {token}\r\nappkey: {}\r\nappsecret: {}\r\n",
        variables["KIS_APP_KEY"], variables["KIS_APP_SECRET"]
    );
    (origin, home, server, headers)
}

#[test]
fn a_secret_that_kis_echoes_does_not_reach_the_server() {
    let (origin, _home, server, headers) = at_kis();
    let secret = FakeBroker::secret();
    let filler = "x".repeat(300_000);
    let echo = format!("{secret} {} {filler} {}", secret.replace('/', r"\/"), &secret[..40]);
    let told = record(&origin, &[("x-echo", &secret), ("tr_id", "kept")], &echo);
    for path in ["/uapi/quote", "/oauth2/Approval"] {
        let reply = server.post(path, &headers, "{}").reply();
        assert_eq!(reply.body.replace(['*', ' '], ""), filler);
        assert_eq!(reply.body.len(), echo.len());
        assert!(reply.head.contains("tr_id: kept") && !reply.head.contains("x-echo"));
    }
    assert_eq!(told.recv().unwrap().headers()["appsecret"], secret);
    assert_says(&String::from_utf8_lossy(told.recv().unwrap().body()), &[&secret]);
}

#[test]
fn a_reply_that_cannot_be_checked_for_the_secret_is_withheld() {
    let (origin, _home, server, headers) = at_kis();
    origin.reply_with(200, &[("content-encoding", "gzip")], "opaque");
    let reply = server.post("/uapi/quote", &headers, "{}").reply();
    assert!(reply.status == 502 && !reply.body.contains("opaque"), "{reply:?}");
}

#[test]
fn the_hash_call_of_kis_takes_the_stand_ins_in_place_of_a_token() {
    let (origin, _home, server, headers) = at_kis();
    let (_, stand_ins) = headers.split_once("\r\n").unwrap();
    origin.reply_with(200, &[], "hashed");
    assert_eq!(server.post("/uapi/hashkey", stand_ins, "{}").reply().body, "hashed");
    assert_says(&server.post("/uapi/hashkey", "", "{}").reply().body, &["EGW00121"]);
    assert_says(&server.post("/uapi/quote", stand_ins, "{}").reply().body, &["EGW00121"]);
}
