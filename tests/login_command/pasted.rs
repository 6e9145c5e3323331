//! `login --with-token`.

use std::fs;

use serde_json::json;

use super::{FixedTokenServer, TOKEN, call_tool, consent, paste};
use crate::credential_store::scene::{Scene, file_store};
use crate::support::{Home, ProtectedServer, assert_says};

fn pasted() -> (Home, FixedTokenServer) {
    let (home, server) = (Home::empty().capped(), FixedTokenServer::start());
    assert_says(&paste(&home, &server.url, TOKEN).failure(0), &["stored the token"]);
    (home, server)
}

#[test]
fn it_serves_every_caller_after_a_restart_and_never_ends() {
    let (home, server) = pasted();
    home.stop();
    assert_says(&home.run(&["doctor"]).stdout, &["has a pasted token"]);
    assert_eq!(home.run(&["token", &server.url]).success(), TOKEN);
    for _ in 0..2 {
        let headers = home.run(&["headers", &server.url]).json();
        assert_eq!(headers, json!({ "Authorization": format!("Bearer {TOKEN}") }));
    }
    assert_says(&call_tool(&home, &server.url), &["it ran"]);
    assert_eq!(home.wire().token(&server.url).unwrap().access_token, TOKEN);
    let (status, doctor) = (home.run(&["status"]).success(), home.run(&["doctor"]).success());
    assert_says(&status, &["ready", "no end", "pasted"]);
    assert_says(&doctor, &["has a pasted token"]);
    let log = fs::read_to_string(home.paths().log()).unwrap();
    assert!(![status, doctor, log].concat().contains(TOKEN));
    assert_says(&home.run(&["logout", &server.url]).failure(0), &["only where it was made"]);
    home.run(&["token", &server.url]).failure(77);
}

#[test]
fn it_is_kept_in_any_store() {
    let scene = Scene::new();
    let mut stores = vec![(file_store(&scene.file), true), ("store = 'memory'".into(), false)];
    if cfg!(unix) {
        let command = |action| json!(["sh", "-c", format!("cd; touch item; {action} item")]);
        let (load, save) = (command("cat"), command("cat >"));
        stores.push((format!("store = {{ load = {load}, save = {save} }}"), true));
    }
    for (store, lasts) in stores {
        scene.configure(&store);
        paste(&scene.home, &scene.url, TOKEN).success();
        assert_eq!(scene.token().success(), TOKEN);
        scene.home.stop();
        assert_eq!(scene.token().stdout.contains(TOKEN), lasts, "{store}");
    }
    let document = scene.document();
    assert_eq!((&document["version"], &document["serverUrl"]), (&json!(1), &json!(scene.url)));
    assert_eq!(document["tokens"]["access_token"], TOKEN);
    let database = fs::read(scene.home.paths().credentials()).unwrap();
    assert!(!String::from_utf8_lossy(&database).contains(TOKEN));
}

#[test]
fn it_is_read_as_people_paste_it() {
    let (home, server) = pasted();
    let forms = [
        "T\n",
        "  T \r\n\r\n",
        "\u{feff}T",
        "\"T\"\n",
        "“T”",
        "Bearer T",
        "bearer\t'T'",
        "Authorization: Bearer T\r\n",
        "'authorization:Bearer T'",
    ];
    let mut inputs: Vec<_> = forms.map(|form| form.replace('T', TOKEN).into_bytes()).into();
    let wide = format!("\u{feff}{TOKEN}\r\n");
    inputs.push(wide.encode_utf16().flat_map(u16::to_le_bytes).collect());
    for input in inputs {
        paste(&home, &server.url, "another").success();
        assert_says(&paste(&home, &server.url, &input).failure(0), &["in place of"]);
        assert_eq!(home.run(&["token", &server.url]).success(), TOKEN, "{input:?}");
    }
}

#[test]
fn unfit_input_is_named_but_not_repeated_and_replaces_nothing() {
    let (home, server) = pasted();
    for (input, cause) in [
        ("\n", "is empty"),
        ("Bearer \n", "is empty"),
        ("secret\nsecret", "several lines"),
        ("Basic secret", "a space"),
        ("secret…", "not visible ASCII"),
        ("${secret}", "unexpanded"),
        ("{\"token\":\"secret\"}", "a quote"),
        (&"secret".repeat(3000), "16 KiB"),
        (&"secret".repeat(300_000), "16 KiB"),
    ] {
        let said = paste(&home, &server.url, input).failure(78);
        assert!(said.contains(cause) && !said.contains("secret"), "{said}");
    }
    let said = home.run(&["login", &server.url, "--with-token", "secret"]).failure(78);
    assert!(said.contains("stdin") && !said.contains("secret"), "{said}");
    assert_eq!(home.run(&["token", &server.url]).success(), TOKEN);
}

