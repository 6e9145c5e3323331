//! `login` with no URL.

use super::{FixedTokenServer, TOKEN, consent, paste};
use crate::credential_store::scene::Scene;
use crate::support::{FakeLs, Home, ProtectedServer, assert_says};

#[test]
fn it_says_when_there_is_nothing_to_do() {
    let scene = Scene::new();
    assert_says(&scene.home.run(&["login"]).failure(0), &["no login yet"]);
    scene.log_in();
    assert_says(&scene.home.run(&["login"]).failure(0), &["works", "all logins are ready"]);
}

#[test]
fn it_finds_the_stored_logins_and_goes_on_after_one_fails() {
    let (scene, fixed) = (Scene::with_file(), FixedTokenServer::start());
    let (home, with_query) = (&scene.home, format!("{}?key=hidden", fixed.url));
    scene.log_in();
    paste(home, &fixed.url, "revoked").success();
    home.run_with_input(&["token", &fixed.url, "--refused"], "revoked").failure(77);
    paste(home, &with_query, TOKEN).success();
    scene.edit(|document| document["tokens"]["bearerd"]["doubted"] = true.into());
    let login = home.spawn(&["login"]);
    consent(home, &login, &scene.url, 0);
    let said = login.finish().failure(77);
    let paste_command = format!("bearerd login {} --with-token", fixed.url);
    let logged_in = format!("logged in to {}", scene.url);
    assert_says(
        &said,
        &[&logged_in, &paste_command, "?**** has a pasted token", "not working: 1 of 3"],
    );
    assert_eq!(scene.token().success(), "access-2");
}

#[test]
fn it_logs_in_to_each_configured_server_that_asks() {
    let (home, open) = (Home::empty(), FakeLs::start());
    open.reply_with(200, &[], "{}");
    let servers = [ProtectedServer::start(), ProtectedServer::start()];
    let mut urls = servers.each_ref().map(ProtectedServer::url);
    urls.sort();
    let entry = |url: &str| format!("[server.'{url}']\n");
    home.configure([&urls[0], &urls[1], open.origin()].map(entry).concat());
    let login = home.spawn(&["login"]);
    urls.iter().enumerate().for_each(|(earlier, url)| consent(&home, &login, url, earlier));
    assert_says(&login.finish().failure(0), &[&urls[0], &urls[1], "all logins are ready"]);
}

#[test]
fn a_secret_that_only_a_host_has_is_left_to_that_host() {
    let scene = Scene::new();
    scene.configure("client_id = 'id'\nclient_secret_variable = 'HOSTS_SECRET'");
    assert_says(&scene.home.run(&["login"]).failure(78), &["HOSTS_SECRET", "start the host"]);
}

#[test]
fn it_names_a_login_that_a_program_lacked_and_opens_nothing_for_it() {
    let scene = Scene::new();
    assert_says(&scene.token().failure(77), &["or just `bearerd login`"]);
    let said = scene.home.run(&["login"]).failure(0);
    assert_says(&said, &[&format!("run `bearerd login {}`", scene.url)]);
    assert!(scene.server.received("/register").is_empty());
}

#[test]
fn a_pasted_token_outlasts_an_api_that_refuses_every_ping() {
    let (api, home) = (crate::support::FakeLs::start(), Home::empty());
    api.reply_with(401, &[], "");
    paste(&home, api.origin(), "a-good-key").success();
    assert_says(&home.run(&["login"]).stderr, &["has a pasted token", "all logins are ready"]);
    assert_eq!(api.arrivals(), 0);
    assert_says(&home.run(&["login", api.origin()]).failure(77), &["--with-token"]);
    assert_eq!(home.run(&["token", api.origin()]).success().trim(), "a-good-key");
}

#[test]
fn no_command_shows_a_key_in_the_path() {
    const KEY: &str = "sk7Qx2Lm9Zp4Rt8Vw1Yb";
    let (home, fixed) = (Home::empty(), FixedTokenServer::start());
    let [url, other] =
        ["a9Kd", "b3Jf"].map(|end| format!("{}/{KEY}{end}/my-notes-server-v2", fixed.url));
    let mut said = paste(&home, &url, TOKEN).stderr;
    for arguments in [
        &["login", &url][..],
        &["token", &other],
        &["login"],
        &["status"],
        &["status", "--json"],
        &["doctor"],
        &["logout", &url],
    ] {
        let finished = home.run(arguments);
        said += &(finished.stdout + &finished.stderr);
    }
    said += &std::fs::read_to_string(home.paths().log()).unwrap();
    assert!(!said.contains(KEY), "{said}");
    assert_says(&said, &["/mcp/****a9Kd/my-notes-server-v2 has a pasted token", "/mcp/****b3Jf/"]);
}

#[test]
fn a_masked_url_can_be_copied_if_it_fits_one_login() {
    let (home, fixed) = (Home::empty(), FixedTokenServer::start());
    let [url, twin, masked] = ["sk7Qx2Lm9Zp4Rt8Vw1Yb", "zz7Qx2Lm9Zp4Rt8Vw1Yb", "****w1Yb"]
        .map(|key| format!("{}/{key}", fixed.url));
    assert_says(&home.run(&["token", &url]).failure(77), &[&format!("login {masked}`")]);
    paste(&home, &masked, TOKEN).success();
    assert_eq!(home.run(&["token", &url]).success(), TOKEN);
    assert_says(&home.run(&["setup", "cursor"]).success(), &[&url]);

    paste(&home, &twin, TOKEN).success();
    assert_says(&home.run(&["logout", &masked]).failure(78), &["whole URL"]);
}

#[test]
fn a_masked_query_does_not_replace_the_token_of_the_one_login_that_fits() {
    let (home, fixed) = (Home::empty(), FixedTokenServer::start());
    let [url, masked] = ["key=first", "****"].map(|query| format!("{}?{query}", fixed.url));
    paste(&home, &url, TOKEN).success();
    assert_says(&paste(&home, &masked, "of-another-login").failure(78), &["whole URL"]);
    assert_eq!(home.run(&["token", &url]).success(), TOKEN);
}

#[test]
fn a_fetch_by_a_masked_url_names_the_cause_and_does_not_count_as_a_login() {
    let (home, fixed) = (Home::empty(), FixedTokenServer::start());
    let [url, masked] =
        ["sk7Qx2Lm9Zp4Rt8Vw1Yb", "****w1Yb"].map(|key| format!("{}/{key}", fixed.url));
    paste(&home, &url, TOKEN).success();
    assert_says(&home.run(&["token", &masked]).failure(77), &["whole URL"]);
    assert_says(&home.run(&["logout", &masked]).failure(0), &["logged out"]);
}

#[test]
fn the_advice_on_plain_http_does_not_pass_a_masked_url_off_as_the_entry() {
    let refused = paste(&Home::empty(), "http://a.invalid/sk7Qx2Lm9Zp4Rt8Vw1Yb", TOKEN);
    assert_says(&refused.failure(78), &["allow_http", "whole URL"]);
}
