//! Login on demand. The test is the browser: it takes the address from the bridge's messages.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use url::Url;

use super::server::Call;
use super::{Host, Server, initialize, notification, reply, request, sse};
use crate::support::{Home, OAuth, assert_says, wait_for};

/// Browsers that open nothing.
const BROWSER: &str = if cfg!(windows) { "cmd /c exit 0" } else { "true" };
const FAILING_BROWSER: &str = if cfg!(windows) { "cmd /c exit 1" } else { "false" };

/// A server whose OAuth endpoints answer by themselves.
pub fn protected() -> Server {
    protected_with(|_, body| Some(body))
}

/// `change` gets each of those answers, and may leave it to the test.
fn protected_with(
    mut change: impl FnMut(&Call, Value) -> Option<Value> + Send + 'static,
) -> Server {
    let oauth = OAuth::default();
    Server::with(move |call| {
        let origin = format!("http://{}", call.header("host")?);
        let body = oauth.answer(&origin, &call.path, &call.text);
        let Some(body) = body.and_then(|body| change(&call, body)) else { return Some(call) };
        call.respond(200, &[], &body.to_string());
        None
    })
}

fn start(server: &Server, browser: &str) -> Host {
    let host = calling(server, browser);
    challenge(with_token(server, None));
    host
}

fn calling(server: &Server, browser: &str) -> Host {
    let mut home = Home::empty();
    home.set("BROWSER", browser);
    let mut host = Host::start_in(home, &server.url());
    host.send(&request(1, "tools/call", json!({})));
    host
}

#[track_caller]
pub fn with_token(server: &Server, token: Option<&str>) -> Call {
    let call = server.expect("tools/call");
    assert_eq!(call.header("authorization").map(|value| &value["Bearer ".len()..]), token);
    call
}

pub fn challenge(call: Call) {
    call.respond(401, &[("www-authenticate", "Bearer scope=\"read\"")], "");
}

fn lacks_write(call: Call) {
    let lacking = "Bearer error=\"insufficient_scope\", scope=\"write\"";
    call.respond(403, &[("www-authenticate", lacking)], "");
}

fn announced(host: &Host, earlier: usize) -> Url {
    wait_for("a login's address", || {
        let said = host.stderr();
        said.split("log in at ").nth(earlier + 1)?.split_once('\n')?.0.parse().ok()
    })
}

/// Agrees to the login that the bridge announces after `earlier` others. Returns the
/// scopes asked for.
fn consent(host: &Host, earlier: usize) -> String {
    let url = announced(host, earlier);
    come_back(&url).read_to_end(&mut Vec::new()).unwrap();
    url.query_pairs().find(|(name, _)| name == "scope").unwrap_or_default().1.into()
}

/// The browser's request for the redirect that ends the login at `url`.
fn come_back(url: &Url) -> TcpStream {
    let query: HashMap<_, _> = url.query_pairs().collect();
    let back: Url = query["redirect_uri"].parse().unwrap();
    let mut stream = TcpStream::connect(back.authority()).unwrap();
    let target = format!("{}?code=c&state={}", back.path(), query["state"]);
    let get =
        format!("GET {target} HTTP/1.1\r\nhost: {}\r\nconnection: close\r\n\r\n", back.authority());
    stream.write_all(get.as_bytes()).unwrap();
    stream
}

pub fn logged_in(server: &Server) -> Host {
    let host = start(server, BROWSER);
    assert_eq!(consent(&host, 0), "read");
    with_token(server, Some("access-1")).answer(json!({}));
    assert_eq!(host.receive(), reply(1, json!({})));
    host
}

#[test]
fn a_refused_token_is_refreshed_without_a_login() {
    let server = protected();
    let mut host = logged_in(&server);
    host.send(&request(2, "tools/call", json!({})));
    challenge(with_token(&server, Some("access-1")));
    with_token(&server, Some("access-2")).answer(json!({}));
    assert_eq!(host.receive(), reply(2, json!({})));
    assert_eq!(host.stderr().matches("log in at").count(), 1);
}

#[test]
fn a_login_is_made_at_the_event_stream_and_refreshed_while_it_is_open() {
    let (server, mut home) = (protected(), Home::empty());
    home.set("BROWSER", BROWSER);
    let mut host = Host::start_in(home, &server.url());
    sse::greet(&mut host);
    challenge(sse::fall_back(&server, 405));
    consent(&host, 0);
    let get = server.expect("GET");
    assert_eq!(get.header("authorization"), Some("Bearer access-1"));
    let stream = sse::open_session(&server, get, "one");
    assert_eq!(host.receive()["id"], 0);

    host.send(&request(1, "tools/call", json!({})));
    challenge(with_token(&server, Some("access-1")));
    with_token(&server, Some("access-2")).accept();
    stream.event(&reply(1, json!({})));
    assert_eq!(host.receive(), reply(1, json!({})));
    assert_eq!(host.stderr().matches("log in at").count(), 1);
}

