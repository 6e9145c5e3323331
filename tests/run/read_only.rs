//! `run --read-only`. `tests/catalogues` has which calls pass.

use bearerd::sandbox::{Keys, QUOTE_PATH};
use serde_json::json;

use super::server::{DEAD_TOKEN, FINE, ORDER, Server};
use crate::support::{FakeLs, Finished, Home, Process, assert_says};

const QUOTE: &str = "t1102";

pub fn scene() -> (FakeLs, Home, Server, String) {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let server = Server::start(&home, &["--read-only"]);
    let token = server.token();
    assert!(token.starts_with("bearerd-read-only-"), "{token}");
    (ls, home, server, token)
}

/// Runs bearerd as the wrapped program would.
fn inside(home: &Home, server: &Server, arguments: &[&str]) -> Finished {
    Process::spawn(home.command(arguments).env_clear().envs(&server.variables)).finish()
}

#[test]
fn a_quote_passes_and_an_order_is_blocked_by_either_way_in() {
    let (ls, _home, mut server, token) = scene();
    assert_eq!([server.call(QUOTE, &token), server.tunnel_call(QUOTE, &token)], [FINE; 2]);
    let arrivals = ls.arrivals();
    let reply = server.begin(ORDER, &token).reply();
    let words = reply.json()["rsp_msg"].as_str().unwrap().to_owned();
    assert_says(&words, &["Blocked by bearerd", "CSPAT00601 is an order", "Do not retry"]);
    assert_eq!(server.tunnel_call(ORDER, &token), reply.code());
    assert_eq!(ls.arrivals(), arrivals);
    server.run.wait_for_message("blocked by `--read-only`, since CSPAT00601 is an order");
}

#[test]
fn a_real_token_or_the_real_keys_do_not_lift_it() {
    let (ls, home, server, token) = scene();
    let Keys { app_key: key, secret } = Keys::default();
    assert_eq!(server.tunnel_token(&format!("appkey={key}&appsecretkey={secret}")), token);
    let real = home.token();
    assert_eq!(server.call(QUOTE, &real), FINE);
    assert_ne!(server.call(ORDER, &real), FINE);
    assert_ne!(server.tunnel_call(ORDER, &real), FINE);
    assert_eq!(ls.counts().orders, 0);
}

#[test]
fn the_broker_itself_refuses_the_stand_in() {
    let (ls, home, mut server, token) = scene();
    server.host = ls.origin().trim_start_matches("http://").into();
    assert_eq!([server.call(QUOTE, &token), server.call(ORDER, &token)], [DEAD_TOKEN; 2]);
    assert_eq!(server.call(QUOTE, &home.token()), FINE);
}

#[test]
fn a_cached_stand_in_outlives_a_rival_and_works_in_a_later_run() {
    let (ls, home, server, token) = scene();
    ls.issue_to_rival(&Keys::default());
    assert_eq!(server.call(QUOTE, &token), FINE);
    assert_eq!(Server::start(&home, &["--read-only"]).call(QUOTE, &token), FINE);
    assert_eq!(Server::start(&home, &[]).call(ORDER, &token), FINE);
    assert_eq!(server.call(QUOTE, &token.replace("only-", "only-x")), DEAD_TOKEN);
}

#[test]
fn a_reply_that_repeats_the_real_token_does_not_give_it_away() {
    let (ls, home, server, token) = scene();
    let real = home.token();
    ls.reply_with(200, &[("x-echo", &real)], json!({ "rsp_cd": FINE, "echo": real }).to_string());
    let reply = server.begin(QUOTE, &token).reply();
    assert_eq!(reply.code(), FINE);
    let end = &real[real.len() - 16..];
    assert!(!reply.body.contains(end) && !reply.head.contains(end), "{reply:?}");
}

#[test]
fn a_long_blocked_request_gets_its_reply() {
    let (_ls, _home, server, token) = scene();
    let headers = format!("authorization: Bearer {token}\r\ntr_cd: t0000\r\n");
    let reply = server.post(QUOTE_PATH, &headers, &" ".repeat(900 << 10)).reply();
    assert_says(&reply.body, &["/stock/market-data t0000` is not known to be a read"]);
}

#[test]
fn commands_inside_get_the_stand_in_or_a_refusal() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    for flags in [&["--read-only"][..], &["--read-only", "--no-proxy"]] {
        let server = Server::start(&home, flags);
        let (token, real) = (server.token(), home.token());
        for arguments in
            [&["token"][..], &["token", "ls"], &["headers", "ls"], &["token", "--json"]]
        {
            let output = inside(&home, &server, arguments).success();
            assert!(output.contains(&token) && !output.contains(&real), "{arguments:?}: {output}");
        }
        assert_says(&inside(&home, &server, &["status"]).success(), &["ls"]);
        for arguments in [
            &["revoke", "ls"][..],
            &["forget", "ls"],
            &["stop"],
            &["restart"],
            &["token", "http://127.0.0.1:9/mcp"],
            &["run", "--", "bearerd", "token"],
            &["store", "load", "anything"],
        ] {
            let refused = inside(&home, &server, arguments);
            assert!(refused.code != Some(0) && refused.stdout.is_empty(), "{arguments:?}");
        }
        assert_eq!(home.token(), real);
    }
}

#[test]
fn the_words_say_what_is_wrong_with_a_read_at_another_path() {
    let (_ls, _home, server, token) = scene();
    let headers = format!("authorization: Bearer {token}\r\ntr_cd: {QUOTE}\r\n");
    let at = |path| server.post(path, &headers, "{}").reply().body;
    assert_says(&at("/stock/order"), &["`POST /stock/order t1102` may be an order"]);
    assert_says(&at("/stock/chart"), &["`POST /stock/chart t1102` names a read", "exactly"]);
}

#[test]
fn the_origin_of_a_clients_token_leads_to_the_gateway() {
    let (_ls, home, server, _) = scene();
    let token = inside(&home, &server, &["token", "--json"]).json();
    assert_eq!(token["origin"], server.variables["LS_BASEURL"]);
}

#[test]
fn a_watcher_inside_gets_the_stand_in() {
    let (_ls, home, server, token) = scene();
    let mut command = home.command(&["token", "--watch"]);
    let watcher = Process::spawn(command.env_clear().envs(&server.variables));
    crate::support::wait_until("a token", || watcher.stdout().ends_with('\n'));
    assert_eq!(watcher.kill().stdout.trim(), token);
}
