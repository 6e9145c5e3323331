//! One NH key as a real and a paper account. Its keys and its token fit both, so only the origin
//! that a program names tells whose call it is.

use super::server::Server;
use crate::issuers::scene;
use crate::support::{Broker, FakeBroker};

const REAL: &str = "api.nhplug.com:8443";
const PAPER: &str = "moapi.nhplug.com:8443";

/// The status of an order at `origin`, placed as NH's SDK does it, with the real keys.
fn order(server: &Server, origin: &str) -> u16 {
    let (key, secret) = (FakeBroker::KEY, FakeBroker::secret());
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    let query = query.append_pair("appkey", key).append_pair("appsecretkey", &secret).finish();
    let reply = server.tunnel_post(REAL, &format!("/oauth2/token?{query}"), "", "").json();
    let token = reply["access_token"].as_str().unwrap();
    let headers = format!(
        "authorization: Bearer {token}\r\nx-client-id: {key}\r\nx-client-secret: {secret}\r\n"
    );
    server.tunnel_post(origin, "/krstock/order/v1/cashBuy", &headers, "{}").status
}

#[test]
fn an_order_goes_to_the_market_that_the_program_named() {
    let ((_real, real, mut home), (paper_server, paper, _)) =
        (scene(Broker::NH), scene(Broker::NH));
    home.set("NHPLUG_APP_KEY_PAPER", FakeBroker::KEY).set("NHPLUG_MARKET_PAPER", "paper");
    home.set("NHPLUG_APP_SECRET_PAPER", FakeBroker::secret());
    let server = Server::start(home.set("NHPLUG_BASE_URL_PAPER", paper_server.origin()), &[]);
    let orders = || [&real, &paper].map(|fake| fake.ledger().quotes);
    assert_eq!((order(&server, PAPER), orders()), (200, [0, 1]));
    assert_eq!((order(&server, REAL), orders()), (200, [1, 1]));
}

#[test]
fn a_paper_account_gets_its_token_at_the_real_origin_and_places_no_order_there() {
    let (_paper, paper, mut home) = scene(Broker::NH);
    let server = Server::start(home.set("NHPLUG_MARKET", "paper"), &[]);
    assert_eq!((order(&server, REAL), paper.ledger().quotes), (401, 0));
    assert_eq!((order(&server, PAPER), paper.ledger().quotes), (200, 1));
}
