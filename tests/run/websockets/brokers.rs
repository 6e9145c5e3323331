//! Where each broker has its token, and how it refuses one.

use serde_json::{Value, json};

use super::program::{open, receive, send, subscription, try_open};
use crate::run::server::Server;
use crate::support::{
    Authority, Broker, BrokerSockets, FakeBroker, FakeLs, Home, assert_says, response, wait_until,
};

const KIWOOM: &str = "wss://api.kiwoom.com:10000/api/dostk/websocket";
const TOSS: &str = "wss://openapi-ws.tossinvest.com/ws/v1";
const NH: &str = "wss://api.nhplug.com:7070/websocket";

struct Scene {
    server: Server,
    home: Home,
    token: String,
    sockets: BrokerSockets,
    fake: FakeBroker,
    port: FakeLs,
}

impl Scene {
    fn of(broker: Broker) -> Self {
        let port = FakeLs::start();
        let fake = FakeBroker::on(&port, broker);
        let home = fake.home();
        let server = Server::start(&home, &["--url-var", "A_BASE_URL"]);
        Self {
            token: home.token(),
            sockets: port.take_websockets(|_| None),
            server,
            home,
            fake,
            port,
        }
    }

    /// Waits until the daemon no longer serves the token, which a broker may be slow to replace.
    fn wait_for_report(&self) {
        wait_until("the report", || !self.home.run(&["token"]).stdout.contains(&self.token));
    }
}

/// Subscribes at `url` with a cached token, and has the broker refuse the current one.
fn reports(broker: Broker, url: &str, refusal: Value) {
    let scene = Scene::of(broker);
    let (mut program, (mut broker, _)) = (open(&scene.server, url), scene.sockets.accept());
    send(&mut program, &subscription("cached", "1", "J 005930"));
    assert_eq!(receive(&mut broker), subscription(&scene.token, "1", "J 005930"));
    scene.fake.ledger().token = None;
    send(&mut broker, &refusal);
    scene.wait_for_report();
}

#[test]
fn dbsec_has_its_code_in_the_body() {
    let refusal = json!({"header": null, "body": {"rsp_cd": "IGW00123", "rsp_msg": ""}});
    reports(Broker::DBSEC, "wss://openapi.dbsec.co.kr:7070/websocket", refusal);
}

#[test]
fn nh_may_say_it_by_a_code_or_in_words() {
    for (code, words) in [("IGW40043", ""), ("WSS99999", "유효하지 않은 token 입니다.")] {
        let header = json!({"tr_type": "1", "tr_cd": "S3_", "rsp_cd": code, "rsp_msg": words});
        reports(Broker::NH, NH, json!({"header": header, "body": {"tr_key": ["005930"]}}));
    }
}

#[test]
fn another_refusal_passes_and_costs_no_token() {
    let scene = Scene::of(Broker::DBSEC);
    let mut program =
        open(&scene.server, "wss://openapi.dbsec.co.kr:7070/websocket?token=cached&a=b");
    let (mut broker, handshake) = scene.sockets.accept();
    assert_eq!(handshake.uri().query().unwrap(), format!("token={}&a=b", scene.token));
    let words = "token 계좌정보와 서버정보가 일치하지 않습니다. 확인 후 거래 하세요.";
    let refusal = json!({"header": {"rsp_cd": "10009", "rsp_msg": words}, "body": null});
    for _ in 0..2 {
        send(&mut program, &subscription("cached", "1", "J 005930"));
        assert_eq!(receive(&mut broker)["header"]["token"], scene.token);
        send(&mut broker, &refusal);
        assert_eq!(receive(&mut program), refusal);
    }
    assert_eq!(scene.fake.ledger().attempts, 1);
}

