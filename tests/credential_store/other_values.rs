//! Callers have different values for a login's variables, and the wrong ones come first.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::scene::Scene;
use crate::support::{FakeLs, OAuth, assert_says, response};

const HEADER: &str = "header_variables = { X-Key = 'TEAM_KEY' }";

/// Puts in the place of the scene's server one that answers 403 unless `X-Key` is the text that is
/// returned. With `has_own_issuer` false, the scene's server stays its authorization server.
fn behind_a_gate(scene: &mut Scene, has_own_issuer: bool) -> (FakeLs, Arc<Mutex<&'static str>>) {
    let (gate, key, oauth) = (FakeLs::start(), Arc::new(Mutex::new("right")), OAuth::default());
    let (origin, wanted) = (gate.origin().to_owned(), key.clone());
    let issuer = if has_own_issuer { origin.clone() } else { scene.server.origin.clone() };
    scene.url = format!("{origin}/mcp");
    gate.script(move |request| {
        let path = request.uri().path();
        if request.headers().get("x-key").is_none_or(|it| it != *wanted.lock().unwrap()) {
            return response(403, &[], "");
        }
        let reply = match path {
            "/.well-known/oauth-protected-resource/mcp" => {
                Some(json!({ "resource": origin, "authorization_servers": [issuer] }))
            }
            _ => oauth.answer(&origin, path, &String::from_utf8_lossy(request.body())),
        };
        match reply {
            Some(reply) => response(200, &[], reply.to_string()),
            None => response(401, &[("www-authenticate", "Bearer")], ""),
        }
    });
    scene.configure(HEADER);
    (gate, key)
}

#[test]
fn a_wrong_header_is_named_and_gives_way_to_the_right_one() {
    let mut scene = Scene::new();
    let _gate = behind_a_gate(&mut scene, true);
    let refusal = scene.home.set("TEAM_KEY", "typo").run(&["login", &scene.url]).failure(78);
    assert_says(&refusal, &["check the value of TEAM_KEY"]);
    scene.home.set("TEAM_KEY", "right");
    scene.log_in();
    // The next daemon has the typo as its own, and knows no metadata.
    scene.home.set("TEAM_KEY", "typo").run(&["restart"]).success();
    assert_eq!(scene.refuse("access-1"), "access-2");
}

#[test]
fn a_rotated_header_takes_over_with_the_first_caller_that_has_it() {
    let mut scene = Scene::new();
    let (_gate, key) = behind_a_gate(&mut scene, true);
    scene.home.set("TEAM_KEY", "right");
    scene.log_in();
    *key.lock().unwrap() = "rotated";
    scene.home.set("TEAM_KEY", "rotated");
    assert_eq!(scene.refuse("access-1"), "access-2");
}

#[test]
fn an_issuer_elsewhere_needs_no_header_for_a_refresh_or_a_revocation() {
    let mut scene = Scene::new();
    let _gate = behind_a_gate(&mut scene, false);
    scene.home.set("TEAM_KEY", "right");
    scene.log_in();
    scene.home.unset("TEAM_KEY").stop();
    assert_eq!(scene.refuse("access-1"), "access-2");
    scene.home.run(&["logout", &scene.url]).success();
    assert_says(&scene.server.received("/revoke").concat(), &["refresh-2"]);
}

#[test]
fn a_consent_uses_its_own_callers_secret() {
    let (mut scene, server, oauth) = (Scene::new(), FakeLs::start(), OAuth::default());
    let origin = server.origin().to_owned();
    scene.url = format!("{origin}/mcp");
    server.script(move |request| {
        let (path, proof) = (request.uri().path(), request.headers().get("authorization"));
        // That is `fixed:right`.
        if path == "/token" && proof.is_none_or(|it| it != "Basic Zml4ZWQ6cmlnaHQ=") {
            return response(401, &[], r#"{"error":"invalid_client"}"#);
        }
        match oauth.answer(&origin, path, "") {
            Some(reply) => response(200, &[], reply.to_string()),
            None => response(401, &[], ""),
        }
    });
    scene.configure("client_id = 'fixed'\nclient_secret_variable = 'APP_SECRET'");
    scene.home.set("APP_SECRET", "wrong").run(&["start"]).success();
    scene.home.set("APP_SECRET", "right");
    scene.log_in_by_command();
    assert_eq!(scene.refuse("access-1"), "access-2");
}
