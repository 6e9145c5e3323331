//! What a login and a logout ask of a server, and what they make of its metadata.

use super::Server;
use super::server::Call;
use crate::support::Home;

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
fn the_ping_follows_no_redirect_to_another_origin() {
    let (server, other, home) = (Server::with(Some), Server::with(Some), Home::empty());
    let _login = home.spawn(&["login", &server.url(), "--no-browser"]);
    server.expect("ping").respond(307, &[("location", &other.url())], "");
    assert_eq!(server.expect("GET").path, "/.well-known/oauth-protected-resource/mcp");
    other.assert_no_more();
}
