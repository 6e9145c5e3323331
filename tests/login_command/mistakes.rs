//! A URL that is nearly right.

use super::{TOKEN, call_tool, paste};
use crate::credential_store::scene::Scene;
use crate::support::{Home, assert_says};

#[test]
fn a_login_to_a_similar_url_is_mentioned() {
    let scene = Scene::new();
    let (home, origin) = (&scene.home, &scene.server.origin);
    paste(home, &scene.url, TOKEN).success();
    let note = format!("there is a login to {},", scene.url);
    for path in ["/mcp/", "/sse", "/MCP", "/mcp#work", "/"] {
        for verb in ["token", "headers"] {
            assert_says(&home.run(&[verb, &format!("{origin}{path}")]).failure(77), &[&note]);
        }
    }
    assert!(!home.run(&["token", &format!("{origin}/other/mcp")]).failure(77).contains(&note));
    let mut login = home.spawn(&["login", &scene.url, "--as", "work"]);
    login.wait_for_message("log in at");
    assert_says(login.stderr().split("log in at").next().unwrap(), &[&note]);
    if cfg!(target_os = "linux") {
        // Elsewhere there is always a browser, for which the bridge would wait.
        assert_says(&call_tool(home, &format!("{}#work", scene.url)), &[&note]);
    }
}

#[test]
fn a_url_without_a_scheme_is_told_so() {
    let home = Home::empty();
    for url in ["mcp.test/mcp", "mcp.test", "localhost:3000/mcp", "127.0.0.1:3000/mcp"] {
        for verb in ["login", "token", "headers", "mcp"] {
            assert_says(&home.run(&[verb, url]).failure(78), &["no scheme", "https://"]);
        }
    }
    assert!(!home.has_daemon());
}
