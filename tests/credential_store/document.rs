//! The version 1 document, and whose tokens it gives out.

use std::fs;

use serde_json::json;

use super::scene::Scene;
use crate::support::assert_says;

#[test]
fn both_records_are_kept_verbatim_with_their_issuer_and_client() {
    let scene = Scene::with_file();
    scene.log_in();
    let document = scene.document();
    let fields: Vec<_> = document.as_object().unwrap().keys().collect();
    assert_eq!(fields, ["client", "serverUrl", "tokens", "version"]);
    assert_eq!((&document["version"], &document["serverUrl"]), (&json!(1), &json!(scene.url)));
    assert_eq!(document["client"]["vendor"], json!({ "tier": [1, "둘"] }));
    assert_eq!(document["client"]["issuer"], scene.server.origin);
    let mut tokens = document["tokens"].clone();
    tokens.as_object_mut().unwrap().remove("bearerd");
    let expected = json!({
        "access_token": "access-1", "refresh_token": "refresh-1", "token_type": "Bearer",
        "expires_in": 3600, "vendor": { "team": 7 },
        "issuer": scene.server.origin, "client_id": "client-1",
    });
    assert_eq!(tokens, expected);
}

#[test]
fn another_programs_document_is_refreshed_and_keeps_its_unknown_fields() {
    let scene = Scene::with_file();
    let issuer = &scene.server.origin;
    let client = json!({ "client_id": "theirs", "issuer": issuer, "logo": null });
    let tokens = json!({
        "access_token": "old", "refresh_token": "their-refresh", "token_type": "Bearer",
        "expires_in": 60, "issuer": issuer, "client_id": "theirs",
    });
    let document = json!({
        "version": 1,
        "serverUrl": scene.url,
        "client": client,
        "tokens": tokens,
        "x": [1],
    });
    fs::write(&scene.file, document.to_string()).unwrap();
    assert_eq!(scene.token().success(), "access-1");
    assert_says(&scene.server.received("/token")[0], &["their-refresh", "client_id=theirs"]);
    assert_eq!((&scene.document()["client"], &scene.document()["x"]), (&client, &json!([1])));
}

