//! A cached fetch on the socket, by one client and by a crowd.

use super::disk;
use crate::contender::Contender;
use crate::crowd::{self, Connection};
use crate::daemon::User;
use crate::issuer::Issuer;
use crate::measure::{MICROS, Measure, PER_SECOND};
use crate::peers::{self, OIDC_AGENT, REDIS, VAULT};
use crate::process::Core;
use crate::rounds::{Series, interleave, turn};

const LONE_ROUNDS: usize = 61;
const CROWD_ROUNDS: usize = 15;
const CROWD: usize = 64;

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let issuer = Issuer::start();
    let (user, peers) = (User::usual(&issuer), peers::all(&issuer));
    let mut servers = vec![user.server()];
    servers.push(peers::echo(&servers[0].contender));
    servers.extend(peers.iter().map(|peer| peer.server()));
    let issued = issuer.calls();
    let all: Vec<_> = servers.iter().map(|server| &server.contender).collect();
    let keeping: Vec<_> = all.iter().copied().filter(|one| one.keeps_connections).collect();

    let kept = compare(LONE_ROUNDS, &keeping, Contender::kept_micros);
    Core::Other.enter();
    let kept_crowd =
        compare(CROWD_ROUNDS, &keeping, |one| crowd::rate(one, CROWD, Connection::Kept));
    let connecting_crowd =
        compare(CROWD_ROUNDS, &all, |one| crowd::rate(one, CROWD, Connection::NewEachTime));
    Core::Servers.enter();
    disk::assert_fetches_touch_no_file(&user, all[0]);
    assert_eq!(issuer.calls(), issued, "every fetch was a cached one");
    let crowd = |name, rates| {
        let measure = Measure::new(name, PER_SECOND, rates);
        measure.level_with(REDIS).beats(OIDC_AGENT, 2.0).beats(VAULT, 2.0)
    };
    vec![
        Measure::new("Kept connection", MICROS, kept),
        crowd("64 kept clients", kept_crowd),
        crowd("64 connecting clients", connecting_crowd),
    ]
}

fn compare(rounds: usize, contenders: &[&Contender], figure: fn(&Contender) -> f64) -> Vec<Series> {
    interleave(rounds, contenders.iter().map(|&one| turn(one.name, move || figure(one))))
}
