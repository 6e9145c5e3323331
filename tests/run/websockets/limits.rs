//! What is too long, endless or too much is refused, and a slow side holds the other back.

use std::io::Write;
use std::time::Duration;

use tokio_tungstenite::tungstenite::Message;

use super::program::{Ends, LS, close_of, open, try_open};
use crate::run::scene;
use crate::support::wait_for;

const NO_MASK: [u8; 4] = [0; 4];

/// Both sides get a close with `code`, and stderr gets one line with `cause`.
#[track_caller]
fn assert_closed(mut ends: Ends, code: u16, cause: &str) {
    let (to_program, reason) = close_of(&mut ends.program);
    assert!(reason.contains(cause), "{reason}");
    assert_eq!((to_program, close_of(&mut ends.broker).0), (code, code));
    ends.server.run.wait_for_message(cause);
    assert_eq!(ends.server.run.stderr().matches("a websocket was closed").count(), 1);
}

fn after_program_writes(bytes: &[u8]) -> Ends {
    let mut ends = Ends::open();
    ends.program.get_mut().write_all(bytes).unwrap();
    ends.program.get_mut().flush().unwrap();
    ends
}

#[test]
fn a_message_may_be_as_long_as_the_limit_and_no_longer() {
    let of_length = |length| Message::binary(vec![7; length]);
    let mut ends = Ends::open();
    ends.program.send(of_length(256 << 10)).unwrap();
    assert_eq!(ends.broker.read().unwrap().len(), 256 << 10);
    ends.program.send(of_length((256 << 10) + 1)).unwrap();
    assert_closed(ends, 1009, "the program sent a message of over 256 KiB");

    let mut ends = Ends::open();
    ends.broker.send(of_length(4 << 20)).unwrap();
    assert_eq!(ends.program.read().unwrap().len(), 4 << 20);
    ends.broker.send(of_length((4 << 20) + 1)).unwrap();
    assert_closed(ends, 1009, "the broker sent a message of over 4096 KiB");
}

#[test]
fn a_huge_frame_is_refused_by_its_header() {
    let header = [&[0x82, 0xff][..], &u64::MAX.to_be_bytes(), &NO_MASK].concat();
    assert_closed(after_program_writes(&header), 1009, "over 256 KiB");
}

#[test]
fn fragments_without_end_meet_the_limit() {
    let fragment = |opcode| [&[opcode, 0x80 | 100][..], &NO_MASK, &[b'x'; 100]].concat();
    let bytes = [fragment(1), fragment(0).repeat(3000)].concat();
    assert_closed(after_program_writes(&bytes), 1009, "over 256 KiB");
}

#[test]
fn a_message_that_never_ends_is_given_up() {
    let of_program = after_program_writes(&[&[0x01, 0x80][..], &NO_MASK].concat());
    let mut of_broker = Ends::open();
    of_broker.broker.get_mut().write_all(&[0x81, 100, b'{']).unwrap();
    assert_closed(of_program, 1008, "the program left a message unfinished for 10 s");
    assert_closed(of_broker, 1008, "the broker left a message unfinished for 10 s");
}

#[test]
fn a_malformed_frame_is_refused() {
    let (unmasked, compressed) = (&[0x81, 0][..], &[0xc1, 0x80, 0, 0, 0, 0][..]);
    for bytes in [unmasked, compressed, &[0x80, 0x80, 0, 0, 0, 0], &[0x09, 0x80, 0, 0, 0, 0]] {
        assert_closed(after_program_writes(bytes), 1002, "the program sent a malformed frame");
    }
}

#[test]
fn a_program_that_does_not_read_holds_the_broker_back_and_can_still_send() {
    let mut ends = Ends::open();
    let frame = [&[0x82, 126, 0x80, 0][..], &[0; 0x8000]].concat();
    let stream = ends.broker.get_mut();
    stream.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
    // Far more than the kernel's buffers hold.
    assert!((0..4096).any(|_| stream.write_all(&frame).is_err()), "128 MiB were taken in");
    ends.program.send("still here".into()).unwrap();
    assert_eq!(ends.broker.read().unwrap(), "still here".into());
}

#[test]
fn one_websocket_too_many_is_refused_until_another_closes() {
    let (_ls, _home, mut server, _) = scene();
    let mut sockets: Vec<_> = (0..32).map(|_| open(&server, LS)).collect();
    assert_eq!(try_open(&server, LS, &[]).err().unwrap().status(), 503);
    server.run.wait_for_message("32 websockets are open already");
    sockets.pop();
    wait_for("room", || try_open(&server, LS, &[]).ok());
}
