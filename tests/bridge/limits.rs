//! Input past a limit gets a refusal, and the bridge carries on.

use std::sync::mpsc::channel;
use std::time::Duration;

use serde_json::json;

use super::{Host, Server, notification, opened, reply, request};
use crate::support::{Home, assert_says};

#[test]
fn a_batch_may_have_a_thousand_messages() {
    let server = Server::start();
    let mut host = Host::start(&server);
    host.send(&vec![1; 1000].into());
    assert_eq!(host.receive().as_array().unwrap().len(), 1000);
    host.send(&vec![1; 1001].into());
    assert_says(&host.line(), &["-32600", "up to 1000"]);
    host.finish();
}

#[test]
fn a_reply_that_cannot_pass_never_fails_the_hosts_call_of_the_same_id() {
    let server = Server::start();
    let mut host = opened(&server);
    host.send(&request(1, "tools/call", json!({})));
    let call = server.expect("tools/call").stream();
    call.event(&request(1, "roots/list", json!({})));
    assert_eq!(host.receive()["method"], "roots/list");

    host.write("{\"id\":1,\"result\":{},\"result\":{}}\n");
    assert_eq!(host.receive()["id"], json!(null));
    host.write(&format!("{{\"id\":1,\"result\":\"{}\"}}\n", "x".repeat(128 << 20)));
    let told = server.expect("POST");
    assert_says(&told.text, &[r#""id":1"#, "larger than 128 MiB"]);
    call.event(&reply(1, json!({})));
    assert_eq!(host.receive(), reply(1, json!({})));
}

#[test]
fn a_call_that_is_too_long_is_refused_by_an_id_at_its_end() {
    let server = Server::start();
    let mut host = opened(&server);
    let start = format!(r#"{{"method":"a","params":{{"a":"{}""#, "x".repeat(129 << 20));
    for (end, id) in [(r#"}, "id": 7, "jsonrpc": "2.0"}"#, json!(7)), (r#","id":8}}"#, json!(null))]
    {
        host.write(&start);
        host.write(&format!("{end}\r\n"));
        let refusal = host.receive();
        assert_eq!((&refusal["id"], &refusal["error"]["code"]), (&id, &json!(-32600)));
    }
    server.assert_no_more();
}

#[test]
fn deep_nesting_passes_both_ways() {
    let (server, deep) = (Server::start(), "[".repeat(200_000) + &"]".repeat(200_000));
    let mut host = Host::start(&server);
    host.write(&format!("{{\"id\":1,\"method\":\"a\",\"params\":{{\"_meta\":{deep}}}}}\n"));
    // It is too deep for the test's own parser to find the method.
    let (call, answer) = (server.expect("POST"), format!("{{\"id\":1,\"result\":{deep}}}"));
    assert!(call.text.contains(&deep));
    call.respond(200, &[], &answer);
    assert!(host.line() == answer);
}

#[test]
fn a_flood_of_calls_is_refused_unsent_and_can_be_cancelled() {
    const BACKLOG: u32 = 8100;
    let server = Server::start();
    let mut host = Host::start(&server);
    // The calls wait behind this.
    host.send(&request(0, "initialize", json!({})));
    let handshake = server.expect("initialize");
    let flood = (1..=BACKLOG + 100).map(|id| format!("{}\n", request(id, "a", json!({}))));
    host.write(&flood.collect::<String>());
    let refused = host.receive();
    let first = refused["id"].as_u64().unwrap() as u32;
    assert!(first > BACKLOG, "{refused}");
    (first + 1..=BACKLOG + 100).for_each(|id| assert_says(&host.error(id), &["was not sent"]));
    server.assert_no_more();

    host.send(&notification("notifications/cancelled", json!({ "requestId": 0 })));
    handshake.assert_hung_up();
    let call = server.expect("a");
    let id = call.json["id"].clone();
    call.answer(json!({}));
    assert_eq!(host.receive(), reply(id, json!({})));
}

#[test]
fn a_flood_of_large_calls_stops_at_256_mib() {
    let server = Server::start();
    let mut host = Host::start(&server);
    host.send(&request(0, "initialize", json!({})));
    let _handshake = server.expect("initialize");
    let text = "x".repeat(8 << 20);
    for id in 1..=40 {
        host.write(&format!("{{\"id\":{id},\"method\":\"a\",\"params\":{{\"a\":\"{text}\"}}}}\n"));
    }
    (33..=40).for_each(|id| assert_says(&host.error(id), &["too many calls", "was not sent"]));
    server.assert_no_more();
    #[cfg(target_os = "linux")]
    {
        // The backlog, and a buffer of up to twice the length for the line that is being read.
        let mebibytes = crate::support::memory_kib(host.child.id(), "VmData:") >> 10;
        assert!(mebibytes < 256 + 48, "the bridge has {mebibytes} MiB");
    }
}

#[test]
fn a_server_with_large_messages_waits_for_a_host_that_does_not_read() {
    const COUNT: usize = 12;
    let server = Server::start();
    let mut host = Host::reading_ahead(0, Home::empty().capped(), &server.url());
    host.send(&request(1, "a", json!({})));
    let (call, (progress, sent)) = (server.expect("a").stream(), channel());
    let text = "x".repeat(16 << 20);
    let log = move |number| format!(r#"{{"method":"log","params":[{number},"{text}"]}}"#);
    let expected = log.clone();
    std::thread::spawn(move || {
        for number in 0..COUNT {
            call.write(&format!("data: {}\n\n", log(number)));
            let _ = progress.send(());
        }
        call.event(&reply(1, json!({})));
    });
    // One each in the host, the bridge's output, its queue and its input, and the sockets' buffers.
    let taken = std::iter::from_fn(|| sent.recv_timeout(Duration::from_secs(2)).ok()).count();
    assert!(taken <= 8, "the bridge took {taken} messages");
    (0..COUNT).for_each(|number| assert!(host.line() == expected(number)));
    assert_eq!(host.receive(), reply(1, json!({})));
}