#[test]
fn token_header_carries_the_bare_token() {
    let (server, mut home) = (protected(), Home::empty());
    home.set("BROWSER", BROWSER);
    home.configure(format!("[server.'{}']\ntoken_header = 'X-API-Key'\n", server.url()));
    let mut host = Host::start_in(home, &server.url());
    host.send(&request(1, "tools/call", json!({})));
    challenge(with_token(&server, None));
    consent(&host, 0);
    assert_eq!(with_token(&server, None).header("x-api-key"), Some("access-1"));
}

#[test]
fn a_missing_scope_is_added() {
    let server = protected();
    let mut host = logged_in(&server);
    host.send(&request(2, "tools/call", json!({})));
    let lacking =
        "Bearer error=\"insufficient_scope\", error_description=\"권한 없음\", scope=\"write\"";
    with_token(&server, Some("access-1")).respond(403, &[("www-authenticate", lacking)], "");
    assert_says(&consent(&host, 1), &["read", "write"]);
    with_token(&server, Some("access-2")).answer(json!({}));
    assert_eq!(host.receive(), reply(2, json!({})));
}

#[test]
fn a_server_that_refuses_a_new_login_gets_no_second_one() {
    let server = protected();
    let host = start(&server, BROWSER);
    consent(&host, 0);
    challenge(with_token(&server, Some("access-1")));
    assert_says(&host.error(1), &["refuses the login"]);
    host.finish();
    server.assert_no_more();
}

#[test]
fn the_bridge_outlives_the_daemon() {
    let server = protected();
    let mut host = logged_in(&server);
    host.home.kill_daemon();
    host.send(&request(2, "tools/call", json!({})));
    with_token(&server, Some("access-1")).answer(json!({}));
    assert_eq!(host.receive(), reply(2, json!({})));
    assert!(host.home.has_daemon());
}

#[test]
fn without_a_working_browser_the_error_names_the_command() {
    for browser in ["", FAILING_BROWSER, "/no/such/browser"] {
        let server = protected();
        let mut host = start(&server, browser);
        let command = format!("bearerd login {}", server.url());
        assert_says(&host.error(1), &[&command]);
        assert_says(&host.stderr(), &[&command]);
        host.send(&request(2, "tools/call", json!({})));
        challenge(with_token(&server, None));
        assert_says(&host.error(2), &[&command]);

        consent(&host, 0);
        host.send(&request(3, "tools/call", json!({})));
        let mut call = server.expect("tools/call");
        if call.header("authorization").is_none() {
            challenge(call);
            call = with_token(&server, Some("access-1"));
        }
        call.answer(json!({}));
        assert_eq!(host.receive(), reply(3, json!({})));
    }
}

#[cfg(windows)]
#[test]
fn a_browser_with_a_flag_keeps_the_backslashes_of_its_path() {
    let (server, mut home) = (protected(), Home::empty());
    let (tools, opened) = (home.root().join("tools"), home.root().join("opened"));
    std::fs::create_dir(&tools).unwrap();
    std::fs::write(tools.join("browser.cmd"), "@echo %1 >opened\r\n").unwrap();
    home.set("BROWSER", r".\tools\browser.cmd --new-tab");
    let mut host = Host::start_in(home, &server.url());
    host.send(&request(1, "tools/call", json!({})));
    challenge(with_token(&server, None));
    wait_for("the browser", || {
        std::fs::read_to_string(&opened).ok().filter(|words| words.contains("--new-tab"))
    });
}

#[test]
fn a_burst_of_calls_shares_its_fetches_and_one_refresh() {
    let server = protected();
    let mut host = logged_in(&server);
    let before = host.home.account().fetches;
    host.write(
        &(2..22)
            .map(|id| format!("{}\n", request(id, "tools/call", json!({}))))
            .collect::<String>(),
    );
    let calls: Vec<_> = (2..22).map(|_| with_token(&server, Some("access-1"))).collect();
    assert!(host.home.account().fetches - before < 10);
    calls.into_iter().for_each(challenge);
    (2..22).for_each(|_| with_token(&server, Some("access-2")).answer(json!({})));
    let mut ids: Vec<_> = (2..22).map(|_| host.receive()["id"].as_u64().unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(2..22));

    host.home.run(&["logout", &server.url()]);
    host.send(&request(22, "tools/call", json!({})));
    with_token(&server, None);
}

