//! A daemon does not make way while `config.toml` would cost its successor anything.

use crate::credential_store::scene::Scene;
use crate::support::{Broker, FakeBroker, FakeLs, Home, assert_says};

/// An issuer that only `config.toml` defines.
pub struct Acme {
    broker: FakeBroker,
    pub entry: String,
    _server: FakeLs,
}

impl Acme {
    /// Has `program` start a daemon with the account's keys, which later commands lack.
    pub fn in_daemon(home: &mut Home, program: &str) -> Self {
        let server = FakeLs::start();
        let entry = format!(
            "[issuer.acme]\ntoken_url = '{}/oauth2/token'\n\
             client_authentication = 'client_secret_post'\n",
            server.origin()
        );
        home.configure(&entry);
        home.set("ACME_CLIENT_ID", FakeBroker::KEY).set("ACME_CLIENT_SECRET", FakeBroker::secret());
        assert!(
            home.set("ACME_MARKET", "paper")
                .program(program)
                .arg("start")
                .status()
                .unwrap()
                .success()
        );
        home.unset("ACME_CLIENT_ID").unset("ACME_CLIENT_SECRET").unset("ACME_MARKET");
        Self { broker: FakeBroker::on(&server, Broker::TOSS), entry, _server: server }
    }

    /// `restart` fails for a typo and for a removed entry, and keeps the keys once that is mended.
    pub fn assert_no_restart_loses_it(&self, home: &Home) {
        let daemon = home.status().pid;
        for (text, why) in [
            (format!("{}scoop = 'a'", self.entry), "config.toml, line 4"),
            (format!("{}scope = 'a", self.entry), "config.toml, line 4"),
            (String::new(), "bearerd forget"),
        ] {
            home.configure(text);
            assert_says(&home.run(&["restart"]).failure(78), &["would lack", why]);
            assert_eq!(home.status().pid, daemon);
            home.configure(&self.entry);
            home.status();
        }
        home.run(&["restart"]).success();
        assert_ne!(home.status().pid, daemon);
        assert!(self.broker.accepts(&home.run(&["token", "acme"]).success()));
    }
}

#[test]
fn restart_never_loses_the_keys_of_a_configured_issuer() {
    let mut home = Home::empty();
    Acme::in_daemon(&mut home, crate::support::BEARERD).assert_no_restart_loses_it(&home);
}

#[cfg(unix)]
#[test]
fn serve_does_not_take_over_at_the_cost_of_an_account() {
    let mut home = Home::empty();
    let acme = Acme::in_daemon(&mut home, crate::support::BEARERD);
    home.configure(format!("{}scoop = 'a'", acme.entry));
    assert_says(&home.run(&["serve"]).failure(78), &["goes on serving"]);
    assert!(acme.broker.accepts(&home.wire().token("acme").unwrap().access_token));
}

#[test]
fn a_typo_that_loses_nothing_does_not_block_a_restart() {
    let mut home = Home::empty();
    let acme = Acme::in_daemon(&mut home, crate::support::BEARERD);
    home.configure(format!("{}[issuer.other]\nscoop = 'a'", acme.entry));
    home.run(&["restart"]).success();
    assert!(acme.broker.accepts(&home.wire().token("acme").unwrap().access_token));
}

#[test]
fn restart_never_loses_a_logins_variable_or_last_good_entry() {
    let mut scene = Scene::new();
    let entry = "client_id = 'fixed'\nclient_secret_variable = 'APP_SECRET'\nmachine = true";
    scene.configure(entry);
    scene.home.set("APP_SECRET", "the-clients-own-secret").run(&["start"]).success();
    scene.home.unset("APP_SECRET");
    scene.configure(&format!("{entry}\nscoop = 'a'"));
    assert_says(&scene.home.run(&["restart"]).failure(78), &["last good", "config.toml, line 5"]);
    scene.configure(entry);
    scene.home.run(&["restart"]).success();
    assert_eq!(scene.token().success(), "access-1");
}
