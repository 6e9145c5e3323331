//! `bearerd token`, from starting the process to its end.

use crate::daemon::{BEARERD, User};
use crate::issuer::{self, Issuer, USUAL};
use crate::measure::{MILLIS, Measure};
use crate::peers::{self, OIDC_AGENT};
use crate::process::{self, Core};
use crate::rounds::{interleave, printing, time_printing, turn};

const ROUNDS: usize = 101;
const COLD_ROUNDS: usize = 11;

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let issuer = Issuer::start();
    let (user, token) = (User::usual(&issuer), issuer::token(USUAL));
    let warm = beside_peers(&user, &issuer, &token);
    let cold = turn(BEARERD, || {
        user.stop_daemon();
        time_printing(&mut user.bearerd(&["token"]), &token)
    });
    vec![
        warm,
        Measure::new("`token`, starting the daemon", MILLIS, interleave(COLD_ROUNDS, [cold])),
    ]
}

fn beside_peers(user: &User, issuer: &Issuer, token: &str) -> Measure {
    let peers = peers::all(issuer);
    let _servers: Vec<_> = peers.iter().map(|peer| peer.server()).chain([user.server()]).collect();
    let mut turns = vec![printing(BEARERD, user.bearerd(&["token"]), token)];
    turns.extend(peers.iter().map(|peer| printing(peer.name(), peer.token_command(), token)));
    turns.push(printing("true", process::command("true", "/".as_ref()), ""));
    let mut times = interleave(ROUNDS, turns);
    let floor = times.pop().expect("it came last").median();
    times.iter_mut().flat_map(|series| &mut series.figures).for_each(|figure| *figure -= floor);
    Measure::new("`token`, above `true`", MILLIS, times).beats(OIDC_AGENT, 2.0)
}