#[test]
fn a_refused_notification_does_not_start_a_stopped_daemon() {
    let server = protected();
    let mut host = logged_in(&server);
    host.home.stop();
    host.send(&notification("tools/call", json!({})));
    challenge(with_token(&server, Some("access-1")));
    host.close_input();
    wait_for("the bridge to exit", || host.child.try_wait().unwrap());
    assert!(!host.home.has_daemon());
}

#[cfg(target_os = "linux")]
#[test]
fn a_desktop_opener_that_fails_late_ends_the_wait() {
    use std::os::unix::fs::PermissionsExt;

    let (server, mut home) = (protected(), Home::empty());
    let (folder, opener) = (home.root().to_owned(), home.root().join("xdg-open"));
    std::fs::write(&opener, "#!/bin/sh\nPATH=/usr/bin:/bin sleep 2\nexit 4\n").unwrap();
    std::fs::set_permissions(&opener, PermissionsExt::from_mode(0o700)).unwrap();
    home.set("PATH", folder).set("DISPLAY", "none");
    let mut host = Host::start_in(home, &server.url());
    host.send(&request(1, "tools/call", json!({})));
    challenge(with_token(&server, None));
    assert_says(&host.error(1), &["cannot open a browser", "`bearerd login`"]);
}

#[test]
fn more_scope_keeps_what_the_server_granted_unasked() {
    let server = protected_with(|call, mut body| {
        if call.text.contains("grant_type=authorization_code") {
            body["scope"] = "basic".into();
        }
        Some(body)
    });
    let mut host = calling(&server, BROWSER);
    with_token(&server, None).respond(401, &[("www-authenticate", "Bearer")], "");
    assert_eq!(consent(&host, 0), "");
    with_token(&server, Some("access-1")).answer(json!({}));
    host.receive();
    host.send(&request(2, "tools/call", json!({})));
    challenge(with_token(&server, Some("access-1")));
    lacks_write(with_token(&server, Some("access-2")));
    assert_eq!(consent(&host, 1), "basic write");
}

#[test]
fn more_scope_finds_metadata_that_only_a_401_names() {
    let server = protected_with(|call, body| (!call.path.contains("resource")).then_some(body));
    let origin = format!("http://{}", server.address);
    let name_metadata = |call: Call| {
        let named = format!("Bearer resource_metadata=\"{origin}/named\", scope=\"read\"");
        call.respond(401, &[("www-authenticate", &named)], "");
        let call = server.expect("GET");
        assert_eq!(call.path, "/named");
        let metadata = json!({ "resource": origin, "authorization_servers": [origin] });
        call.respond(200, &[], &metadata.to_string());
    };
    let host = calling(&server, BROWSER);
    name_metadata(with_token(&server, None));
    consent(&host, 0);
    lacks_write(with_token(&server, Some("access-1")));
    (0..3).for_each(|_| server.expect("GET").respond(404, &[], ""));
    name_metadata(server.expect("ping"));
    assert_eq!(consent(&host, 1), "read write");
    let address = announced(&host, 1);
    assert!(address.query_pairs().any(|(name, value)| name == "resource" && value == origin));
}

#[test]
fn a_refused_stream_takes_a_token_that_came_while_it_was_asking() {
    let server = protected();
    let mut host = logged_in(&server);
    host.send(&initialize());
    host.send(&notification("notifications/initialized", json!({})));
    server.open_session("one", json!({}));
    let stream = server.expect("GET");
    host.send(&request(2, "tools/call", json!({})));
    challenge(with_token(&server, Some("access-1")));
    with_token(&server, Some("access-2")).answer(json!({}));
    lacks_write(stream);
    assert_eq!(server.expect("GET").header("authorization"), Some("Bearer access-2"));
}

#[test]
fn a_login_in_a_terminal_does_not_cancel_an_exchange() {
    let server = protected_with(|_, body| (body["access_token"] != "access-3").then_some(body));
    let mut host = logged_in(&server);
    host.send(&request(2, "tools/call", json!({})));
    challenge(with_token(&server, Some("access-1")));
    challenge(with_token(&server, Some("access-2")));
    let address = announced(&host, 1);
    let _browser = come_back(&address);
    let exchange = server.expect("POST");
    let mut login = host.home.spawn(&["login", &server.url(), "--no-browser"]);
    login.wait_for_message(address.as_str());
    exchange.respond(200, &[], &json!({ "access_token": "late" }).to_string());
    with_token(&server, Some("late")).answer(json!({}));
    login.finish().success();
}
