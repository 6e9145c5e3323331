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
