//! `config.toml` and a file store.

use std::fs;

use super::nested;
use crate::credential_store::scene::Scene;
use crate::support::{Home, assert_says};

const URL: &str = "http://127.0.0.1:1/mcp";

#[test]
fn a_config_past_a_limit_is_refused() {
    let servers: String = (0..1001).map(|it| format!("[server.'{URL}{it}']\n")).collect();
    let (url, entry) = (format!("{URL}1000"), format!("[server.'{URL}1000']\n"));
    for (text, cause) in [
        ("#".repeat(2 << 20), "1 MiB"),
        (servers, "1000"),
        (format!("{entry}a = {}", nested()), "recurs"),
        (format!("{entry}{}a = 1", "a.".repeat(300_000)), "recurs"),
        (entry.clone() + &"= = =\n".repeat(150_000), "line 2"),
    ] {
        let home = Home::empty().capped();
        home.configure(&text);
        assert_says(&home.run(&["token", &url]).failure(78), &["config.toml", cause]);
    }
}

#[test]
fn a_stored_login_past_a_limit_is_refused_and_left_as_it_is() {
    let deep = format!(r#"{{"version":1,"tokens":{{"a":{}}}}}"#, nested());
    for (text, cause) in [(" ".repeat(2 << 20), "1 MiB"), (deep, "damaged")] {
        let scene = Scene::with_file();
        fs::write(&scene.file, &text).unwrap();
        assert_says(&scene.token().failure(78), &[cause]);
        assert!(scene.text() == text);
    }
}

#[test]
fn a_url_past_the_limit_is_refused() {
    let (home, url) = (Home::empty().capped(), format!("{URL}/{}", "a".repeat(100_000)));
    let variable = format!("TOKEN={url}");
    for command in
        [&["token", &url][..], &["mcp", &url], &["run", "--token-var", &variable, "--", "true"]]
    {
        assert_says(&home.run(command).failure(78), &["4096 bytes"]);
    }
}
