//! The proxy: a program that names the broker's own origin is served, and nothing else gets in.

use std::io::{Read, Write};

use bearerd::sandbox::{Keys, ORDER_PATH, QUOTE_PATH, TOKEN_PATH};
use rustls::HandshakeKind;
use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};

use super::scene;
use super::server::{FINE, ORDER, Reply, Server};
use super::tunnel::{LS, open_offering};
use crate::support::{Authority, FakeLs, Home, assert_says, wait_until};

#[test]
fn a_program_with_a_hard_coded_origin_shares_the_token_and_recovers_from_a_rival() {
    let (ls, home, server, token) = scene();
    assert_eq!(
        (server.tunnel_token(&server.stand_ins()), home.token()),
        (token.clone(), token.clone())
    );
    assert_eq!(server.tunnel_call(ORDER, &token), FINE);
    ls.issue_to_rival(&Keys::default());
    assert_eq!(server.tunnel_call(ORDER, &token), FINE);
    assert_eq!((ls.counts().attempts, ls.counts().orders), (2, 2));
}

#[test]
fn a_program_gets_its_first_choice_of_key_exchange_without_a_second_hello() {
    let (_ls, _home, server, _) = scene();
    let [proxy, roots] = ["HTTPS_PROXY", "SSL_CERT_FILE"].map(|name| &server.variables[name]);
    for groups in [
        &[X25519, SECP256R1, SECP384R1][..],
        &[SECP256R1, SECP384R1],
        &[SECP384R1, X25519],
        &[SECP384R1],
    ] {
        let tls = open_offering(proxy, LS, roots, groups).unwrap().conn;
        let group = tls.negotiated_key_exchange_group().unwrap().name();
        assert_eq!((group, tls.handshake_kind()), (groups[0].name(), Some(HandshakeKind::Full)));
    }
}

#[test]
fn a_handshake_that_the_proxy_refuses_is_not_blamed_on_the_certificate() {
    let (_ls, _home, mut server, _) = scene();
    let (_, mut tunnel) = server.connect_as(LS, Some(server.proxy().0));
    tunnel.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    server.run.wait_for_message("TLS handshake was refused");
    assert!(!server.run.stderr().contains("trust"));
}

#[test]
fn the_same_host_in_another_spelling_is_opened_too() {
    let (_ls, _home, server, token) = scene();
    for authority in ["OpenAPI.LS-SEC.co.kr:8080", "openapi.ls-sec.co.kr.:8080"] {
        let head = format!("POST {TOKEN_PATH} HTTP/1.1\r\nhost: openapi.ls-sec.co.kr\r\n");
        assert_eq!(
            server.tunnel_raw(authority, &head, &server.stand_ins()).json()["access_token"],
            token
        );
    }
}

#[test]
fn an_https_url_that_is_asked_for_outright_is_served() {
    let (_ls, _home, server, token) = scene();
    let (line, body) = (format!("POST https://{LS}{TOKEN_PATH}"), server.stand_ins());
    let headers = format!("host: {LS}\r\nconnection: close\r\ncontent-length: {}\r\n", body.len());
    let mut stream = server.ask_proxy(&line, Some(server.proxy().0), &headers);
    stream.write_all(body.as_bytes()).unwrap();
    assert_eq!(Reply::read(stream).json()["access_token"], token);
}

#[test]
fn without_the_runs_password_nothing_is_opened() {
    let (ls, home, server, _) = scene();
    let (other_run, fake) = (Server::start(&home, &[]), ls.origin().trim_start_matches("http://"));
    let cut = &server.proxy().0[..server.proxy().0.len() - 1];
    for credentials in [None, Some(""), Some("bearerd-run:"), Some(cut), Some(other_run.proxy().0)]
    {
        for authority in [LS, fake] {
            assert_eq!(server.connect_as(authority, credentials).0, 407, "{credentials:?}");
        }
    }
}

#[test]
fn a_name_that_only_resembles_a_brokers_is_refused() {
    let (_ls, _home, server, _) = scene();
    let lookalike = "openapi.ls-sec.co.kr.invalid:8080";
    for authority in
        [lookalike, "openapi.ls-sec.co.kr-x.invalid:443", "openapi.ls-sec.co.kr@x.invalid:8080"]
    {
        assert_eq!(server.connect_as(authority, Some(server.proxy().0)).0, 403, "{authority}");
    }
    let other_port = server.connect_as("openapi.ls-sec.co.kr:29080", Some(server.proxy().0));
    assert_eq!(other_port.0, 403, "the account has a base URL");
    wait_until("the warning", || server.run.stderr().contains("only resembles"));
}

