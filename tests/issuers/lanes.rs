//! Which budget each call counts against, and which calls are orders. The calls are from each
//! broker's own catalogue.

use std::time::{Duration, Instant};

use bearerd_proto::ErrorCode;

use super::scene;
use crate::support::{Broker, FakeLs, Home, wait_until};

/// So low that a second turn does not come in any test.
const ONCE: f64 = 0.001;
const DB_TRADING: &str = "POST /api/v1/trading";

fn home_of(broker: Broker, limits: &str) -> (FakeLs, Home) {
    let (server, fake, home) = scene(broker);
    home.configure(format!("[limits.{}]\n{limits}", fake.broker.name));
    home.token();
    (server, home)
}

#[test]
fn calls_beyond_a_published_limit_wait() {
    let in_db_stocks = |name| format!("{DB_TRADING}/kr-stock/{name}");
    for (broker, calls) in [
        (Broker::DBSEC, vec![in_db_stocks("order-cancel"); 4]),
        (Broker::DBSEC, vec![in_db_stocks("inquiry/balance"); 3]),
        (Broker::NH, (0..6).map(|id| format!("POST /krstock/quote/v1/{id}")).collect()),
        (Broker::TOSS, vec!["GET /api/v1/accounts".into(); 2]),
        (
            Broker::TOSS,
            (0..6).map(|id| format!("DELETE /api/v1/conditional-orders/{id}")).collect(),
        ),
        (Broker::TOSS, (0..6).map(|id| format!("GET /api/v1/stocks/{id}/warnings")).collect()),
    ] {
        let name = broker.name;
        let (_server, home) = home_of(broker, "");
        let (client, began) = (home.client(), Instant::now());
        calls.iter().for_each(|call| wait_until("a turn", || client.pace(name, call).is_ok()));
        assert!(began.elapsed() >= Duration::from_secs(1), "{calls:?}");
    }
}

#[test]
fn a_limit_that_is_set_binds_every_spelling_of_its_calls_and_no_others() {
    let order = "/api/v1/trading/kr-stock/order";
    for (broker, setting, bound, free) in [
        (
            Broker::DBSEC,
            format!("'{order}'"),
            [format!("POST {order}"), order.into(), format!("post /{}/?a=b", order.to_uppercase())],
            format!("POST {order}-cancel"),
        ),
        (
            Broker::TOSS,
            "CONDITIONAL_ORDER".into(),
            [
                "POST /api/v1/conditional-orders",
                "POST /api/v1/conditional-orders/7/modify",
                "DELETE /api/v1/conditional-orders/7",
            ]
            .map(String::from),
            "GET /api/v1/conditional-orders/7".into(),
        ),
    ] {
        let name = broker.name;
        let (_server, home) = home_of(broker, &format!("{setting} = {ONCE}"));
        let client = home.client();
        client.pace(name, &bound[0]).unwrap();
        for call in &bound {
            assert_eq!(client.pace(name, call).unwrap_err().code, ErrorCode::RateLimited);
        }
        client.pace(name, &free).unwrap();
    }
}

#[test]
fn default_is_still_the_limit_of_all_calls_together() {
    for (broker, first, other) in [
        (Broker::DBSEC, "POST /api/v1/quote/kr-chart/day", "POST /api/v1/trading/kr-stock/order"),
        (Broker::TOSS, "GET /api/v1/prices", "POST /api/v1/orders"),
    ] {
        let name = broker.name;
        let (_server, home) = home_of(broker, &format!("default = {ONCE}"));
        home.client().pace(name, first).unwrap();
        assert_eq!(home.client().pace(name, other).unwrap_err().code, ErrorCode::RateLimited);
    }
}

/// Checks that each of `orders` is refused a turn for which any other call would wait.
fn assert_orders(name: &str, home: &Home, orders: impl IntoIterator<Item = String>) {
    // The next turn is too far off for an order, and not for any other call.
    home.configure(format!("[limits.{name}]\ndefault = 0.12\n"));
    std::thread::scope(|scope| {
        for order in orders {
            let client = home.client();
            scope.spawn(move || {
                let [_, refusal] = [(); 2].map(|()| client.pace(name, &order).err());
                assert_eq!(
                    refusal.map(|error| error.code),
                    Some(ErrorCode::RateLimited),
                    "{order}"
                );
            });
        }
    });
}

#[test]
fn every_kind_of_order_is_known_as_one() {
    let db_orders = [
        "kr-stock/order-nxt",
        "kr-stock/order-revision",
        "kr-futureoption/order-cancel",
        "night-futureoption/order",
        "overseas-stock/order",
        "overseas-futureoption/order-revision",
        "krx-bond/order",
    ];
    let words = |text: &str| text.split(',').map(String::from).collect::<Vec<_>>();
    let catalogues = [
        (Broker::KIS, words("TTTC0012U,CTSC0008U,OTFM3001U,STTN1101U,TTTS6038U,VTTT3017U")),
        (Broker::KIWOOM, words("kt10003,kt10009,kt50002,ust20003,ust31302")),
        (Broker::DBSEC, db_orders.map(|path| format!("{DB_TRADING}/{path}")).into()),
        (
            Broker::TOSS,
            words(
                "POST /api/v1/orders/7/cancel,POST /api/v1/conditional-orders,\
                 POST /api/v1/conditional-orders/7/modify,DELETE /api/v1/conditional-orders/7",
            ),
        ),
        (
            Broker::NH,
            words(
                "POST /krstock/order/v1/reservedCancel,POST /gbstock/order/v1/sell,\
                 POST /krfuture/order/v1/night,POST /gbfuture/order/v1/modify,\
                 POST /krbond/order/v1/bondSubstituteSell,POST /krgold/order/v1/goldBuy",
            ),
        ),
    ];
    for (broker, orders) in catalogues {
        let (_server, fake, home) = scene(broker);
        home.token();
        assert_orders(fake.broker.name, &home, orders);
    }
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    home.token();
    assert_orders("ls", &home, words("COSMT00300,COSAT00400"));
}
