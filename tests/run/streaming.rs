//! Only a reply that may be a refusal is held back.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::raw_broker::RawBroker;

const CHUNKED: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";

fn write_chunk(stream: &mut TcpStream, text: &str) {
    let _ = write!(stream, "{:x}\r\n{text}\r\n", text.len());
}

#[test]
fn the_start_of_a_reply_comes_before_its_end_is_written() {
    const STARTS: [&str; 4] = ["first line\n", "{\"row\":1}\n", "[1,\n", "{\"rows\": [\n"];
    // It never writes more.
    let broker = RawBroker::start(|target, stream| {
        let _ = stream.write_all(CHUNKED.as_bytes());
        write_chunk(stream, STARTS[target[1..].parse::<usize>().unwrap()]);
    });
    // KIS's replies pass through the censor.
    for as_kis in [false, true] {
        let (_home, server, header) = broker.wrap(as_kis);
        for (index, start) in STARTS.iter().enumerate() {
            let headers = format!("{header}tr_cd: t1102\r\n");
            let mut sent = server.post(&format!("/{index}"), &headers, "");
            let mut seen = Vec::new();
            while !String::from_utf8_lossy(&seen).contains(start) {
                let mut byte = [0];
                sent.0.read_exact(&mut byte).unwrap();
                seen.extend(byte);
            }
        }
    }
}

#[test]
fn a_refusal_that_comes_in_pieces_is_still_recognised() {
    let is_first = std::sync::atomic::AtomicBool::new(true);
    let broker = RawBroker::start(move |_, stream| {
        if !is_first.swap(false, std::sync::atomic::Ordering::SeqCst) {
            return super::raw_broker::reply(stream, "", r#"{"rsp_cd":"00000"}"#);
        }
        let _ = stream.write_all(CHUNKED.as_bytes());
        for piece in [" ", r#"{"rsp_msg":"[a]","#, r#""rsp_cd":"IGW00121"}"#, "\n", ""] {
            std::thread::sleep(Duration::from_millis(50));
            write_chunk(stream, piece);
        }
    });
    let (_home, server, header) = broker.wrap(false);
    let reply = server.post("/", &format!("{header}tr_cd: t1102\r\n"), "").reply();
    assert_eq!((&*reply.code(), broker.calls().len()), ("00000", 2));
}