#[test]
fn a_browser_or_another_host_inside_the_tunnel_is_refused() {
    let (ls, _home, server, token) = scene();
    let call = format!("authorization: Bearer {token}\r\ntr_cd: {ORDER}\r\n");
    for (target, headers) in [
        (ORDER_PATH.into(), format!("host: {LS}\r\norigin: https://page.invalid\r\n")),
        (ORDER_PATH.into(), format!("host: {LS}\r\nsec-fetch-site: none\r\n")),
        (ORDER_PATH.into(), "host: other.invalid:8080\r\n".into()),
        (ORDER_PATH.into(), "host: openapi.ls-sec.co.kr:9443\r\n".into()),
        (ORDER_PATH.into(), "host: api.kiwoom.com\r\n".into()),
        (ORDER_PATH.into(), format!("host: {LS}\r\nhost: other.invalid\r\n")),
        (format!("https://other.invalid{ORDER_PATH}"), format!("host: {LS}\r\n")),
    ] {
        let reply =
            server.tunnel_raw(LS, &format!("POST {target} HTTP/1.1\r\n{headers}{call}"), "{}");
        assert_eq!(reply.status, 403, "{target} {headers}");
    }
    assert_eq!(ls.arrivals(), 1);
}

#[test]
fn a_token_opens_no_other_brokers_origin() {
    let (ls, _home, server, token) = scene();
    let call = format!("authorization: Bearer {token}\r\ntr_cd: t1102\r\n");
    let reply = server.tunnel_post("openapi.dbsec.co.kr:8443", QUOTE_PATH, &call, "{}");
    assert_eq!((&*reply.code(), ls.arrivals()), ("IGW00121", 1));
}

#[test]
fn another_host_gets_a_tunnel_with_its_own_certificate_and_no_token() {
    let authority = Authority::generate();
    let (ls, other) = (FakeLs::start(), FakeLs::over_tls(authority.certify("localhost")));
    other.echo(200);
    let mut home = Home::with_keys(&ls);
    let server = Server::start(home.set("SSL_CERT_FILE", authority.file()), &[]);
    let host = format!("localhost:{}", other.origin().rsplit(':').next().unwrap());
    // The first has only that host's root, and the second the program's whole bundle.
    server.open_trusting(&host, authority.file().to_str().unwrap()).unwrap();
    let mut tls = server.open(&host);
    write!(tls, "POST /x HTTP/1.1\r\nhost: {host}\r\ncontent-length: 5\r\n\r\nhello").unwrap();
    let mut reply = [0; 4096];
    let length = tls.read(&mut reply).unwrap();
    assert_says(&String::from_utf8_lossy(&reply[..length]), &["200 OK", "hello"]);
    assert_eq!((ls.arrivals(), home.account().issuances), (0, 0));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux takes its roots from SSL_CERT_FILE")]
fn an_accounts_own_https_origin_is_opened_and_a_public_request_goes_as_it_is() {
    let authority = Authority::generate();
    let ls = FakeLs::over_tls(authority.certify("localhost"));
    let host = format!("localhost:{}", ls.origin().rsplit(':').next().unwrap());
    let mut home = Home::with_keys(&ls);
    home.set("SSL_CERT_FILE", authority.file()).set("LS_BASEURL", format!("https://{host}"));
    let server = Server::start(&home, &[]);
    let reply = server.tunnel_post(&host, TOKEN_PATH, "", &server.stand_ins());
    assert_eq!(reply.json()["access_token"], home.token());

    ls.script(|request| {
        let has_token = request.headers().contains_key("authorization");
        crate::support::response(200, &[], format!("a token: {has_token}"))
    });
    let reply = server.tunnel_raw(&host, &format!("GET /docs HTTP/1.1\r\nhost: {host}\r\n"), "");
    assert_eq!(reply.body, "a token: false");
    let head = format!("GET /docs?{} HTTP/1.1\r\nhost: {host}\r\n", server.stand_ins());
    assert_eq!(server.tunnel_raw(&host, &head, "").code(), "IGW00121");
}

#[cfg(unix)]
#[test]
fn tunnels_to_other_hosts_are_limited_and_leave_room_for_an_order() {
    let (ls, other) = (FakeLs::start(), FakeLs::start());
    let home = Home::with_keys(&ls);
    let server = Server::under_ulimit(&home, "-n 240");
    let open =
        || server.connect_as(other.origin().trim_start_matches("http://"), Some(server.proxy().0));
    let mut tunnels: Vec<_> = (0..20).map(|_| open()).collect();
    assert!(tunnels.iter().all(|(status, _)| *status == 200));
    assert_eq!(open().0, 502);
    assert_eq!(server.tunnel_call(ORDER, &server.token()), FINE);
    tunnels.pop();
    wait_until("room for another", || open().0 == 200);
}

#[cfg(unix)]
#[test]
fn an_order_that_lay_in_the_tunnel_of_a_stopped_run_is_not_sent() {
    use crate::support::{Signal, signal};

    let (ls, _home, server, token) = scene();
    let order = format!(
        "POST {ORDER_PATH} HTTP/1.1\r\nhost: {LS}\r\nauthorization: Bearer {token}\r\ntr_cd: {ORDER}\r\n\
         connection: close\r\ncontent-length: 2\r\n\r\n{{}}"
    );
    let mut tls = server.open(LS);
    signal(server.run.pid(), Signal::STOP);
    tls.write_all(order.as_bytes()).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(5500));
    signal(server.run.pid(), Signal::CONT);
    Reply::read(tls).assert_unsent("a stop");
    assert_eq!(ls.counts().orders, 0);
}
