//! `run --token-var`: a login's token in a variable, and the current one in each call.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio_tungstenite::tungstenite::{self, ClientRequestBuilder, Message};

use super::server::{Reply, Server};
use super::websockets::program::try_open;
use crate::credential_store::scene::Scene;
use crate::support::{Authority, FakeLs, OAuth, assert_says, response};

/// An OAuth login to an API that repeats what it is sent, and refuses the tokens in `dead`.
pub struct Api {
    scene: Scene,
    pub port: FakeLs,
    dead: Arc<Mutex<Vec<String>>>,
    _authority: Authority,
}

impl Api {
    pub fn start(has_tls: bool) -> Self {
        let authority = Authority::generate();
        let port = if has_tls {
            FakeLs::over_tls(authority.certify("127.0.0.1"))
        } else {
            FakeLs::start()
        };
        let (origin, oauth) = (port.origin().to_owned(), OAuth::default());
        let mut scene = Scene { url: format!("{origin}/api"), ..Scene::new() };
        scene.home.unset("NO_PROXY").unset("no_proxy");
        let dead = Arc::<Mutex<Vec<String>>>::default();
        let refused = dead.clone();
        port.script(move |request| {
            let (path, body) = (request.uri().path(), String::from_utf8_lossy(request.body()));
            let sent = format!("{} {:?} {body}", request.uri(), request.headers());
            let is_dead = refused.lock().unwrap().iter().any(|token| sent.contains(token));
            let json = [("content-type", "application/json")];
            match oauth.answer(&origin, path, &body) {
                Some(reply) => response(200, &json, reply.to_string()),
                None if !path.starts_with("/api") => response(404, &[], ""),
                None if is_dead || path == "/api" => {
                    response(401, &[("www-authenticate", "Bearer")], "")
                }
                None => response(200, &json, json!(sent).to_string()),
            }
        });
        // Wine 8's `CertCreateCertificateChainEngine` refuses the settings of Windows 8 and later,
        // which `ca_file` needs for TLS.
        scene.configure(&format!("ca_file = {}", json!(authority.file())));
        scene.log_in();
        Self { scene, port, dead, _authority: authority }
    }

    pub fn wrap(&self, flags: &[&str]) -> (Server, String) {
        let variable = format!("API_TOKEN={}", self.scene.url);
        let server =
            Server::start(&self.scene.home, &[&["--token-var", &variable], flags].concat());
        let given = server.variables["API_TOKEN"].clone();
        (server, given)
    }

    fn authority(&self) -> &str {
        self.port.origin().split("//").nth(1).unwrap()
    }

    pub fn current(&self) -> String {
        self.scene.token().success().trim().into()
    }

    pub fn call(&self, server: &Server, line: &str, header: &str) -> Reply {
        let head = format!("{line} HTTP/1.1\r\nhost: {}\r\n{header}\r\n", self.authority());
        server.tunnel_raw(self.authority(), &head, "")
    }
}

#[test]
#[cfg_attr(all(windows, target_env = "gnu"), ignore = "Wine 8 takes no extra roots")]
fn each_call_carries_the_current_token_wherever_the_program_put_its_own() {
    let api = Api::start(true);
    let (server, given) = api.wrap(&[]);
    assert_eq!(given, api.current());
    let new = api.scene.refuse(&given).trim().to_owned();
    assert_ne!(new, given);
    for (line, header) in [
        ("GET /api/a".into(), format!("authorization: Bearer {given}")),
        ("POST /api/a".into(), format!("x-api-key: {given}")),
        (format!("GET /api/a?key={given}&b=1"), "accept: */*".into()),
        (format!("GET /api/bot{given}/a"), "accept: */*".into()),
    ] {
        let seen = api.call(&server, &line, &header).body;
        assert!(seen.contains(&new) && !seen.contains(&given), "{seen}");
    }
    let seen = api.call(&server, "GET /api/a", "authorization: Basic b3RoZXI=").body;
    assert!(seen.contains("b3RoZXI=") && !seen.contains(&new), "{seen}");

    let ended = server.run.finish_input();
    assert!(!ended.stderr.contains("gateway"), "{}", ended.stderr);
    let log = api.scene.home.run(&["calls", "--json"]).success();
    assert!(log.contains("POST /api/a") && !log.contains(&given) && !log.contains(&new), "{log}");
}

#[test]
#[cfg_attr(all(windows, target_env = "gnu"), ignore = "Wine 8 takes no extra roots")]
fn a_refused_token_is_renewed_and_the_call_is_sent_once_more() {
    let api = Api::start(true);
    let (server, given) = api.wrap(&[]);
    api.dead.lock().unwrap().push(given.clone());
    let reply = api.call(&server, "POST /api/a", &format!("authorization: Bearer {given}"));
    assert!(reply.status == 200 && reply.body.contains(&api.current()), "{reply:?}");

    api.scene.home.run(&["logout", &api.scene.url]).success();
    let reply = api.call(&server, "GET /api/a", &format!("authorization: Bearer {given}"));
    assert!(reply.status == 401 && reply.body.contains("bearerd login"), "{reply:?}");
}

