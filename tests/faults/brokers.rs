//! The brokers that take orders: how each is called, and its fake, on the record.

use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use bearerd::sandbox::{Keys, Sandbox};
use bytes::Bytes;
use fastrand::Rng;
use hyper::{Request, Response};
use serde_json::Value;

use super::issuers::{LONGEST_REPLY_MS, json_reply};
use super::ledger::{LIFETIME, Ledger};
use super::orders::{Arrival, OrderBook, TokenRequest, Verdict};
use super::world::lock;
use crate::support::{Broker, BrokerSockets, FakeBroker, FakeLs};

/// The LS accounts of the other clients have lower numbers.
const LS_KEYS: u16 = 100;

/// What a program knows of its broker.
pub struct Api {
    pub name: &'static str,
    /// `None` for LS, whose fake is the sandbox.
    fake: Option<Broker>,
    /// Of its own origin, which a program names to the proxy.
    pub authority: &'static str,
    pub token_path: &'static str,
    /// With `KEY` and `SECRET` to fill in.
    pub token_request: &'static str,
    pub order_path: &'static str,
    pub order_headers: &'static str,
    pub orders_per_second: usize,
    issues_once_a_minute: bool,
    /// If its subscriptions hold a token: their authority, and its code for a dead one.
    pub websocket: Option<(&'static str, &'static str)>,
}

const LS: Api = Api {
    name: "ls",
    fake: None,
    authority: "openapi.ls-sec.co.kr:8080",
    token_path: "/oauth2/token",
    token_request: "grant_type=client_credentials&appkey=KEY&appsecretkey=SECRET&scope=oob",
    order_path: "/stock/order",
    order_headers: "tr_cd: CSPAT00601\r\n",
    orders_per_second: 10,
    issues_once_a_minute: false,
    websocket: Some(("openapi.ls-sec.co.kr:9443", "IGW00121")),
};

pub const APIS: [Api; 6] = [
    LS,
    Api {
        name: "kis",
        fake: Some(Broker::KIS),
        authority: "openapi.koreainvestment.com:9443",
        websocket: None,
        token_path: "/oauth2/tokenP",
        token_request: r#"{"grant_type":"client_credentials","appkey":"KEY","appsecret":"SECRET"}"#,
        order_path: "/uapi/domestic-stock/v1/trading/order-cash",
        order_headers: "tr_id: TTTC0012U\r\n",
        orders_per_second: 18,
        issues_once_a_minute: true,
    },
    Api {
        name: "kiwoom",
        fake: Some(Broker::KIWOOM),
        authority: "api.kiwoom.com:443",
        websocket: None,
        token_request: r#"{"grant_type":"client_credentials","appkey":"KEY","secretkey":"SECRET"}"#,
        order_path: "/api/dostk/ordr",
        order_headers: "api-id: kt10000\r\n",
        orders_per_second: usize::MAX,
        ..LS
    },
    Api {
        name: "dbsec",
        fake: Some(Broker::DBSEC),
        authority: "openapi.dbsec.co.kr:8443",
        websocket: Some(("openapi.dbsec.co.kr:7070", "IGW00121")),
        order_path: "/api/v1/trading/kr-stock/order",
        order_headers: "",
        issues_once_a_minute: true,
        ..LS
    },
    Api {
        name: "toss",
        fake: Some(Broker::TOSS),
        authority: "openapi.tossinvest.com:443",
        websocket: None,
        token_request: "grant_type=client_credentials&client_id=KEY&client_secret=SECRET",
        order_path: "/api/v1/conditional-orders",
        order_headers: "",
        orders_per_second: 5,
        ..LS
    },
    Api {
        name: "nh",
        fake: Some(Broker::NH),
        authority: "api.nhplug.com:8443",
        websocket: Some(("api.nhplug.com:7070", "IGW40043")),
        order_path: "/krstock/order/v1/cashBuy",
        order_headers: "",
        orders_per_second: 5,
        ..LS
    },
];

/// A running broker, with one account.
pub struct Brokerage {
    pub api: Api,
    /// The names and values of the key, the secret, the base URL and the market.
    pub variables: [(String, String); 4],
    server: FakeLs,
    fake: Option<FakeBroker>,
}

