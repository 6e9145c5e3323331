//! Which token a subscription carries, and which one is reported.

use bearerd::clock::{DAY, HOUR};
use bearerd::sandbox::Keys;
use bearerd_proto::Token;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::program::{
    Ends, LS, answer, close_of, next_code, open, receive, send, subscribe, subscription, try_open,
};
use crate::run::scene;
use crate::run::server::{DEAD_TOKEN, FINE, Server};
use crate::support::{FakeLs, Home, assert_says, wait_until};

/// The token of each subscription so far, and whether it was accepted.
fn seen(ls: &FakeLs) -> Vec<(String, bool)> {
    ls.subscriptions().into_iter().map(|it| (it.token, it.is_accepted)).collect()
}

/// Has the daemon replace `token`, as any other program of the user may.
fn renew(home: &Home, token: &str) -> String {
    let mut wire = home.wire();
    wire.request_token("ls", Some(token));
    wire.reply::<Token>().unwrap().access_token
}

/// A run with a second account at `second`, and the token of each.
fn with_two_accounts(first: &FakeLs, second: &FakeLs) -> (Home, Server, [String; 2]) {
    let mut home = Home::with_keys(first);
    home.add_account("_B", second, 2);
    let server = Server::start(&home, &[]);
    let tokens = ["", "_B"].map(|suffix| {
        let [key, secret] = ["LS_APPKEY", "LS_APPSECRETKEY"]
            .map(|name| &server.variables[&format!("{name}{suffix}")]);
        server.tunnel_token(&format!("appkey={key}&appsecretkey={secret}"))
    });
    (home, server, tokens)
}

#[test]
fn subscriptions_before_and_after_a_renewal_are_both_accepted() {
    let (ls, home, server, old) = scene();
    let mut socket = open(&server, LS);
    assert_eq!(subscribe(&mut socket, &old, "005930"), FINE);
    assert_eq!(receive(&mut socket)["body"]["shcode"], "005930");
    let new = renew(&home, &old);
    assert_eq!(subscribe(&mut socket, &old, "000660"), FINE);
    assert_eq!(seen(&ls), [(old, true), (new, true)]);
    assert_eq!(ls.counts().issuances, 2);
}

#[test]
fn a_token_from_before_the_program_was_wrapped_is_replaced() {
    let ls = FakeLs::start();
    let (cached, home) = (ls.issue_to_rival(&Keys::default()), Home::with_keys(&ls));
    let server = Server::start(&home, &[]);
    assert_eq!(subscribe(&mut open(&server, LS), &cached, "005930"), FINE);
    assert_eq!(seen(&ls), [(home.token(), true)]);
}

#[test]
fn a_burst_after_a_rival_costs_one_issuance_and_keeps_its_order() {
    let (ls, _home, server, token) = scene();
    let mut socket = open(&server, LS);
    ls.issue_to_rival(&Keys::default());
    let burst: Vec<_> = (0..40).map(|at| (["3", "4"][at % 2], format!("{:06}", at / 4))).collect();
    for (tr_type, stock) in &burst {
        send(&mut socket, &subscription(&token, tr_type, stock));
    }
    for _ in &burst {
        assert_eq!(next_code(&mut socket), FINE);
    }
    let accepted = ls.subscriptions().into_iter().filter(|it| it.is_accepted).collect::<Vec<_>>();
    let accepted: Vec<_> = accepted.iter().map(|it| (&*it.tr_type, it.tr_key.clone())).collect();
    assert_eq!(accepted, burst);
    assert_eq!((ls.counts().issuances, ls.counts().data_calls), (2, 0));
}

#[test]
fn a_program_with_only_a_websocket_passes_seven_oclock() {
    let (ls, home, server, old) = scene();
    let mut socket = open(&server, LS);
    assert_eq!(subscribe(&mut socket, &old, "005930"), FINE);
    ls.advance(DAY - 4 * HOUR);
    assert_eq!(subscribe(&mut socket, &old, "000660"), FINE);
    assert_eq!(seen(&ls), [(old.clone(), true), (old, false), (home.token(), true)]);
}

#[test]
fn two_accounts_on_one_socket_each_keep_their_own_token() {
    let ls = FakeLs::start();
    let (_home, server, [first, second]) = with_two_accounts(&ls, &ls);
    let mut socket = open(&server, LS);
    ls.issue_to_rival(&Keys::numbered(2));
    for token in [&first, &second, &first] {
        send(&mut socket, &subscription(token, "3", "005930"));
    }
    assert_eq!([(); 3].map(|()| next_code(&mut socket)), [FINE; 3]);
    let count = |token: &str, is_accepted| {
        seen(&ls).into_iter().filter(|it| *it == (token.into(), is_accepted)).count()
    };
    assert_eq!((count(&first, true), count(&second, false), seen(&ls).len()), (2, 1, 4));
    assert!(ls.accepts(&first) && ls.counts().issuances == 3);
}

