//! Servers with a name and a certificate: the way to them, and where they may not send us.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{Host, Server, reply, request};
use crate::support::{Authority, Front, Home, assert_says, isolated};

fn trusting(authority: &Authority, url: &str, settings: &str) -> Home {
    let home = Home::empty();
    home.configure(format!("[server.'{url}']\nca_file = {}\n{settings}", json!(authority.file())));
    home
}

fn call(home: Home, url: &str) -> Host {
    let mut host = Host::start_in(home, url);
    host.send(&request(1, "tools/call", json!({})));
    host
}

#[test]
#[ignore = "needs namespaces; .ci/privileged runs it"]
fn a_server_is_reached_wherever_its_name_leads_if_its_certificate_is_trusted() {
    isolated(|| {
        let (server, authority) = (Server::start(), Authority::generate());
        let port = Front::start(server.address, authority.certify("mcp.test"), false).port;
        let [url, other] =
            ["mcp", "loopback"].map(|name| format!("https://{name}.test:{port}/mcp"));
        assert_says(
            &call(trusting(&Authority::generate(), &url, ""), &url).error(1),
            &["certificate"],
        );
        assert_says(&call(trusting(&authority, &other, ""), &other).error(1), &["certificate"]);
        server.assert_no_more();

        let host = call(trusting(&authority, &url, ""), &url);
        server.expect("tools/call").answer(json!({}));
        assert_eq!(host.receive(), reply(1, json!({})));
    });
}

#[test]
#[ignore = "needs namespaces; .ci/privileged runs it"]
fn a_proxy_sees_only_the_tunnel() {
    isolated(|| {
        let (server, authority) = (Server::start(), Authority::generate());
        let proxy = Front::start(server.address, authority.certify("behind.test"), true);
        let url = "https://behind.test/mcp";
        let settings =
            format!("proxy = 'http://localhost:{}'\nheaders = {{ X-Team = 'blue' }}", proxy.port);
        let host = call(trusting(&authority, url, &settings), url);
        let call = server.expect("tools/call");
        assert_eq!(call.header("x-team"), Some("blue"));
        call.answer(json!({}));
        assert_eq!(host.receive(), reply(1, json!({})));
        let head = proxy.tunnels.recv().unwrap();
        assert!(head.starts_with("CONNECT behind.test:443 ") && !head.contains("blue"), "{head}");
    });
}

/// A server that names the URL in `lure` in the one place that `lure` says.
fn luring(lure: Arc<Mutex<(&'static str, String)>>) -> Server {
    Server::with(move |call| {
        let (origin, (place, url)) =
            (format!("https://{}", call.header("host")?), lure.lock().unwrap().clone());
        let at = |here, path| if place == here { url.clone() } else { format!("{origin}{path}") };
        match call.path.as_str() {
            "/mcp" => {
                let challenge =
                    format!("Bearer resource_metadata=\"{}\"", at("challenge", "/moved"));
                call.respond(401, &[("www-authenticate", &challenge)], "");
            }
            "/moved" => call.respond(302, &[("location", &at("redirect", "/resource"))], ""),
            "/resource" => {
                let body =
                    json!({ "resource": origin, "authorization_servers": [at("issuer", "")] });
                call.respond(200, &[], &body.to_string());
            }
            _ => {
                let body = json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": at("registration", "/register"),
                    "code_challenge_methods_supported": ["S256"],
                });
                call.respond(200, &[], &body.to_string());
            }
        }
        None
    })
}

#[test]
#[ignore = "needs namespaces; .ci/privileged runs it"]
fn a_remote_server_cannot_send_us_to_this_machine_or_its_link() {
    isolated(|| {
        let trap = TcpListener::bind("0.0.0.0:0").unwrap();
        trap.set_nonblocking(true).unwrap();
        let trap_port = trap.local_addr().unwrap().port();
        let (lure, authority) = (Arc::<Mutex<_>>::default(), Authority::generate());
        let server = luring(lure.clone());
        let url = format!(
            "https://mcp.test:{}/mcp",
            Front::start(server.address, authority.certify("mcp.test"), false).port
        );
        let home = trusting(&authority, &url, "");
        for host in [
            "127.0.0.1",
            "0.0.0.0",
            "169.254.7.7",
            "[::ffff:169.254.7.7]",
            "localhost",
            "loopback.test",
            "link.test",
        ] {
            // The trap is there, so that its silence means something.
            std::net::TcpStream::connect(format!("{host}:{trap_port}")).unwrap();
            crate::support::wait_for("the trap", || trap.accept().ok());
            for place in ["challenge", "redirect", "issuer", "registration"] {
                *lure.lock().unwrap() = (place, format!("https://{host}:{trap_port}"));
                let code = if host.ends_with(".test") { 75 } else { 78 };
                assert_says(
                    &home.run(&["login", &url, "--no-browser"]).failure(code),
                    &["a local address"],
                );
                assert_eq!(
                    trap.accept().unwrap_err().kind(),
                    ErrorKind::WouldBlock,
                    "{place} {host}"
                );
            }
        }
    });
}
