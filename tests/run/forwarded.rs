//! `run` on the far side of a forwarded socket.

use super::server::{FINE, Server};
use crate::forwarded::Scene;

#[test]
fn calls_are_not_sent_during_an_outage_and_pass_after_it() {
    let mut scene = Scene::start();
    let server = Server::start(&scene.far, &[]);
    let token = server.token();
    assert_eq!(server.call("t1102", &token), FINE);
    scene.cut();
    server.begin("t1102", &token).reply().assert_unsent("BEARERD_SOCKET");
    scene.mend();
    assert_eq!(server.call("t1102", &token), FINE);
    assert_eq!(scene.ls.counts().issuances, 1);
    scene.assert_nothing_started();
}
