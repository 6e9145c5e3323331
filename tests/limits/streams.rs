//! A stream without end, from stdin, a forwarded socket or a server.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::thread;

use serde_json::json;

use super::write_without_end;
use crate::support::{FakeLs, Home, Process, assert_says, wait_until};

#[test]
fn stdin_is_read_only_to_its_limit_and_replaces_nothing() {
    let (ls, url) = (FakeLs::start(), "http://127.0.0.1:1/mcp");
    let home = Home::with_keys(&ls).capped();
    let token = home.token();
    home.run_with_input(&["store", "save", "slot"], "kept").success();
    home.run_with_input(&["login", url, "--with-token"], "kept").success();
    for (command, cause) in [
        (&["store", "save", "slot"], "128 KiB"),
        (&["login", url, "--with-token"], "16 KiB"),
        (&["token", "ls", "--refused"], "1 MiB"),
    ] {
        let endless = File::open("/dev/zero").unwrap();
        let refusal = Process::spawn_reading(&mut home.command(command), endless).finish();
        assert_says(&refusal.failure(78), &[cause]);
    }
    assert_eq!(home.run(&["store", "load", "slot"]).success(), "kept");
    assert_eq!(home.run(&["token", url]).success(), "kept");
    assert_eq!(home.run(&["token", "ls"]).success(), token);
}

#[test]
fn a_forwarded_sockets_line_is_read_only_to_its_limit() {
    let mut home = Home::empty().capped();
    let path = home.root().join("forwarded");
    let listener = UnixListener::bind(&path).unwrap();
    thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|it| write_without_end(it, r#"{"ok":true,"a":"#, "["))
    });
    home.set("BEARERD_SOCKET", path);
    let refusal = home.run(&["token", "ls"]);
    assert!(refusal.code.is_some_and(|code| code != 0), "{refusal:?}");
    assert_says(&refusal.stderr, &["1 MiB"]);
}

/// The URL of a server that answers a POST with `post`, and a GET with `get` and no end of `filler`.
/// It does not answer at `/silent`.
fn endless_server(post: &'static str, get: String, filler: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    thread::spawn(move || {
        let mut unanswered = Vec::new();
        for stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let start = match head.first().map_or("", String::as_str) {
                line if line.contains("/silent") => {
                    unanswered.push(stream);
                    continue;
                }
                line if line.starts_with("GET") => get.clone(),
                _ => format!("HTTP/1.1 {post}\r\nconnection: close\r\n\r\n"),
            };
            thread::spawn(move || write_without_end(stream, &start, filler));
        }
    });
    url
}

fn head(media_type: &str) -> String {
    format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: {media_type}\r\n")
}

#[test]
fn metadata_is_read_only_to_its_limit() {
    let url = endless_server("401 Unauthorized", head("application/json") + "\r\n", "[");
    assert_says(&Home::empty().capped().run(&["login", &url]).failure(75), &["64 KiB"]);
}

#[test]
fn a_stream_of_events_is_read_only_to_its_limit() {
    let events = head("text/event-stream");
    for (start, cause) in [
        (format!("{events}x-long: "), "too large"),
        (format!("{events}\r\nevent: endpoint\ndata: /silent\n\ndata: "), "128 MiB"),
    ] {
        let url = endless_server("403 Forbidden", start, "x");
        let params = json!({ "protocolVersion": "2025-06-18", "capabilities": {} });
        let request =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params });
        let (home, (stdin, mut host)) = (Home::empty().capped(), std::io::pipe().unwrap());
        let bridge = Process::spawn_reading(&mut home.command(&["mcp", &url]), stdin);
        writeln!(host, "{request}").unwrap();
        wait_until("a reply", || bridge.stdout().ends_with('\n'));
        assert_says(&bridge.stdout(), &[r#""error""#, cause]);
    }
}