#[test]
fn a_refusal_asks_for_a_new_one_and_begins_no_consent() {
    let (home, server) = pasted();
    server.want("authorization", "Bearer new");
    let command = format!("bearerd login {} --with-token", server.url);
    assert_says(&call_tool(&home, &server.url), &["refused the pasted token", &command]);
    for _ in 0..2 {
        for verb in ["token", "headers", "login"] {
            assert_says(&home.run(&[verb, &server.url]).failure(77), &[&command]);
        }
        assert_says(&home.run(&["status"]).success(), &["logged out", &command]);
        home.stop();
        assert_says(&home.run(&["doctor"]).stdout, &["--with-token"]);
    }
    paste(&home, &server.url, "new").success();
    assert_says(&call_tool(&home, &server.url), &["it ran"]);
}

#[test]
fn a_spurious_refusal_is_undone_by_a_paste_a_login_or_a_restart() {
    let (home, server) = pasted();
    let cures: [&dyn Fn(); 3] = [
        &|| drop(paste(&home, &server.url, TOKEN).success()),
        &|| drop(home.run(&["login"]).success()),
        &|| home.stop(),
    ];
    for cure in cures {
        home.run_with_input(&["token", &server.url, "--refused"], TOKEN).failure(77);
        home.run(&["token", &server.url]).failure(77);
        cure();
        assert_eq!(home.run(&["token", &server.url]).success(), TOKEN);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_refused_token_is_tried_again_each_minute() {
    let (mut home, server) = (Home::empty(), FixedTokenServer::start());
    let clock = crate::support::WallClock::install(&mut home);
    let _daemon = home.serve();
    paste(&home, &server.url, TOKEN).success();
    for _ in 0..5 {
        home.run_with_input(&["token", &server.url, "--refused"], TOKEN).failure(77);
        let arrivals = server.listener.arrivals();
        home.run(&["token", &server.url]).failure(77);
        assert_eq!(server.listener.arrivals(), arrivals);
        clock.advance(61_000);
        assert_eq!(home.run(&["token", &server.url]).success(), TOKEN);
    }
}

#[test]
fn neither_kind_of_login_replaces_the_other() {
    let scene = Scene::new();
    scene.log_in();
    let said = paste(&scene.home, &scene.url, TOKEN).failure(78);
    assert_says(&said, &[&format!("bearerd logout {}", scene.url)]);
    assert_eq!(scene.token().success(), "access-1");
    scene.home.run(&["logout", &scene.url]).success();
    paste(&scene.home, &scene.url, TOKEN).success();
    assert_says(&scene.home.run(&["login", &scene.url]).failure(0), &["pasted token", "logout"]);
    scene.home.run(&["login", &scene.url, "--scope", "write"]).failure(77);
    assert_eq!(scene.token().success(), TOKEN);
    scene.home.run(&["logout", &scene.url]).success();
    assert!(!scene.server.received("/revoke").concat().contains(TOKEN));
}

#[test]
fn a_paste_ends_the_wait_for_a_consent() {
    let scene = Scene::new();
    let mut login = scene.home.spawn(&["login", &scene.url]);
    login.wait_for_message("If the browser shows a refusal");
    assert_says(&login.stderr(), &["--with-token"]);
    paste(&scene.home, &scene.url, TOKEN).success();
    login.finish().success();
    assert_eq!(scene.token().success(), TOKEN);
}

#[test]
fn headers_and_its_check_use_the_token_header() {
    let (home, server) = pasted();
    home.configure(format!("[server.'{}']\ntoken_header = 'X-API-Key'", server.url));
    server.want("x-api-key", TOKEN);
    for _ in 0..3 {
        assert_eq!(home.run(&["headers", &server.url]).json(), json!({ "X-API-Key": TOKEN }));
    }
    assert_eq!(home.wire().token(&server.url).unwrap().header(), ("X-API-Key", TOKEN.into()));
    assert_says(&call_tool(&home, &server.url), &["it ran"]);
}

#[test]
fn a_login_is_not_judged_by_another_that_looks_alike_when_masked() {
    let server = FixedTokenServer::start();
    let urls = ["a", "b"].map(|key| format!("{}?key={key}", server.url));
    for ended in &urls {
        let home = Home::empty();
        for url in &urls {
            paste(&home, url, if url == ended { "revoked" } else { TOKEN }).success();
        }
        home.run_with_input(&["token", ended, "--refused"], "revoked").failure(77);
        let entry = home.run(&["setup", "claude-code", ended]).success();
        assert!(!entry.contains("headersHelper"), "{entry}");
    }
}

#[test]
fn an_oauth_login_is_not_called_pasted_for_another_that_looks_alike() {
    let (home, server) = (Home::empty(), ProtectedServer::start());
    let [with_oauth, fixed] = ["a", "b"].map(|key| format!("{}?key={key}", server.url()));
    let login = home.spawn(&["login", &with_oauth]);
    consent(&home, &login, &with_oauth, 0);
    login.finish().success();
    paste(&home, &fixed, TOKEN).success();
    assert_says(&home.run(&["login", &with_oauth]).failure(0), &["no new consent"]);
}