impl Brokerage {
    /// Opens its book in `ledger`.
    pub fn start(mut api: Api, ledger: &Arc<Mutex<Ledger>>, rng: Rng) -> Self {
        let server = FakeLs::with_lifetime(LIFETIME);
        let fake = api.fake.take().map(|broker| FakeBroker::on(&server, broker));
        let (url, market) = (server.origin().to_owned(), "real".to_owned());
        let keys = Keys::numbered(LS_KEYS);
        server.register(&keys);
        let variables = match fake.as_ref().map(|fake| &fake.broker) {
            Some(broker) => [
                (broker.variables[0].into(), FakeBroker::KEY.into()),
                (broker.variables[1].into(), FakeBroker::secret()),
                (broker.variable("BASE_URL"), url),
                (broker.variable("MARKET"), market),
            ],
            None => [
                ("LS_APPKEY".into(), keys.app_key),
                ("LS_APPSECRETKEY".into(), keys.secret),
                ("LS_BASEURL".into(), url),
                ("LS_MARKET".into(), market),
            ],
        };
        let brokerage = Self { api, variables, server, fake };
        brokerage.record(ledger.clone(), rng);
        brokerage
    }

    fn record(&self, ledger: Arc<Mutex<Ledger>>, mut rng: Rng) {
        let (sandbox, token_path) = (Sandbox::clone(&self.server), self.api.token_path);
        let answerer = self.fake.as_ref().map(FakeBroker::answerer);
        let broker = lock(&ledger).order_books.len();
        lock(&ledger).order_books.push(OrderBook {
            name: self.api.name,
            clock: sandbox.clone(),
            orders_per_second: self.api.orders_per_second,
            issues_once_a_minute: self.api.issues_once_a_minute,
            drops_replies: false,
            drops_next_reply: false,
            held_up: Duration::ZERO,
            orders: Vec::new(),
            token_requests: Vec::new(),
            proven_tokens: Vec::new(),
        });
        let mut overslept = Duration::ZERO;
        self.server.script_or_hang_up(move |request| {
            let began = Instant::now();
            let mut ledger = lock(&ledger);
            let book = &mut ledger.order_books[broker];
            book.held_up += overslept + began.elapsed();
            let began = Instant::now();
            let reply = answerer.as_ref().map_or_else(|| sandbox.answer(request), |it| it(request));
            let reply = match request.uri().path() {
                path if path == token_path => {
                    let (at, true_time) = (Instant::now(), sandbox.now());
                    let granted = token_in(reply.body()).is_some();
                    book.token_requests.push(TokenRequest { at, true_time, granted });
                    Some(reply)
                }
                path if path.starts_with("/oauth2/") => Some(reply),
                _ => take_order(book, request, &reply),
            };
            drop(ledger);
            let delay = Duration::from_millis(rng.u64(..=LONGEST_REPLY_MS));
            sleep(delay);
            overslept = began.elapsed() - delay;
            reply.ok_or_else(|| "dropped".into())
        });
    }

    pub fn accepts(&self, token: &str) -> bool {
        self.fake.as_ref().map_or_else(|| self.server.accepts(token), |fake| fake.accepts(token))
    }

    pub fn take_websockets(&self) -> BrokerSockets {
        self.server.take_websockets(|_| None)
    }

    /// As a rival's issuance or a maintenance does.
    pub fn end_token(&self) {
        match &self.fake {
            Some(fake) => fake.ledger().is_refused = true,
            None => drop(self.server.issue_to_rival(&Keys::numbered(LS_KEYS))),
        }
    }
}

/// The token in the body of any broker's reply.
pub fn token_in(body: &[u8]) -> Option<String> {
    let body: Value = serde_json::from_slice(body).ok()?;
    body["access_token"].as_str().or(body["token"].as_str()).map(String::from)
}

/// Whether a reply is any broker's "too fast".
pub fn is_too_fast(status: u16, body: &str) -> bool {
    status == 429 || body.contains("GW00201")
}

/// Records the order that got `reply`. Gives that reply with the order's number, or drops it.
fn take_order(
    book: &mut OrderBook,
    request: &Request<Bytes>,
    reply: &Response<Bytes>,
) -> Option<Response<Bytes>> {
    let number = serde_json::from_slice::<Value>(request.body()).unwrap()["number"].clone();
    let mut body: Value = serde_json::from_slice(reply.body()).unwrap();
    let status = reply.status().as_u16();
    let verdict = match status {
        _ if is_too_fast(status, &body.to_string()) => Verdict::TooFast,
        200 if body["return_code"].as_i64().unwrap_or(0) == 0 => Verdict::Ran,
        _ => Verdict::DeadToken,
    };
    if verdict == Verdict::Ran {
        let bearer = request.headers()["authorization"].to_str().unwrap();
        book.proven_tokens.extend(bearer.strip_prefix("Bearer ").map(String::from));
    }
    let reply_dropped = std::mem::take(&mut book.drops_next_reply) || book.drops_replies;
    let arrival =
        Arrival { at: Instant::now(), broker_held_up: book.held_up, verdict, reply_dropped };
    book.orders[usize::try_from(number.as_u64().unwrap()).unwrap()].arrivals.push(arrival);
    body["number"] = number;
    (!reply_dropped).then(|| json_reply(status, &body))
}