#[test]
#[cfg_attr(all(windows, target_env = "gnu"), ignore = "Wine 8 takes no extra roots")]
fn a_call_is_not_repeated_after_a_dropped_connection() {
    let api = Api::start(true);
    let (server, given) = api.wrap(&[]);
    let before = api.port.arrivals();
    api.port.hang_up();
    let reply = api.call(&server, "POST /api/a", &format!("authorization: Bearer {given}"));
    assert_eq!((reply.status, api.port.arrivals()), (502, before + 1));
    assert_says(&reply.body, &["no whole reply came from the server", "may have run"]);
}

#[test]
fn a_plain_origin_goes_through_the_proxy_too() {
    let api = Api::start(false);
    let (server, given) = api.wrap(&[]);
    // Windows has one variable for both spellings.
    let plain = if cfg!(windows) { "HTTP_PROXY" } else { "http_proxy" };
    assert_eq!(server.variables[plain], server.variables["HTTPS_PROXY"]);
    assert!(!server.variables.contains_key("NO_PROXY"));
    let new = api.scene.refuse(&given);
    let headers = format!(
        "host: {}\r\nconnection: close\r\nauthorization: Bearer {given}\r\n",
        api.authority()
    );
    let line = format!("GET {}/a", api.scene.url);
    let reply = Reply::read(server.ask_proxy(&line, Some(server.proxy().0), &headers));
    assert_says(&reply.body, &[new.trim()]);
}

#[test]
fn a_websocket_to_the_origin_opens_with_the_current_token() {
    let api = Api::start(false);
    let (server, given) = api.wrap(&[]);
    let new = api.scene.refuse(&given);
    let sockets = api.port.take_websockets(|_| None);
    let url = format!("ws://{}/api/socket", api.authority()).parse().unwrap();
    let request = ClientRequestBuilder::new(url).with_header("authorization", given);
    let (_, tunnel) = server.connect_as(api.authority(), Some(server.proxy().0));
    let (mut program, _) = tungstenite::client(request, tunnel).unwrap();
    let (mut far_end, handshake) = sockets.accept();
    assert_says(&format!("{handshake:?}"), &[new.trim()]);
    program.send(Message::text("there")).unwrap();
    assert_eq!(far_end.read().unwrap(), Message::text("there"));
    far_end.send(Message::text("back")).unwrap();
    assert_eq!(program.read().unwrap(), Message::text("back"));
}

#[test]
#[cfg_attr(all(windows, target_env = "gnu"), ignore = "Wine 8 takes no extra roots")]
fn a_read_only_run_has_a_stand_in_and_sends_only_get_and_head() {
    let api = Api::start(true);
    let (server, given) = api.wrap(&["--read-only"]);
    assert!(given.starts_with("bearerd-read-only-"));
    let header = format!("authorization: Bearer {given}");
    let read = api.call(&server, "GET /api/a", &header);
    assert!(read.status == 200 && read.body.contains("Bearer ****"), "{read:?}");
    assert!(!read.body.contains(&api.current()) && !read.body.contains(&given), "{read:?}");
    let arrivals = api.port.arrivals();
    for line in ["POST /api/a", "DELETE /api/a", "GET /api/a?_method=DELETE"] {
        assert_says(&api.call(&server, line, &header).body, &["Blocked by bearerd"]);
    }
    let url = format!("wss://{}/api/socket", api.authority());
    assert!(try_open(&server, &url, &[]).is_err());
    assert_eq!(api.port.arrivals(), arrivals);
}

#[test]
fn mistakes_are_named_and_a_token_is_not_repeated() {
    let scene = Scene::new();
    let run = |flags: &[&str]| scene.home.run(&[&["run"], flags, &["--", "true"]].concat());
    let variable = format!("A={}", scene.url);
    assert_says(&run(&["--token-var", &variable]).failure(77), &["bearerd login"]);
    for text in ["A=ghp_secret", "ghp_secret", "=https://ghp_secret"] {
        let said = run(&["--token-var", text]).failure(78);
        assert!(said.contains("--token-var") && !said.contains("ghp_secret"), "{said}");
    }
    assert_says(
        &run(&["--token-var", &variable, "--token-var", &variable]).failure(78),
        &["twice"],
    );
    let flags = ["--token-var", &variable, "--read-only", "--no-proxy"];
    assert_says(&run(&flags).failure(78), &["drop `--no-proxy`"]);
}
