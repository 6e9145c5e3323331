//! Who gets something from the gateway, and where a token can go.

use bearerd::sandbox::{Keys, QUOTE_PATH, REVOKE_PATH, TOKEN_PATH};

use super::scene;
use super::server::{DEAD_TOKEN, FINE, Server};
use crate::support::{FakeLs, Home};

#[test]
fn only_both_stand_ins_or_both_real_keys_get_a_token() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let server = Server::start(&home, &[]);
    let (Keys { app_key, secret }, stand_ins) = (Keys::default(), server.stand_ins());
    let real = format!("appkey={app_key}&appsecretkey={secret}");
    let (key_alone, secret_alone) = stand_ins.split_once('&').unwrap();
    for fields in [
        "",
        key_alone,
        secret_alone,
        &format!("{stand_ins}x"),
        &format!("{real}x"),
        &format!("appkey={app_key}"),
        &format!("{key_alone}&appsecretkey={secret}"),
    ] {
        let reply = server.post(TOKEN_PATH, "", fields).reply();
        assert_eq!((reply.status, reply.json()["error_code"].as_str()), (403, Some("IGW00103")));
    }
    assert_eq!(ls.arrivals(), 0);
    let in_query = server.post(&format!("{TOKEN_PATH}?{stand_ins}"), "", "").reply().json();
    assert!(ls.accepts(in_query["access_token"].as_str().unwrap()));
    let with_real_keys = server.post(TOKEN_PATH, "", &real).reply().json();
    assert_eq!(with_real_keys["access_token"], in_query["access_token"]);
}

#[test]
fn real_keys_are_known_however_they_are_encoded() {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;

    const SECRET: &str = "a+secret/with=signs";
    let (ls, keys) = (FakeLs::start(), Keys { secret: SECRET.into(), ..Keys::default() });
    ls.reply_with(200, &[], r#"{"access_token":"the-shared-token","expires_in":9999}"#);
    let mut home = Home::empty();
    let (server, key) = (Server::start(home.set_account("", &ls, &keys), &[]), &keys.app_key);
    let basic =
        |secret| format!("authorization: Basic {}\r\n", STANDARD.encode(format!("{key}:{secret}")));
    let encoded = "a%2Bsecret%2fwith%3Dsigns";
    for (headers, body) in [
        (String::new(), format!("appkey={key}&appsecretkey={encoded}")),
        (String::new(), format!(r#"{{"appkey":"{key}","appsecret":"a+secret\/with\u003dsigns"}}"#)),
        (format!("appkey: {key}\r\nappsecret: {SECRET}\r\n"), String::new()),
        (basic(SECRET), String::new()),
        (basic(encoded), String::new()),
    ] {
        let reply = server.post(TOKEN_PATH, &headers, &body).reply();
        assert_eq!(reply.json()["access_token"], "the-shared-token", "{headers}{body}");
    }
}

#[test]
fn a_call_needs_a_token_of_this_account() {
    let (ls, mut home, server, token) = scene();
    home.add_account("_OTHER", &ls, 2);
    let others = home.run(&["token", "ls:other"]).success();
    for wrong in ["", "guess", &token[1..], &others] {
        assert_eq!(server.call("t1102", wrong), DEAD_TOKEN);
    }
    assert_eq!(server.post(QUOTE_PATH, "", "{}").reply().code(), DEAD_TOKEN);
    assert_eq!(ls.counts().data_calls, 0);
}

#[test]
fn revocation_is_acknowledged_and_not_forwarded() {
    let (ls, _home, server, token) = scene();
    let fields = format!("{}&token={token}", server.stand_ins());
    assert_eq!(server.post(REVOKE_PATH, "", &fields).reply().json()["code"], 200);
    assert_eq!(
        server
            .post("/oauth2/x/../revoke", &format!("authorization: Bearer {token}\r\n"), &fields)
            .reply()
            .status,
        400
    );
    assert_eq!(ls.arrivals(), 1);
    assert_eq!(server.call("t1102", &token), FINE);
}

#[test]
fn browsers_are_refused_but_nodes_fetch_is_not() {
    let (_ls, _home, server, _) = scene();
    let status = |header| server.post(TOKEN_PATH, header, &server.stand_ins()).reply().status;
    assert_eq!(status("Origin: null\r\n"), 403);
    assert_eq!(status("Sec-Fetch-Site: cross-site\r\n"), 403);
    assert_eq!(status("sec-fetch-mode: cors\r\n"), 200);
}

#[test]
fn no_target_or_host_leads_to_another_origin() {
    let (ls, _home, server, token) = scene();
    let elsewhere = FakeLs::start();
    let (own, other) = (&*server.host, elsewhere.origin().trim_start_matches("http://"));
    let status = |line: String, host: &str| {
        let head = format!(
            "{line} HTTP/1.1\r\nhost: {host}\r\nauthorization: Bearer {token}\r\ntr_cd: t1102\r\n"
        );
        server.send_raw(&head, "").reply().status
    };
    assert_eq!(status(format!("POST {QUOTE_PATH}"), other), 403);
    assert_eq!(status(format!("POST {QUOTE_PATH}"), &format!("{own}\r\nhost: {other}")), 403);
    assert_eq!(status(format!("POST http://{other}{QUOTE_PATH}"), own), 403);
    assert_eq!(status(format!("CONNECT {other}"), own), 403);
    assert_eq!(ls.arrivals(), 1);
    for target in [format!("//{other}/"), format!("/@{other}/"), format!("http://{own}//{other}/")]
    {
        assert_eq!(status(format!("POST {target}"), own), 404, "{target}");
    }
    assert_eq!((ls.arrivals(), elsewhere.arrivals()), (4, 0));
}

#[test]
fn a_redirect_is_followed_by_neither_the_gateway_nor_the_server() {
    let (ls, _home, server, token) = scene();
    let elsewhere = FakeLs::start();
    ls.reply_with(307, &[("location", elsewhere.origin())], "");
    let reply = server.begin("t1102", &token).reply();
    assert!(reply.status == 307 && !reply.head.contains("location"), "{reply:?}");
    assert_eq!(elsewhere.arrivals(), 0);
}
