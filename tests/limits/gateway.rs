//! Requests to `run`'s base URL and proxy.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use bearerd::sandbox::{ORDER_PATH, TOKEN_PATH};

use super::{nested, write_without_end};
use crate::run::server::{FINE, ORDER, Server};
use crate::run::websockets::program::{LS, close_of, open};
use crate::support::{FakeLs, Home, PATIENCE, memory_kib};

fn scene(flags: &[&str]) -> (FakeLs, Home, Server) {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls).capped();
    let server = Server::start(&home, flags);
    (ls, home, server)
}

/// The status of the reply to a request without end.
fn status(address: &str, start: String, filler: &'static str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let (writer, mut line) = (stream.try_clone().unwrap(), [0; 12]);
    thread::spawn(move || write_without_end(writer, &start, filler));
    stream.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line[9..]).into()
}

#[test]
fn a_head_without_end_is_refused() {
    let (_ls, _home, server) = scene(&[]);
    for address in [&server.host, server.proxy().1] {
        for (start, filler) in
            [("GET /", "a"), ("GET / HTTP/1.1\r\na: ", "a"), ("GET / HTTP/1.1\r\n", "a: b\r\n")]
        {
            assert_eq!(status(address, start.into(), filler), "431");
        }
    }
    assert_eq!(server.call(ORDER, &server.token()), FINE);
}

#[test]
fn a_body_without_end_gets_its_refusal_and_is_not_sent() {
    let (ls, _home, server) = scene(&["--read-only"]);
    let (token, before) = (server.token(), ls.arrivals());
    for (path, refusal) in [(TOKEN_PATH, "403"), (ORDER_PATH, "400")] {
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: {}\r\nauthorization: Bearer {token}\r\ntr_cd: {ORDER}\r\n\
             transfer-encoding: chunked\r\n\r\n",
            server.host
        );
        assert_eq!(status(&server.host, head, "10\r\n[[[[[[[[[[[[[[[[\r\n"), refusal);
    }
    assert_eq!(ls.arrivals(), before);
    assert_eq!(server.call("t1102", &token), FINE);
}

#[test]
fn deep_nesting_is_no_key_and_no_read() {
    let (_ls, _home, server) = scene(&["--read-only"]);
    let body = format!(r#"{{"a":{}"#, "[".repeat(16_000));
    assert_eq!(server.post(TOKEN_PATH, "", &body).reply().status, 403);
    let mut socket = open(&server, LS);
    let message =
        format!(r#"{{"header":{{"tr_type":"3"}},"body":{{"tr_cd":{}"#, &nested()[..200_000]);
    socket.send(message.into()).unwrap();
    assert_eq!(close_of(&mut socket).0, 1008);
    assert_eq!(server.call("t1102", &server.token()), FINE);
}

#[test]
fn a_port_that_is_out_of_range_is_not_taken_for_the_usual_one() {
    let (_ls, _home, server) = scene(&[]);
    for authority in ["127.0.0.1:99999", "127.0.0.1:port"] {
        assert_eq!(server.connect_as(authority, Some(server.proxy().0)).0, 403);
    }
}

#[test]
fn the_most_tunnels_would_fit_in_half_the_cap() {
    // Not every machine allows the 49,152 descriptors that the most tunnels need.
    const MOST: u64 = 4096;
    const OPENED: u64 = 64;
    let (_ls, _home, server) = scene(&[]);
    let host = TcpListener::bind("127.0.0.1:0").unwrap();
    let open = |_| {
        let authority = host.local_addr().unwrap().to_string();
        let (status, mut program) = server.connect_as(&authority, Some(server.proxy().0));
        assert_eq!(status, 200);
        let (mut far_end, _) = host.accept().unwrap();
        far_end.write_all(b"x").and_then(|()| program.read_exact(&mut [0])).unwrap();
        (program, far_end)
    };
    let (_first, before) = (open(0), memory_kib(server.run.pid(), "VmData:"));
    let _tunnels: Vec<_> = (0..OPENED).map(open).collect();
    let grown = memory_kib(server.run.pid(), "VmData:") - before;
    assert!(grown * (MOST / OPENED) < 256 << 10, "{} KiB for each", grown / OPENED);
}
