//! The bridge on the far side of a forwarded socket.

use serde_json::json;

use super::login::{protected, with_token};
use super::{Host, request};
use crate::forwarded::Forwarder;
use crate::support::{Home, assert_says};

#[test]
fn a_request_fails_during_an_outage_and_the_next_passes() {
    let (near, mut far, server) = (Home::empty(), Home::empty(), protected());
    near.run(&["start"]).success();
    let socket = Forwarder::point(&mut far);
    let mut host = Host::start_in(far, &server.url());
    host.send(&request(1, "tools/call", json!({})));
    assert_says(&host.error(1), &["BEARERD_SOCKET", "try later"]);
    let _forwarder = Forwarder::start(&socket, &near);
    host.send(&request(2, "tools/call", json!({})));
    with_token(&server, None);
    assert!(!host.home.paths().lock().exists());
}

#[cfg(target_os = "linux")]
#[test]
fn the_last_token_bridges_an_outage_though_the_clock_is_past_its_end() {
    let (server, mut far) = (protected(), Home::empty());
    let near = super::login::logged_in(&server);
    let forwarder = Forwarder::start(&Forwarder::point(&mut far), &near.home);
    crate::support::WallClock::install(&mut far).advance(30 * bearerd::clock::HOUR);
    let mut host = Host::start_in(far, &server.url());
    let mut call = |id| {
        host.send(&request(id, "tools/call", json!({})));
        with_token(&server, Some("access-1")).answer(json!({}));
        assert_eq!(host.receive(), super::reply(id, json!({})));
    };
    call(1);
    drop(forwarder);
    call(2);
}

#[cfg(target_os = "linux")]
#[test]
fn a_sleep_before_the_daemons_reply_is_read_does_not_lengthen_the_token() {
    use std::io::{BufRead, BufReader, Write};

    let (server, mut far) = (protected(), Home::empty());
    let near = super::login::logged_in(&server);
    let socket = std::os::unix::net::UnixListener::bind(Forwarder::point(&mut far)).unwrap();
    let clock = crate::support::WallClock::install(&mut far);
    let mut host = Host::start_in(far, &server.url());
    host.send(&request(1, "tools/call", json!({})));
    let (mut bridge, mut asked) = (BufReader::new(socket.accept().unwrap().0), String::new());
    bridge.read_line(&mut asked).unwrap();
    let reply = near.home.wire().ask(asked.trim_end());
    clock.advance(30 * bearerd::clock::HOUR);
    writeln!(bridge.get_mut(), "{reply}").unwrap();
    with_token(&server, Some("access-1")).answer(json!({}));
    host.receive();

    drop((bridge, socket));
    host.send(&request(2, "tools/call", json!({})));
    assert_says(&host.error(2), &["try later"]);
}
