//! `hide_tools`, and mcp-remote's flags for such settings.

use serde_json::{Value, json};

use super::{Host, Server, new_request, notification, reply, request};
use crate::support::{Home, assert_says};

fn hiding(server: &Server) -> Host {
    let (home, url) = (Home::empty(), server.url());
    let globs = "['delete*', '*_Order', 'a*b*ba', 'wipe']";
    home.configure(format!("[server.'{url}']\nhide_tools = {globs}\n"));
    Host::start_in(home, &url)
}

#[test]
fn hidden_tools_are_left_out_of_each_page() {
    let server = Server::start();
    let mut host = hiding(&server);
    let page = |names: &[&str]| {
        let tools: Vec<Value> = names.iter().map(|name| json!({ "name": name })).collect();
        json!({ "tools": tools, "nextCursor": "more" })
    };
    let shown = ["undelete", "list_orders", "aba", "wipes"];
    for (listed, left) in [
        (page(&["delete", "Delete_all", "place_order", "a-b-ba", "wipe"]), page(&[])),
        (page(&[&shown[..], &["delete_one"]].concat()), page(&shown)),
    ] {
        for list in [request(1, "tools/list", json!({})), new_request(1, "tools/list", json!({}))] {
            host.send(&list);
            server.expect("tools/list").answer(listed.clone());
            assert_eq!(host.receive(), reply(1, left.clone()));
        }
    }
}

#[test]
fn a_call_of_a_hidden_tool_never_reaches_the_server() {
    let server = Server::start();
    let mut host = hiding(&server);
    for params in [r#"{"name":"wipe"}"#, r#"{"name":"\u0057ipe"}"#, r#"{"name":"wipe","name":"a"}"#]
    {
        host.write(&format!("{{\"id\":1,\"method\":\"tools/call\",\"params\":{params}}}\n"));
        assert_says(&host.error(1), &["hide_tools"]);
    }
    host.send(&json!([request(2, "tools/call", json!({ "name": "wipe" }))]));
    assert_eq!(host.receive()[0]["error"]["code"], -32602);
    host.send(&notification("tools/call", json!({ "name": "wipe" })));
    host.send(&request(3, "tools/call", json!({ "name": "read" })));
    server.expect("tools/call").answer(json!({}));
    assert_eq!(host.receive(), reply(3, json!({})));
    host.finish();
    server.assert_no_more();
}

#[test]
fn mcp_remotes_arguments_name_their_counterparts_and_no_value() {
    let (home, url) = (Home::empty(), "http://127.0.0.1:9/mcp");
    let cases: [(&[&str], &[&str]); 6] = [
        (&[url, "--header", "Authorization: Bearer hush"], &["--header", "--with-token"]),
        (&["--header=X-Key:hush", url], &["header_variables"]),
        (&[url, "--header X-Key:hush"], &["header_variables"]),
        (&["--allow-http", url, "--ignore-tool", "hush*"], &["allow_http", "hide_tools"]),
        (&[url, "3334", "--transport", "sse-only"], &["redirect_port", "--transport"]),
        (&[url, "--as", "7", "--auth-timeout", "60"], &["--auth-timeout"]),
    ];
    for (arguments, expected) in cases {
        let said = home.run(&[&["mcp"], arguments].concat()).failure(2);
        assert_says(&said, &[expected, &["bearerd migrate"]].concat());
        assert_eq!(said.contains("redirect_port"), arguments.contains(&"3334"), "{said}");
        assert!(!said.contains("hush"), "{said}");
    }
}
