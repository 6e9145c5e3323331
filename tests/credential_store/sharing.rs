//! Callers of one login share its store and its consent, and leave nothing behind without one.

#[cfg(unix)]
use std::fs;

use bearerd_proto::{ErrorCode, LoginRequest, LoginStep, Request, Token};

use super::scene::Scene;
use crate::support::assert_says;

#[cfg(unix)]
#[test]
fn ten_callers_share_one_read_of_a_locked_keychain() {
    let scene = Scene::new();
    let load = serde_json::json!([
        "sh",
        "-c",
        "cd; echo >>loads; until [ -e go ]; do sleep 0.02; done; exit 3"
    ]);
    scene.configure(&format!("store = {{ load = {load}, save = ['cat'] }}"));
    scene.home.run(&["start"]).success();
    let mut callers: Vec<_> = (0..10).map(|_| scene.home.wire()).collect();
    callers.iter_mut().for_each(|caller| caller.request_token(&scene.url, None));
    // The daemon has one thread, so it has read those requests by the time it answers a later one.
    scene.home.status();
    crate::support::wait_until("the load to begin", || scene.home.root().join("loads").exists());
    fs::write(scene.home.root().join("go"), "").unwrap();
    for caller in &mut callers {
        assert_eq!(caller.reply::<Token>().unwrap_err().code, ErrorCode::StoreUnreadable);
    }
    assert_eq!(fs::read_to_string(scene.home.root().join("loads")).unwrap(), "\n");
}

#[test]
fn a_login_that_wants_another_scope_does_not_join_one_without_it() {
    let scene = Scene::new();
    scene.home.run(&["start"]).success();
    let ask = |scope: &str| {
        let (account, scopes) = (scene.url.clone(), vec![scope.into()]);
        let request = LoginRequest { account, scopes, by_user: true, ..LoginRequest::default() };
        match scene.home.client().call(&Request::Login(request)).unwrap() {
            LoginStep::Browser { url, open } => (url::Url::parse(&url).unwrap(), open),
            step => panic!("{step:?}"),
        }
    };
    let field = |url: &url::Url, wanted| {
        url.query_pairs().find(|(name, _)| name == wanted).unwrap().1.into_owned()
    };
    let (first, _) = ask("read");
    let mut waiter = scene.home.wire();
    waiter.send(Request::AwaitLogin { account: scene.url.clone() }.encode());
    let (second, open) = ask("admin");
    assert_eq!((field(&second, "scope").as_str(), open), ("read admin", true));
    assert_eq!(ask("read"), (second.clone(), false));
    assert_eq!(scene.consent(&field(&first, "state")).unwrap_err().code, ErrorCode::BadRequest);
    scene.consent(&field(&second, "state")).unwrap();
    waiter.reply::<bearerd_proto::Done>().unwrap();
}

fn rows_of_logins(scene: &Scene) -> i64 {
    let cache = scene.home.database(scene.home.paths().token_cache());
    cache.query_row("SELECT count(*) FROM bearerd_tokens", [], |row| row.get(0)).unwrap()
}

#[test]
fn refusals_for_urls_with_no_login_leave_no_rows() {
    let scene = Scene::new();
    scene.log_in();
    let mut wire = scene.home.wire();
    for number in 0..1500 {
        wire.request_token(&format!("{}/{number}", scene.url), Some("dead"));
        assert_eq!(wire.reply::<Token>().unwrap_err().code, ErrorCode::LoginRequired);
    }
    scene.home.stop();
    assert_eq!(rows_of_logins(&scene), 1);

    // Version 0.1.0 left such rows behind.
    let left = "INSERT INTO bearerd_tokens VALUES ('mcp@0', '', 'mcp', 'https://a', NULL, '{}')";
    scene.home.database(scene.home.paths().token_cache()).execute(left, []).unwrap();
    assert_eq!(scene.token().success(), "access-1");
    assert_eq!(rows_of_logins(&scene), 1);
}

#[test]
fn a_changed_resource_takes_a_new_consent() {
    let scene = Scene::new();
    scene.log_in();
    scene.configure("resource = 'https://api.example.test/'");
    scene.log_in();
    assert_says(&scene.server.received("/token")[1], &["authorization_code", "api.example.test"]);
}
