//! The issuer's limit on requests counts those that it saw: all of them, and no others.

use crate::support::{Broker, Disk, FakeBroker, FakeLs, Home};

#[test]
fn a_refused_connection_does_not_spend_the_issuers_minute() {
    for (broker, by_holder) in [(Broker::KIS, false), (Broker::DBSEC, true)] {
        let fake = FakeBroker::on(&FakeLs::start(), broker);
        let mut home = fake.home();
        // The fake's port, which it has just closed, could be taken by another test. This one is
        // bound and does not listen.
        let closed = tokio::net::TcpSocket::new_v4().unwrap();
        closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let origin = format!("http://{}", closed.local_addr().unwrap());
        home.set(&fake.broker.variable("BASE_URL"), origin);
        if by_holder {
            let mut keyless = home.command(&["start"]);
            fake.broker.variables.iter().for_each(|name| _ = keyless.env_remove(name));
            assert!(keyless.output().unwrap().status.success());
        }
        let error = &home.run(&["token", "--json"]).json()["error"];
        assert_eq!(error["code"], "issuer_unavailable");
        assert!(error["retry_after"].as_u64().unwrap() <= 6, "{error}");
    }
}

#[test]
fn a_request_that_got_no_reply_does_spend_it() {
    let server = FakeLs::start();
    let home = FakeBroker::on(&server, Broker::KIS).home();
    server.hang_up();
    let error = &home.run(&["token", "--json"]).json()["error"];
    assert!(error["retry_after"].as_u64().unwrap() > 30, "{error}");
}

/// Starts a daemon whose folder is a small disk.
fn start_on_a_disk(home: &Home) -> Disk {
    let disk = Disk::require(home.paths().folder());
    home.run(&["start"]).success();
    disk
}

#[test]
#[ignore = "needs root; .ci/privileged runs it"]
fn a_restart_on_a_full_disk_does_not_ask_kis_again() {
    let server = FakeLs::start();
    let kis = FakeBroker::on(&server, Broker::KIS);
    let home = kis.home();
    let disk = start_on_a_disk(&home);
    disk.fill();
    assert!(kis.accepts(&home.token()));
    for _ in 0..3 {
        home.kill_daemon();
        home.run(&["token"]).failure(75);
    }
    assert_eq!(kis.ledger().attempts, 1);
    home.stop();
}

#[test]
#[ignore = "needs root; .ci/privileged runs it"]
fn a_token_that_was_killed_while_the_disk_was_full_does_not_come_back() {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls);
    let disk = start_on_a_disk(&home);
    let old = home.token();
    home.run(&["restart"]).success();
    crate::support::wait_until("the journal to go", || {
        !disk.folder().join("token.db-wal").exists()
    });
    disk.fill();
    home.run_with_input(&["token", "--refused"], &old).success();
    home.kill_daemon();
    disk.make_room();
    assert!(ls.accepts(&home.token()));
    home.stop();
}