#[test]
fn kiwoom_is_logged_in_to_again_on_a_new_connection() {
    let scene = Scene::of(Broker::KIWOOM);
    let (mut program, (mut first, _)) = (open(&scene.server, KIWOOM), scene.sockets.accept());
    let login = |token: &str| json!({"trnm": "LOGIN", "token": token});
    let registration = json!({"trnm": "REG", "data": [{"item": ["005930"], "type": ["0B"]}]});
    send(&mut program, &login(&scene.token));
    send(&mut program, &registration);
    assert_eq!(receive(&mut first), login(&scene.token));
    scene.fake.ledger().token = None;
    let words = "토큰 인증에 실패했습니다. 접속을 종료합니다 [CODE=8005, MESSAGE=Token이 유효하지 않습니다]";
    let refusal = json!({"trnm": "LOGIN", "return_code": 805_004, "return_msg": words});
    send(&mut first, &refusal);
    let _ = first.close(None);

    let (mut second, handshake) = scene.sockets.accept();
    assert_eq!(handshake.uri(), "/api/dostk/websocket");
    let again = receive(&mut second);
    assert!(again == login(&scene.home.token()) && again != login(&scene.token));
    let acceptance = json!({"trnm": "LOGIN", "return_code": 0, "return_msg": ""});
    send(&mut second, &acceptance);
    assert_eq!((receive(&mut program), receive(&mut second)), (acceptance, registration));

    // A new connection would now lack the registration.
    send(&mut program, &login(&scene.token));
    receive(&mut second);
    send(&mut second, &refusal);
    assert_eq!(receive(&mut program), refusal);
}

#[test]
fn toss_is_shaken_hands_with_again_after_a_401() {
    for body in ["", r#"{"error":{"code":"token-revoked"}}"#] {
        let scene = Scene::of(Broker::TOSS);
        let bearer = format!("Bearer {}", scene.token);
        let dead = bearer.clone();
        let sockets = scene.port.take_websockets(move |request| {
            (request.headers()["authorization"] == dead).then(|| response(401, &[], body))
        });
        let (mut program, _) =
            try_open(&scene.server, TOSS, &[("authorization", &bearer)]).unwrap();
        let (mut broker, handshake) = sockets.accept();
        assert_eq!(handshake.headers()["authorization"], format!("Bearer {}", scene.home.token()));
        send(&mut program, &json!([{"type": "trade:kr", "token": "no credential"}]));
        assert_eq!(receive(&mut broker)[0]["token"], "no credential");
        assert_eq!(scene.fake.ledger().grants, 2);
    }
}

#[test]
fn a_handshake_that_is_refused_for_another_cause_is_passed_on() {
    let scene = Scene::of(Broker::TOSS);
    let _sockets =
        scene.port.take_websockets(|_| Some(response(403, &[("x-cause", "address")], "")));
    let refusal =
        try_open(&scene.server, TOSS, &[("authorization", "Bearer cached")]).err().unwrap();
    assert!(refusal.status() == 403 && refusal.headers()["x-cause"] == "address");
    assert_eq!((scene.home.token(), scene.fake.ledger().grants), (scene.token.clone(), 1));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux takes its roots from SSL_CERT_FILE")]
fn a_certificate_with_an_unknown_issuer_is_explained_and_the_fix_works() {
    let (issuer, other) = (Authority::generate(), Authority::named("another root"));
    let ls = FakeLs::over_tls(issuer.certify("127.0.0.1"));
    let mut home = Home::with_keys(&ls);
    let mut server = Server::start(home.set("SSL_CERT_FILE", other.file()), &[]);
    assert_eq!(try_open(&server, super::program::LS, &[]).err().unwrap().status(), 503);
    server.run.wait_for_message("omits its intermediate certificate");
    assert_says(&server.run.stderr(), &["SSL_CERT_FILE"]);

    let server = Server::start(home.set("SSL_CERT_FILE", issuer.file()), &[]);
    let mut socket = open(&server, super::program::LS);
    send(&mut socket, &json!("no subscription"));
    assert_eq!(receive(&mut socket)["header"]["rsp_cd"], "SANDBOX");
}

#[test]
fn the_advice_on_an_unknown_issuer_names_the_variable_only_where_it_is_read() {
    let ls = FakeLs::over_tls(Authority::generate().certify("127.0.0.1"));
    let home = Home::with_keys(&ls);
    let mut server = Server::start(&home, &[]);
    assert_eq!(try_open(&server, super::program::LS, &[]).err().unwrap().status(), 503);
    server.run.wait_for_message("certificate");
    assert_eq!(server.run.stderr().contains("SSL_CERT_FILE"), cfg!(target_os = "linux"));
}
