//! Which replies to a data call mean a dead token, and what a wrapped program then sees.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::program::Program;
use super::scene;
use crate::support::{Broker, FakeBroker, FakeLs, Home, response};

fn kiwoom(general: u32, message: &str) -> Value {
    json!({ "return_code": general, "return_msg": message })
}

fn toss(code: &str) -> Value {
    json!({ "error": { "code": code } })
}

fn call(program: &Program, token: &str) -> (u16, String) {
    let headers = format!("authorization: Bearer {token}\r\n");
    let mut connection = program.connect().unwrap();
    connection.post("/quote", &headers, "{}").and_then(|()| connection.reply()).unwrap()
}

/// A wrapped program, whose broker gives the first so many of its data calls one reply.
struct Scene {
    program: Program,
    token: String,
    data_calls: Arc<AtomicUsize>,
    fake: FakeBroker,
    _kept: (FakeLs, Home),
}

impl Scene {
    fn new(broker: Broker, times: usize, status: u16, body: &Value) -> Self {
        let (server, fake, home) = scene(broker);
        let data_calls = Arc::new(AtomicUsize::new(0));
        let (answer, count, body) = (fake.answerer(), data_calls.clone(), body.to_string());
        server.script(move |request| {
            let is_data = !request.uri().path().starts_with("/oauth2/");
            match is_data && count.fetch_add(1, Ordering::SeqCst) < times {
                true => response(status, &[], body.clone()),
                false => answer(request),
            }
        });
        let program = Program::start(home.command(&[])).unwrap();
        let token = home.token();
        Self { program, token, data_calls, fake, _kept: (server, home) }
    }

    fn call(&self) -> (u16, String) {
        call(&self.program, &self.token)
    }

    /// The data calls and the requests for a token that reached the broker.
    fn counts(&self) -> (usize, u64) {
        (self.data_calls.load(Ordering::SeqCst), self.fake.ledger().attempts)
    }
}

#[test]
fn a_call_whose_token_was_refused_is_repeated_once_after_an_issuance() {
    for (broker, status, body) in [
        (Broker::TOSS, 401, toss("invalid-token")),
        (Broker::TOSS, 401, toss("expired-token")),
        (Broker::KIWOOM, 200, kiwoom(8005, "")),
        (Broker::KIWOOM, 200, kiwoom(3, "CODE=8005")),
        (Broker::KIWOOM, 200, kiwoom(3, "인증에 실패했습니다[8010:…]")),
        (Broker::KIWOOM, 200, kiwoom(2, "입력 값 오류입니다[8031:…]")),
        (Broker::KIWOOM, 200, kiwoom(3, "[8103:…]")),
        (Broker::KIWOOM, 401, Value::Null),
        (Broker::NH, 401, Value::Null),
        (Broker::NH, 400, json!({ "rsp_cd": "IGW40043" })),
        (Broker::NH, 400, json!({ "error_code": "IGW40044" })),
    ] {
        let scene = Scene::new(broker, 1, status, &body);
        assert!(scene.call().1.contains("71000"), "{body}");
        assert_eq!(scene.counts(), (2, 2), "{body}");
    }
}

#[test]
fn a_call_that_may_have_run_or_that_no_token_would_help_is_not_repeated() {
    for (broker, status, body) in [
        (Broker::TOSS, 401, toss("edge-blocked")),
        (Broker::TOSS, 500, toss("invalid-token")),
        (Broker::KIWOOM, 200, kiwoom(3, "[8050:…]")),
        (Broker::KIWOOM, 401, kiwoom(3, "[8040:…]")),
        (Broker::KIWOOM, 401, kiwoom(0, "")),
        (Broker::KIWOOM, 200, kiwoom(0, "[8005:…]")),
        (Broker::KIWOOM, 200, kiwoom(2, "가격 8010원")),
        (Broker::KIWOOM, 200, kiwoom(1, "[1999:실패사유=[8005:…]]")),
        (Broker::KIS, 500, json!({ "msg_cd": "EGW00124" })),
        (Broker::DBSEC, 500, json!({ "rsp_cd": "IGW50012" })),
        (Broker::NH, 200, json!({ "rsp_cd": "IGW40043" })),
        (Broker::NH, 401, json!({ "error_code": "IGW40031" })),
        (Broker::NH, 429, json!({ "error_code": "IGW42902" })),
    ] {
        let scene = Scene::new(broker, 1, status, &body);
        assert_eq!(scene.call(), (status, body.to_string()));
        assert_eq!(scene.counts(), (1, 1), "{body}");
    }
}

#[test]
fn a_refusal_that_outlasts_new_tokens_causes_few_issuances() {
    let scene = Scene::new(Broker::KIWOOM, usize::MAX, 200, &kiwoom(3, "[8010:…]"));
    let began = std::time::Instant::now();
    for _ in 0..12 {
        assert!(!scene.call().1.contains("71000"));
    }
    // The first, three forced ones, and one for each shortest back-off.
    assert!(scene.counts().1 <= 4 + began.elapsed().as_secs() / 4, "{:?}", scene.counts());
}

#[cfg(target_os = "linux")]
#[test]
fn db_would_give_a_refused_token_back_so_it_is_revoked_first() {
    let (server, fake, home) = scene(Broker::DBSEC);
    let time = crate::support::Timeline::in_home(home, server);
    let program = Program::start(time.home.command(&[])).unwrap();
    let first = time.home.token();
    time.pass(2 * bearerd::clock::MINUTE);
    fake.ledger().is_refused = true;
    for _ in 0..2 {
        assert!(call(&program, &first).1.contains("71000"));
    }
    assert!(!fake.accepts(&first) && fake.accepts(&time.home.token()));
    assert_eq!(fake.ledger().attempts, 2);
}

#[test]
fn both_of_kis_limits_are_told_as_too_fast() {
    for code in ["EGW00201", "EGW00215"] {
        let mut scene = Scene::new(Broker::KIS, 1, 500, &json!({ "msg_cd": code }));
        scene.call();
        scene.program.run.wait_for_message("too fast");
    }
}
