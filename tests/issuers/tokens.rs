//! Getting, keeping and revoking each broker's token.

use super::scene;
use crate::secrecy::{assert_in_no_file, holds};
use crate::support::{Broker, FakeBroker, assert_says};

#[test]
fn each_gives_one_token_that_outlives_the_daemon() {
    for broker in Broker::ALL {
        let (_server, fake, home) = scene(broker);
        let token = home.token();
        assert!(fake.accepts(&token));
        home.kill_daemon();
        assert_eq!(home.run(&["token", fake.broker.name]).success(), token);
        assert_eq!(fake.ledger().attempts, 1);
    }
}

#[test]
fn a_suffix_makes_another_account() {
    let (_server, fake, mut home) = scene(Broker::KIS);
    home.unset("KIS_APP_KEY").unset("KIS_APP_SECRET").set("KIS_APP_KEY_ISA", FakeBroker::KEY);
    home.set("KIS_APP_SECRET_ISA", format!("\"{}\"\r", FakeBroker::secret()));
    assert_says(&home.run(&["token", "kis:isa"]).failure(78), &["KIS_MARKET_ISA", "no default"]);
    home.set("KIS_MARKET_ISA", "PAPER");
    assert!(fake.accepts(&home.run(&["token", "kis:isa"]).success()));
    assert_eq!(home.account().market.as_deref(), Some("virtual"));
}

#[test]
fn a_market_that_picks_the_origin_has_no_default() {
    for broker in [Broker::KIS, Broker::KIWOOM, Broker::NH] {
        let (server, fake, mut home) = scene(broker);
        let market = fake.broker.variable("MARKET");
        assert_says(&home.unset(&market).run(&["token"]).failure(78), &[&market]);
        assert_eq!(server.arrivals(), 0);
    }
}

#[test]
fn after_a_change_of_market_the_other_token_is_never_served() {
    let (_real_server, real, mut home) = scene(Broker::KIS);
    let (paper_server, paper, _) = scene(Broker::KIS);
    let real_token = home.token();
    home.set("KIS_MARKET", "virtual").set("KIS_BASE_URL", paper_server.origin());
    let paper_token = home.token();
    assert!(real.accepts(&real_token) && paper.accepts(&paper_token) && real_token != paper_token);

    home.unset("KIS_APP_KEY").unset("KIS_APP_SECRET").unset("KIS_MARKET").unset("KIS_BASE_URL");
    let by_name = home.run(&["token", "kis", "--json"]).json();
    assert_eq!(by_name["error"]["code"], "ambiguous_account");
}

#[test]
fn revoking_ends_the_token_at_the_broker_even_if_it_was_dead() {
    for was_dead in [false, true] {
        for broker in [Broker::KIS, Broker::KIWOOM, Broker::DBSEC] {
            let (_server, fake, home) = scene(broker);
            let token = home.token();
            fake.ledger().token.take_if(|_| was_dead);
            home.run(&["revoke", fake.broker.name]).success();
            assert!(!fake.accepts(&token));
            assert_eq!(home.account().token, None);
        }
    }
}

#[test]
fn a_token_that_there_is_no_way_to_revoke_is_kept() {
    for broker in [Broker::TOSS, Broker::NH] {
        let (server, fake, home) = scene(broker);
        let token = home.token();
        assert_says(&home.run(&["revoke", fake.broker.name]).failure(78), &["bearerd forget"]);
        assert_eq!((home.token(), server.arrivals()), (token, 1));
    }
}

#[test]
fn a_long_secret_is_in_no_output_or_file_even_when_echoed() {
    let secret = FakeBroker::secret();
    assert_eq!(secret.len(), 180);
    for broker in Broker::ALL {
        let (server, fake, mut home) = scene(broker);
        let token = home.set("BEARERD_LOG", "trace").token();
        server.echo(500);
        let name = fake.broker.name;
        let commands: [&[&str]; 5] = [
            &["revoke", name],
            &["token", "--refused", "--json"],
            &["status"],
            &["status", "--json"],
            &["doctor"],
        ];
        let outputs = commands.map(|arguments| home.run_with_input(arguments, &token));
        let said: String = outputs.into_iter().map(|end| end.stdout + &end.stderr).collect();
        assert!(server.arrivals() > 1);
        let hidden = [&secret[..21], &secret[160..], FakeBroker::KEY];
        assert!(!hidden.iter().any(|part| holds(&said, part)), "{said}");
        assert_in_no_file(&home, &[&hidden[..], &[&token]].concat());
    }
}