#[test]
fn a_damaged_newer_or_foreign_document_is_an_error_until_logout() {
    let scene = Scene::with_file();
    let cases = [
        (r#"{"version":1,"tokens":{"refresh_token":"hush"#.to_owned(), "damaged"),
        (String::new(), "damaged"),
        (json!({ "serverUrl": scene.url }).to_string(), "damaged"),
        (json!({ "version": 1, "serverUrl": scene.url, "tokens": "hush" }).to_string(), "damaged"),
        (json!({ "version": 2, "serverUrl": scene.url }).to_string(), "upgrading"),
        (
            json!({ "version": 1, "serverUrl": format!("{}2", scene.url) }).to_string(),
            "another server",
        ),
    ];
    for (text, cause) in cases {
        fs::write(&scene.file, &text).unwrap();
        for command in ["token", "login"] {
            let message = scene.home.run(&[command, &scene.url]).failure(78);
            assert_says(&message, &[cause, "left as it is", "bearerd logout"]);
            assert!(!message.contains("hush"), "{message}");
        }
        assert_eq!(scene.text(), text);
    }
    assert_says(&scene.home.run(&["doctor"]).stdout, &["WRONG  logins", "another server"]);
    scene.home.run(&["logout", &scene.url]).success();
    assert!(!scene.file.exists());
    scene.token().failure(77);
}

#[test]
fn a_changed_static_client_never_gets_the_old_clients_tokens() {
    let scene = Scene::new();
    let client = |id| format!("client_id = '{id}'\n{}", super::scene::file_store(&scene.file));
    scene.configure(&client("first"));
    scene.log_in();
    scene.home.stop();
    scene.configure(&client("second"));
    scene.token().failure(77);
    assert_eq!(scene.server.received("/token").len(), 1);
    scene.home.stop();
    scene.configure(&client("first"));
    assert_eq!(scene.token().success(), "access-1");
}

#[test]
fn tokens_of_an_earlier_registration_are_not_used() {
    let scene = Scene::with_file();
    scene.log_in();
    scene.edit(|document| document["client"]["client_id"] = "newer".into());
    scene.token().failure(77);
    assert_eq!(scene.server.received("/token").len(), 1);
}

#[test]
fn another_issuers_credentials_are_not_sent_and_a_new_registration_replaces_them() {
    let (scene, former) = (Scene::with_file(), crate::support::ProtectedServer::start());
    scene.log_in();
    scene.edit(|document| {
        document["client"]["issuer"] = former.origin.clone().into();
        document["tokens"]["issuer"] = former.origin.clone().into();
        document["tokens"].as_object_mut().unwrap().remove("bearerd");
    });
    assert_says(&scene.token().failure(77), &["bearerd login"]);
    assert_says(&fs::read_to_string(scene.home.paths().log()).unwrap(), &["another issuer"]);
    scene.log_in();
    let document = scene.document();
    assert_eq!(document["client"]["client_id"], "client-2");
    assert_eq!(document["tokens"]["client_id"], "client-2");
    assert!(!scene.text().contains("refresh-1") && !scene.text().contains(&former.origin));
    assert!(scene.server.received("/token").iter().all(|body| !body.contains("refresh-1")));
}

#[test]
fn flow_state_is_in_no_file_and_ends_with_the_daemon() {
    let scene = Scene::with_file();
    let lost = scene.begin_login();
    scene.home.kill_daemon();
    scene.home.run(&["start"]).success();
    scene.consent(&lost).unwrap_err();

    let state = scene.log_in();
    scene.home.stop();
    let exchange = scene.server.received("/token").remove(0);
    let verifier =
        exchange.split('&').find_map(|pair| pair.strip_prefix("code_verifier=")).unwrap();
    for file in scene.home.entries().iter().filter(|path| path.is_file()) {
        let text = String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        for private in [&lost, &state, verifier, "the-code", "token_endpoint\""] {
            assert!(!text.contains(private), "{private} is in {}", file.display());
        }
    }
}

#[test]
fn a_login_in_a_file_is_listed_after_a_restart_until_logout() {
    let scene = Scene::with_file();
    scene.log_in();
    scene.home.run(&["restart"]).success();
    assert_eq!(scene.home.account().id, scene.url);
    assert_says(&scene.home.run(&["doctor"]).stdout, &["ok     logins", "is logged in"]);
    assert_says(&scene.home.run(&["setup", "cursor"]).success(), &[&scene.url]);
    scene.home.run(&["logout", &scene.url]).success();
    scene.home.run(&["restart"]).success();
    assert!(scene.home.status().accounts.is_empty());
}

#[test]
fn a_login_in_memory_ends_with_the_daemon() {
    let scene = Scene::new();
    scene.configure("store = 'memory'");
    scene.log_in();
    assert_eq!(scene.token().success(), "access-1");
    scene.home.stop();
    scene.token().failure(77);
}

#[test]
fn naming_another_store_does_not_discard_the_login_in_the_database() {
    let scene = Scene::new();
    scene.log_in();
    scene.home.stop();
    scene.configure(&super::scene::file_store(&scene.file));
    scene.log_in();
    scene.home.stop();
    scene.configure("");
    assert_eq!(scene.token().success(), "access-1");
}

#[test]
fn a_server_that_has_moved_to_another_issuer_is_said_to_have() {
    let scene = Scene::with_file();
    scene.log_in();
    scene.edit(|document| {
        for record in ["client", "tokens"] {
            document[record]["issuer"] = format!("{}/old", scene.server.origin).into();
        }
        document["tokens"]["bearerd"]["lease"]["ended"] = true.into();
    });
    for _ in 0..2 {
        assert_says(&scene.token().failure(77), &["moved to another issuer", "bearerd login"]);
        scene.home.stop();
    }
    assert_eq!(scene.server.received("/token").len(), 1);
    scene.log_in();
    assert_eq!(scene.token().success(), "access-2");
}

#[test]
fn a_login_in_memory_outlasts_any_number_of_other_urls() {
    let scene = Scene::new();
    scene.configure("store = 'memory'");
    scene.log_in();
    let mut wire = scene.home.wire();
    (0..600).for_each(|number| assert!(wire.token(&format!("{}/{number}", scene.url)).is_err()));
    assert_eq!(scene.token().success(), "access-1");
}