#[test]
fn the_first_token_picks_the_origin_and_another_origins_is_not_sent() {
    let (here, there) = (FakeLs::start(), FakeLs::start());
    let (_home, mut server, [first, second]) = with_two_accounts(&here, &there);
    let mut socket = open(&server, LS);
    socket.send(Message::Ping("early".into())).unwrap();
    assert!(socket.read().unwrap().is_pong());
    send(
        &mut socket,
        &json!({"header": {"token": second, "tr_type": "1"}, "body": {"tr_cd": "SC0"}}),
    );
    assert_eq!(next_code(&mut socket), FINE);
    send(&mut socket, &subscription(&first, "3", "005930"));
    assert_eq!(close_of(&mut socket).0, 1008);
    server.run.wait_for_message("the token of ls is for another origin");
    assert_eq!((seen(&here), seen(&there)), (vec![], vec![(second, true)]));
}

#[test]
fn a_token_of_another_key_is_not_sent() {
    let Ends { mut program, mut broker, ls, server, home: _home, .. } = Ends::open();
    let foreign = ls.issue_to_rival(&Keys::numbered(9));
    send(&mut program, &subscription(&foreign, "3", "005930"));
    let (code, reason) = close_of(&mut program);
    assert_says(&reason, &["no account of this run"]);
    assert_eq!((code, close_of(&mut broker).0), (1008, 1008));
    let bearer = format!("Bearer {foreign}");
    let refusal = try_open(&server, LS, &[("authorization", &bearer)]).err().unwrap();
    assert_eq!(refusal.status(), 500);
}

#[test]
fn a_second_refusal_reaches_the_program() {
    let Ends { mut program, mut broker, token, server: _server, home: _home, ls: _ls } =
        Ends::open();
    send(&mut program, &subscription(&token, "3", "005930"));
    let [first, second] = [(); 2].map(|()| {
        let request = receive(&mut broker);
        send(&mut broker, &answer(DEAD_TOKEN, "3", "005930"));
        request["header"]["token"].clone()
    });
    assert!(first == token && second != token);
    assert_eq!(next_code(&mut program), DEAD_TOKEN);
    send(&mut program, &json!("next"));
    assert_eq!(receive(&mut broker), "next");
}

#[test]
fn a_request_waits_for_the_answer_to_one_with_an_earlier_token() {
    let Ends { mut program, mut broker, token, home, ls, server: _server } = Ends::open();
    send(&mut program, &subscription(&token, "4", "005930"));
    assert_eq!(receive(&mut broker), subscription(&token, "4", "005930"));
    let new = renew(&home, &token);
    send(&mut program, &subscription(&token, "3", "005930"));
    // Gives the new start of the feed every chance to overtake its end.
    home.token();
    send(&mut broker, &answer(DEAD_TOKEN, "4", "005930"));
    for tr_type in ["4", "3"] {
        assert_eq!(receive(&mut broker), subscription(&new, tr_type, "005930"));
    }
    assert_eq!((home.token(), ls.counts().issuances), (new, 2));
}

#[test]
fn a_refusal_that_names_nothing_is_never_put_down_to_the_replacement() {
    let Ends { mut program, mut broker, token, home, ls, server: _server } = Ends::open();
    let refusal = json!({"header": {"rsp_cd": DEAD_TOKEN}, "body": null});
    send(&mut program, &subscription(&token, "3", "005930"));
    receive(&mut broker);
    send(&mut broker, &refusal);
    let new = receive(&mut broker)["header"]["token"].take();
    // One while the second try is unanswered, and one with nothing to answer.
    for _ in 0..2 {
        send(&mut broker, &refusal);
        assert_eq!(receive(&mut program), refusal);
    }
    send(&mut program, &subscription(&token, "3", "000660"));
    assert_eq!(receive(&mut broker)["header"]["token"], new);
    assert_eq!((Value::from(home.token()), ls.counts().issuances), (new, 2));
}

#[test]
fn an_unasked_refusal_of_the_only_token_is_reported() {
    let Ends { mut program, mut broker, token, ls, server: _server, home: _home } = Ends::open();
    send(&mut program, &subscription(&token, "3", "005930"));
    receive(&mut broker);
    for code in [FINE, DEAD_TOKEN] {
        send(&mut broker, &answer(code, "3", "005930"));
        assert_eq!(next_code(&mut program), code);
    }
    wait_until("a new token", || ls.counts().issuances == 2);
}

#[test]
fn with_no_new_token_the_program_gets_the_refusal_and_keeps_its_feeds() {
    let (ls, _home, server, token) = scene();
    let mut socket = open(&server, LS);
    assert_eq!(subscribe(&mut socket, &token, "005930"), FINE);
    ls.issue_to_rival(&Keys::default());
    ls.reply_with(503, &[], "");
    for stock in ["000660", "000020"] {
        assert_eq!(subscribe(&mut socket, &token, stock), DEAD_TOKEN);
    }
    assert_eq!(receive(&mut socket)["body"]["shcode"], "005930");
}
