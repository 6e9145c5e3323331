//! The daemon and the gateway both reach a broker through the proxy that the variables name.

use super::server::{FINE, Server};
use crate::support::{Authority, FakeLs, Front, Home, assert_says, isolated};

const ORIGIN: &str = "https://broker.test:8080";

#[test]
#[ignore = "needs namespaces; .ci/privileged runs it"]
fn tokens_and_calls_go_through_the_proxy() {
    isolated(|| {
        let (ls, authority) = (FakeLs::start(), Authority::generate());
        let address = ls.origin().trim_start_matches("http://").parse().unwrap();
        let proxy = Front::start(address, authority.certify("broker.test"), true);
        let mut home = Home::with_keys(&ls);
        home.set("LS_BASEURL", ORIGIN).set("SSL_CERT_FILE", authority.file());
        home.set("HTTPS_PROXY", format!("http://me:pw@localhost:{}", proxy.port));
        let server = Server::start(&home, &[]);
        assert_eq!(server.call("t1102", &server.token()), FINE);
        let tunnels: Vec<_> = proxy.tunnels.try_iter().collect();
        assert_eq!(tunnels.len(), 2, "one for the issuance, and one for the call");
        for head in tunnels {
            assert_says(&head, &["CONNECT broker.test:8080 ", "Basic bWU6cHc="]);
        }
    });
}

#[test]
#[ignore = "needs namespaces; .ci/privileged runs it"]
fn a_proxy_that_cannot_be_used_is_named_and_not_passed_over() {
    isolated(|| {
        let ls = FakeLs::start();
        for (name, value) in [
            ("HTTPS_PROXY", "\"http://me:hush@localhost:1\""),
            ("https_proxy", "http://me:hush@localhost:1\r"),
            ("ALL_PROXY", "socks5://me:hush@localhost:1"),
        ] {
            let mut home = Home::with_keys(&ls);
            home.set("LS_BASEURL", ORIGIN).set(name, value);
            for command in [&["token"][..], &["run", "--", "true"]] {
                let message = home.run(command).failure(78);
                assert_says(&message, &[name, "http://host:port"]);
                assert!(!message.contains("hush"), "{message}");
            }
        }
    });
}
