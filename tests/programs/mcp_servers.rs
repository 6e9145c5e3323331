//! Brokers' MCP servers, driven over stdio as a host does, with the keys in the environment.

use serde_json::{Value, json};

use super::internet::Internet;
use super::{Conversation, PRICE, installed};
use crate::secrecy::assert_in_no_file;
use crate::support::{Broker, FakeBroker, Home, assert_says};

/// Starts `server`, and has its `tool` quote a price twice.
fn quote_twice(home: &Home, server: &str, tool: &str, arguments: &Value) {
    let mut server = Conversation::start(home, &[&installed(server)]);
    let client = json!({ "name": "test", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    server.say(json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello }));
    server.wait_for(r#""id":0"#);
    server.say(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
    for id in [1, 2] {
        let call = json!({ "name": tool, "arguments": arguments });
        server.say(json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": call }));
        server.wait_for(&format!(r#""id":{id}"#));
    }
    for line in server.finish().lines().skip(1) {
        let reply: Value = serde_json::from_str(line).unwrap();
        assert_eq!(reply["result"]["isError"], false, "{reply}");
        assert_says(reply["result"]["content"][0]["text"].as_str().unwrap(), &[PRICE]);
    }
    assert_in_no_file(home, &[&FakeBroker::secret(), FakeBroker::KEY]);
}

#[test]
#[ignore = "run by .ci/programs"]
fn kstock_mcp() {
    Internet::direct(|internet| {
        for market in ["real", "virtual"] {
            let mut kis = internet.kis(market);
            kis.home.set("KIS_ENV", market);
            let stock = json!({ "code": "005930", "include_orderbook": false });
            quote_twice(&kis.home, "kstock-mcp/bin/kstock-mcp", "get_quote", &stock);
        }
        assert_eq!(internet.token_requesters(), ["bearerd"; 2], "one for each market");
    });
}

/// Alone it asks for a token at each call, of a broker that gives one a minute.
#[test]
#[ignore = "run by .ci/programs"]
fn pydbsec_mcp() {
    Internet::direct(|internet| {
        let dbsec = internet.broker(Broker::DBSEC, "https://openapi.dbsec.co.kr:8443");
        let stock = json!({ "stock_code": "005930" });
        quote_twice(&dbsec.home, "pydbsec/bin/pydbsec-mcp", "get_stock_price", &stock);
        assert_eq!(internet.token_requesters(), ["bearerd"]);
    });
}
