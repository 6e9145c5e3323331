//! A daemon with 1,000 accounts, one with 5,000 connections, and a token of 4,000 bytes.

use std::os::unix::net::UnixStream;

use super::commands::{above_true, printing};
use super::idle::restart;
use crate::contender::{Contender, Server};
use crate::crowd::{self, Connection};
use crate::daemon::{self, BEARERD, User};
use crate::issuer::{self, Issuer, LONG, USUAL};
use crate::measure::{MEBIBYTES, MICROS, MILLIS, Measure, PER_SECOND, Unit};
use crate::peers::{self, FLOOR};
use crate::process::Core;
use crate::rounds::{Turn, interleave, median_micros, turn};

const SMALL: &str = "the usual size";
const ACCOUNTS: usize = 1000;
const CONNECTIONS: usize = 5000;
const ROUNDS: usize = 61;
const FEW_ROUNDS: usize = 11;
/// What "the same time" leaves to noise.
const SAME: f64 = 1.1;

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let issuer = Issuer::start();
    let mut measures = accounts(&issuer);
    measures.push(long_token(&issuer));
    measures.extend(connections(&issuer));
    measures
}

fn accounts(issuer: &Issuer) -> Vec<Measure> {
    let others = (1..ACCOUNTS).map(|number| format!("a{number}"));
    let accounts: Vec<_> = others.chain([USUAL.into()]).collect();
    let (large, small) = (User::of(issuer, &accounts), User::usual(issuer));
    let servers = [large.server(), small.server()];
    let all: Vec<_> = accounts.iter().map(|account| large.contender(account)).collect();
    let one = vec![servers[1].contender.clone(); ACCOUNTS];
    let fetches = interleave(ROUNDS, [in_turn(BEARERD, &all), in_turn(SMALL, &one)]);
    let memory = servers[0].process.mebibytes("VmRSS");

    let (name, token) = (daemon::name(USUAL), issuer::token(USUAL));
    let command = |words: &[&str], expected| {
        let both = [(BEARERD, &large), (SMALL, &small)];
        let turns = both.map(|(who, user)| printing(who, user.keyless(words), expected));
        let times = above_true(ROUNDS, turns);
        Measure::new(&format!("1,000 accounts: `{}`", words[0]), MILLIS, times)
    };
    let commands = [command(&["token", &name], &token), command(&["status"], &name)];
    drop(servers);
    let restarts = [restart(BEARERD, &large, issuer), restart(SMALL, &small, issuer)];
    let restarts = interleave(FEW_ROUNDS, restarts);

    let mut measures = vec![
        Measure::new("1,000 accounts: fetch, each in turn", MICROS, fetches).within(SMALL, SAME),
        Measure::alone("1,000 accounts: resident memory", MEBIBYTES, memory),
        Measure::new("1,000 accounts: restart to the first token", MILLIS, restarts),
    ];
    measures.extend(commands);
    measures
}

/// Fetches each of `accounts` once, on one connection.
fn in_turn<'a>(name: &str, accounts: &'a [Contender]) -> Turn<'a> {
    let (stream, mut buffer) = (accounts[0].connect(), accounts[0].buffer());
    let mut next = accounts.iter().cycle();
    turn(name, move || {
        median_micros(accounts.len(), || {
            next.next().expect("it cycles").fetch(&stream, &mut buffer);
        })
    })
}

fn long_token(issuer: &Issuer) -> Measure {
    let user = User::of(issuer, &[LONG]);
    let _daemon = user.serve();
    let ours = user.contender(LONG);
    let floor = peers::echo(&ours);
    let turns = [&ours, &floor.contender].map(|one| turn(one.name, || one.kept_micros()));
    Measure::new("4,000-byte token: fetch", MICROS, interleave(ROUNDS, turns)).within(FLOOR, 1.2)
}

fn connections(issuer: &Issuer) -> Vec<Measure> {
    let users = [(); 2].map(|()| User::usual(issuer));
    let servers = users.each_ref().map(User::server);
    let [Server { contender: large, process }, Server { contender: small, .. }] = &servers;
    let (before, mut buffer) = (process.mebibytes("RssAnon"), large.buffer());
    let used_once = |_| {
        let stream = large.connect();
        large.fetch(&stream, &mut buffer);
        stream
    };
    let open: Vec<UnixStream> = (0..CONNECTIONS).map(used_once).collect();
    let each = (process.mebibytes("RssAnon") - before) * 1024.0 / CONNECTIONS as f64;
    let turns = [turn(BEARERD, || large.kept_micros()), turn(SMALL, || small.kept_micros())];
    let fetches = interleave(ROUNDS, turns);
    open.iter().for_each(|stream| large.fetch(stream, &mut buffer));
    drop(open);

    let floor = peers::echo(large);
    Core::Other.enter();
    let crowds = [large, &floor.contender]
        .map(|one| turn(one.name, || crowd::rate(one, CONNECTIONS, Connection::Kept)));
    vec![
        Measure::new("5,000 open connections: fetch", MICROS, fetches).within(SMALL, SAME),
        Measure::alone("5,000 open connections: memory of each", Unit::Cost("KiB"), each)
            .at_most(8.0),
        Measure::new("5,000 clients at once", PER_SECOND, interleave(FEW_ROUNDS, crowds)),
    ]
}
