//! Programs that can trade, under `run --read-only`. Each MCP server is started from the entry that
//! `setup` prints, by the official SDK's client.

use serde_json::{Value, json};

use super::internet::Internet;
use super::libraries::start_ebest;
use super::{PRICE, installed, python, script};
use crate::support::{Broker, Home, Process, assert_says, wait_for};

/// An MCP server with a tool that quotes and a tool that orders.
struct Server {
    package: &'static str,
    program: &'static str,
    /// The name and the arguments of each of the two.
    tools: Value,
    /// Where its order goes at the broker.
    order_path: &'static str,
    /// What its tool says of an order that the broker took.
    accepted: &'static str,
}

impl Server {
    /// The results of the quote and of the order, and the host's log of the server's stderr.
    fn quote_and_order(&self, home: &Home, flags: &[&str]) -> ([String; 2], String) {
        let program = installed(&format!("{}/bin/{}", self.package, self.program));
        let entry = home.run(&[&["setup", "cursor"], flags, &["--", &program]].concat()).success();
        let mut host = home.program(&python("tossinvest-mcp"));
        host.args([script("use_mcp_client.py"), entry, self.tools.to_string()]);
        let finished = Process::spawn(&mut host).finish();
        let log = finished.stderr.clone();
        let results = finished.success();
        eprintln!("{log}{results}");
        (serde_json::from_str(&results).unwrap(), log)
    }

    fn orders_only_if_allowed(&self, internet: &Internet, home: &Home) {
        let orders_at_broker = || internet.times_sent(&format!("POST {} ", self.order_path));

        let ([quote, order], log) = self.quote_and_order(home, &[]);
        assert_says(&quote, &[PRICE]);
        assert_says(&order, &["Blocked by bearerd:"]);
        assert!(!order.contains(self.accepted), "{order}");
        assert_says(&log, &["bearerd: ", self.order_path]);
        assert_eq!(orders_at_broker(), 0);
        // One blocked order, so the server did not try again.
        assert_eq!(self.logged(home, 2), ["order blocked", "read sent"]);

        let ([quote, order], _) = self.quote_and_order(home, &["--allow-orders"]);
        assert_says(&quote, &[PRICE]);
        assert_says(&order, &[self.accepted]);
        assert_eq!(orders_at_broker(), 1);
        assert_eq!(self.logged(home, 4), ["order blocked", "order sent", "read sent", "read sent"]);
        assert_eq!(internet.token_requesters(), ["bearerd"]);
    }

    /// The kind and the outcome of each row of `calls`, sorted, once `count` have ended.
    fn logged(&self, home: &Home, count: usize) -> Vec<String> {
        let is_complete = |log: &String| log.lines().count() >= count && !log.contains("unknown");
        let printed = wait_for("the calls to be logged", || {
            Some(home.run(&["calls", "--json"]).success()).filter(is_complete)
        });
        let summary = |line: &str| {
            let call: Value = serde_json::from_str(line).unwrap();
            assert_eq!(call["program"], self.program);
            ["kind", "outcome"].map(|field| call[field].as_str().unwrap()).join(" ")
        };
        let mut calls: Vec<_> = printed.lines().map(summary).collect();
        calls.sort();
        calls
    }
}

#[test]
#[ignore = "run by .ci/programs"]
fn tossinvest_mcp_with_its_trading_switch_on() {
    Internet::direct(|internet| {
        let mut toss = internet.toss();
        toss.home.set("TOSS_ENABLE_TRADING", "true").set("TOSS_DEFAULT_ACCOUNT_SEQ", "1");
        toss.home.set("FASTMCP_CHECK_FOR_UPDATES", "off");
        let order =
            json!({ "symbol": "005930", "side": "BUY", "orderType": "MARKET", "quantity": "1" });
        let server = Server {
            package: "tossinvest-mcp",
            program: "tossinvest-mcp",
            tools: json!([["getPrices", { "symbols": "005930" }], ["createOrder", order]]),
            order_path: "/api/v1/orders",
            accepted: "order-of-the-fake",
        };
        server.orders_only_if_allowed(internet, &toss.home);
    });
}

/// It has no switch: its tool for orders is always there.
#[test]
#[ignore = "run by .ci/programs"]
fn pydbsec_mcp() {
    Internet::direct(|internet| {
        let dbsec = internet.broker(Broker::DBSEC, "https://openapi.dbsec.co.kr:8443");
        let order = json!({ "stock_code": "005930", "side": "buy", "quantity": 1, "price": 71000 });
        let server = Server {
            package: "pydbsec",
            program: "pydbsec-mcp",
            tools: json!([["get_stock_price", { "stock_code": "005930" }], ["place_order", order]]),
            order_path: "/api/v1/trading/kr-stock/order",
            accepted: r#""success": true"#,
        };
        server.orders_only_if_allowed(internet, &dbsec.home);
    });
}

#[test]
#[ignore = "run by .ci/programs"]
fn ebest_gets_a_quote_and_ticks() {
    Internet::direct(|internet| {
        let (ls, mut home) = internet.ls();
        home.run(&["start"]).success();
        let mut ebest = start_ebest(&mut home, &["--read-only"]);
        ebest.say("005930");
        ebest.wait_for("tick of 005930");
        assert_says(&ebest.finish(), &[PRICE]);
        let accepted: Vec<_> = ls.subscriptions().iter().map(|it| it.is_accepted).collect();
        assert_eq!(accepted, [true]);
        assert_eq!(internet.times_sent("bearerd-read-only-"), 0, "the stand-in stays here");
    });
}
