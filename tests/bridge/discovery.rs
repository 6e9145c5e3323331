//! What a login and a logout ask of a server, and what they make of its metadata.

use serde_json::json;

use super::Server;
use super::server::Call;
use crate::support::{Home, OAuth, assert_says};

fn challenge(call: Call) {
    call.respond(401, &[("www-authenticate", "Bearer")], "");
}

#[test]
fn metadata_is_found_under_a_path_that_ends_in_a_slash() {
    let (server, home) = (Server::with(Some), Home::empty());
    let _login = home.spawn(&["login", &format!("{}/", server.url()), "--no-browser"]);
    challenge(server.expect("ping"));
    for path in ["/mcp", "/mcp/", ""] {
        let call = server.expect("GET");
        assert_eq!(call.path, format!("/.well-known/oauth-protected-resource{path}"));
        call.respond(404, &[], "");
    }
}

#[test]
fn the_challenge_is_found_behind_a_redirect_within_the_origin() {
    let (server, home) = (Server::with(Some), Home::empty());
    let _login = home.spawn(&["login", &server.url(), "--no-browser"]);
    server.expect("ping").respond(307, &[("location", "/mcp/")], "");
    let ping = server.expect("ping");
    assert_eq!(ping.path, "/mcp/");
    let named = format!("Bearer resource_metadata=\"http://{}/named\"", server.address);
    ping.respond(401, &[("www-authenticate", &named)], "");
    assert_eq!(server.expect("GET").path, "/named");
}

#[test]
fn the_challenge_is_found_at_a_url_that_takes_only_the_get_of_an_event_stream() {
    for status in [400, 404, 405] {
        let (server, home) = (Server::with(Some), Home::empty());
        let _login = home.spawn(&["login", &server.url(), "--no-browser"]);
        server.expect("ping").respond(status, &[], "");
        let get = server.expect("GET");
        assert_eq!(get.path, "/mcp");
        assert_says(get.header("accept").unwrap(), &["text/event-stream"]);
        let named = format!("Bearer resource_metadata=\"http://{}/named\"", server.address);
        get.respond(401, &[("www-authenticate", &named)], "");
        assert_eq!(server.expect("GET").path, "/named");
    }
}

#[test]
fn the_ping_follows_no_redirect_to_another_origin() {
    let (server, other, home) = (Server::with(Some), Server::with(Some), Home::empty());
    let login = home.spawn(&["login", &server.url(), "--no-browser"]);
    server.expect("ping").respond(307, &[("location", &other.url())], "");
    assert_says(&login.finish().failure(78), &["only redirects"]);
    other.assert_no_more();
}

#[test]
fn a_query_is_part_of_the_resource() {
    let server = Server::with(Some);
    let log_in = |home: &Home, claimed: &str| {
        let login = home.spawn(&["login", &format!("{}?team=a&v=1", server.url()), "--no-browser"]);
        challenge(server.expect("ping"));
        let call = server.expect("GET");
        assert_eq!(call.path, "/.well-known/oauth-protected-resource/mcp?team=a&v=1");
        call.respond(404, &[], "");
        let call = server.expect("GET");
        assert_eq!(call.path, "/.well-known/oauth-protected-resource/mcp");
        call.respond(200, &[], &json!({ "resource": server.url() + claimed }).to_string());
        login
    };
    let home = Home::empty();
    let lacks_next = |count| (0..count).for_each(|_| server.expect("GET").respond(404, &[], ""));
    let login = log_in(&home, "?team=other");
    lacks_next(2);
    let said = login.finish().failure(78);
    assert_says(&said, &["another resource", "/mcp?****"]);
    for claimed in ["", "?v=1&team=%61"] {
        let login = log_in(&home, claimed);
        let call = server.expect("GET");
        assert_eq!(call.path, "/.well-known/oauth-authorization-server");
        call.respond(503, &[], "");
        lacks_next(5);
        login.finish().failure(75);
    }
}

#[test]
fn revocation_uses_the_method_that_its_endpoint_lists() {
    let oauth = OAuth::default();
    let server = Server::with(move |call| {
        let origin = format!("http://{}", call.header("host")?);
        let body = oauth.answer(&origin, &call.path, &call.text).filter(|_| call.path != "/revoke");
        let Some(mut body) = body else { return Some(call) };
        body["revocation_endpoint_auth_methods_supported"] = json!(["client_secret_post"]);
        call.respond(200, &[], &body.to_string());
        None
    });
    let (mut home, url) = (Home::empty(), server.url());
    home.set("OURS", "a-long-fixed-secret");
    let settings = "machine = true\nclient_id = 'us'\nclient_secret_variable = 'OURS'";
    home.configure(format!("[server.'{url}']\n{settings}\n"));
    let token = home.spawn(&["token", &url]);
    challenge(server.expect("ping"));
    assert_eq!(token.finish().success(), "access-1");
    let _logout = home.spawn(&["logout", &url]);
    let call = server.expect("POST");
    assert_eq!((call.path.as_str(), call.header("authorization")), ("/revoke", None));
    assert!(call.text.ends_with("&client_id=us&client_secret=a-long-fixed-secret"));
}
