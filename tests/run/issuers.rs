//! The brokers other than LS, each called as its own documentation says.

use serde_json::json;

use super::server::{Reply, Sent, Server};
use crate::issuers::scene;
use crate::secrecy::holds;
use crate::support::{BEARERD, Broker, FakeBroker, Home, assert_says};

const JSON: &str = "content-type: application/json\r\n";
const FORM: &str = "content-type: application/x-www-form-urlencoded\r\n";

struct Client {
    server: Server,
    broker: &'static str,
    /// The path of its base URL.
    prefix: String,
    key: String,
    secret: String,
}

impl Client {
    fn start(home: &Home, broker: &Broker) -> Self {
        // NH's usual variable leads through the proxy.
        let (flags, variable): (&[&str], _) = match broker.name {
            "nh" => (&["--url-var=OWN_BASE_URL"], "OWN_BASE_URL".into()),
            _ => (&[], broker.variable("BASE_URL")),
        };
        let server = Server::start(home, flags);
        let given = server.run.stdout();
        assert!(!holds(&given, &FakeBroker::secret()) && !holds(&given, FakeBroker::KEY));
        let [key, secret] = broker.variables.map(|name| server.variables[name].clone());
        let url = &server.variables[&variable];
        let prefix = url.split_once(&server.host).unwrap().1.into();
        Self { server, broker: broker.name, prefix, key, secret }
    }

    fn post(&self, path: &str, headers: &str, body: &str) -> Sent {
        self.server.post(&format!("{}{path}", self.prefix), headers, body)
    }

    /// A request to the door `token` or `revoke`.
    fn knock(&self, door: &str) -> Reply {
        let (Self { key, secret, .. }, path) = (self, format!("/oauth2/{door}"));
        let json = |field: &str| json!({ "appkey": key, field: secret }).to_string();
        let sent = match self.broker {
            "kis" => self.post(&(path + "P"), JSON, &json("appsecret")),
            "kiwoom" => self.post(&path, JSON, &json("secretkey")),
            "dbsec" => self.post(&path, FORM, &format!("appkey={key}&appsecretkey={secret}")),
            "nh" => self.post(&format!("{path}?appkey={key}&appsecretkey={secret}"), FORM, ""),
            _ => self.post(&path, FORM, &format!("client_id={key}&client_secret={secret}")),
        };
        sent.reply()
    }

    fn token(&self) -> String {
        let field = if self.broker == "kiwoom" { "token" } else { "access_token" };
        self.knock("token").json()[field].as_str().unwrap().into()
    }

    fn quote(&self, token: &str) -> Sent {
        let mut headers = format!("{JSON}authorization: Bearer {token}\r\n");
        let Self { key, secret, .. } = self;
        match self.broker {
            "kis" => headers += &format!("appkey: {key}\r\nappsecret: {secret}\r\n"),
            "nh" => headers += &format!("x-client-id: {key}\r\nx-client-secret: {secret}\r\n"),
            _ => {}
        }
        self.post("/quote", &headers, "{}")
    }
}

#[track_caller]
fn assert_priced(quote: Sent) {
    assert_says(&quote.reply().body, &["71000"]);
}

#[test]
fn a_server_gets_the_shared_token_and_cannot_end_it() {
    for broker in Broker::ALL {
        let (_origin, fake, home) = scene(broker);
        let client = Client::start(&home, &fake.broker);
        let token = client.token();
        assert_eq!((&client.token(), &home.token()), (&token, &token));
        if fake.broker.name != "toss" {
            assert_eq!(client.knock("revoke").status, 200);
        }
        assert_priced(client.quote(&token));
        assert_eq!(fake.ledger().attempts, 1);
    }
}

#[test]
fn a_stranger_is_refused_in_the_brokers_own_words() {
    for broker in Broker::ALL {
        let (origin, fake, home) = scene(broker);
        let client = Client::start(&home, &fake.broker);
        let token = home.client().token(fake.broker.name).unwrap();
        let stranger = Client { secret: "made-up".into(), ..client };
        let Reply { status, body, .. } = stranger.quote("made-up").reply();
        assert_eq!(status, fake.quote("made-up").0);
        assert!(home.client().is_refusal(&token, status, body.as_bytes()).unwrap());
        assert!(!stranger.knock("token").body.contains(&token.access_token));
        assert_eq!(origin.arrivals(), 1);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_server_that_keeps_a_dead_token_sees_no_error() {
    for broker in Broker::ALL {
        let (origin, fake, home) = scene(broker);
        let time = crate::support::Timeline::in_home(home, origin);
        let client = Client::start(&time.home, &fake.broker);
        let token = client.token();
        time.pass(2 * bearerd::clock::MINUTE);
        fake.ledger().token = None;
        assert_priced(client.quote(&token));
        assert_priced(client.quote(&token));
        let ledger = fake.ledger();
        assert_eq!((ledger.attempts, ledger.quotes), (2, 2));
    }
}

#[test]
fn a_korean_time_is_written_in_kst_in_any_zone() {
    for (broker, field, format) in [
        (Broker::KIS, "access_token_token_expired", "%Y-%m-%d %H:%M:%S"),
        (Broker::KIWOOM, "expires_dt", "%Y%m%d%H%M%S"),
    ] {
        let (_origin, fake, mut home) = scene(broker);
        let reply = Client::start(home.set("TZ", "PST8"), &fake.broker).knock("token").json();
        let end = jiff::Timestamp::from_second(home.account().expires_at.unwrap() + 9 * 3600);
        assert_eq!(reply[field], end.unwrap().strftime(format).to_string());
    }
}

#[test]
fn a_kis_server_gets_a_websocket_key_and_never_the_secret() {
    let (origin, kis, home) = scene(Broker::KIS);
    let client = Client::start(&home, &kis.broker);
    let fields = json!({ "appkey": client.key, "secretkey": client.secret }).to_string();
    let approval = || client.post("/oauth2/Approval", JSON, &fields).reply();
    assert_eq!(approval().json()["approval_key"], "approval-of-the-fake");

    origin.echo(500);
    let echo = approval().body;
    assert_says(&echo, &["secretkey"]);
    assert!(!holds(&echo, &FakeBroker::secret()[..21]), "{echo}");
}

#[test]
fn a_variable_for_the_keys_that_cannot_be_filled_is_refused() {
    let (_origin, _kis, mut home) = scene(Broker::KIS);
    home.run(&["start"]).success();
    home.unset("KIS_APP_KEY").unset("KIS_APP_SECRET");
    let flags = ["run", "--account", "kis", "--key-var", "MY_KEY", "--", BEARERD, "--version"];
    assert_says(&home.run(&flags).failure(78), &["MY_KEY", "KIS_APP_KEY and KIS_APP_SECRET"]);
}

#[test]
fn two_servers_share_the_budget_of_a_paper_kis_account() {
    let (_origin, kis, mut home) = scene(Broker::KIS);
    kis.ledger().is_virtual = true;
    // A loaded machine can use up the usual margin.
    home.set("KIS_MARKET", "virtual").configure("[limits.kis]\ndefault = 0.5");
    let clients = [(); 2].map(|()| Client::start(&home, &kis.broker));
    assert_eq!(clients[0].prefix, "/openapivts");
    let quotes = clients.each_ref().map(|client| client.quote(&client.token()));
    quotes.into_iter().for_each(assert_priced);
    assert_eq!(kis.ledger().too_fast, 0);
}
