//! `run` on the far side of a forwarded socket.

use super::server::{FINE, Server};
use crate::forwarded::Scene;
use crate::support::wait_until;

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

#[test]
fn an_idle_run_is_listed_again_after_a_restart_and_has_no_pid() {
    let scene = Scene::start();
    let _server = Server::start(&scene.far, &["--read-only"]);
    let is_listed =
        || scene.near.account().programs.iter().any(|it| it.read_only && it.pid.is_none());
    wait_until("the run to be listed", is_listed);
    scene.near.run(&["restart"]).success();
    wait_until("the run to be listed again", is_listed);
}
