//! A run of this build with the released daemon, which keeps no log.

use super::{column, logged};
use crate::run::server::{FINE, ORDER, Server};
use crate::support::{FakeLs, Home, Process, assert_says, wait_until};

#[test]
#[ignore = "run by .ci/upgrade"]
fn calls_pass_an_old_daemon_and_are_logged_by_its_successor() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let released = std::env::var("BEARERD_RELEASED").expect("it names the released program");
    Process::spawn(home.program(&released).arg("start")).finish().success();
    let [ending, lasting] = [(); 2].map(|()| Server::start(&home, &[]));
    for server in [&ending, &lasting] {
        assert_eq!(server.call(ORDER, &server.token()), FINE);
    }
    assert_says(&ending.run.finish_input().stderr, &["call log", "bearerd restart"]);
    home.run(&["restart"]).success();
    wait_until("the order to be logged", || column(&logged(&home, &[]), "outcome") == ["sent"]);
}
