//! A daemon with many accounts, beside one with ten times as many.

use super::idle::restart;
use crate::contender::Contender;
use crate::daemon::{self, User};
use crate::issuer::{Issuer, USUAL};
use crate::measure::{Job, MICROS, MILLIS, Measure, SIZES};
use crate::process::Core;
use crate::rounds::{Turn, interleave, median_micros, printing, turn};

const ACCOUNTS: usize = 20;
const FETCHES: usize = 400;
const ROUNDS: usize = 41;
const RESTARTS: usize = 11;

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let issuer = Issuer::start();
    let users = SIZES.map(|(name, factor)| {
        let others = (1..ACCOUNTS * factor).map(|number| format!("a{number}"));
        let accounts: Vec<_> = others.chain([USUAL.into()]).collect();
        (name, User::of(&issuer, &accounts), accounts)
    });
    let daemons = users.each_ref().map(|(_, user, _)| user.serve());
    let fetches = users.each_ref().map(|(name, user, accounts)| {
        in_turn(name, accounts.iter().map(|account| user.contender(account)).collect())
    });
    let fetches = interleave(ROUNDS, fetches);
    let listed = daemon::name(USUAL);
    let status =
        users.iter().map(|(name, user, _)| printing(name, user.keyless(&["status"]), &listed));
    let status = interleave(ROUNDS, status);
    drop(daemons);
    let restarts = users.iter().map(|(name, user, _)| restart(name, user, &issuer));
    vec![
        Measure::new("Fetching each in turn", MICROS, fetches).grows_as(Job::Constant),
        Measure::new("`status`", MILLIS, status).grows_as(Job::Linear),
        // It reads every key in its environment.
        Measure::new("Restart", MILLIS, interleave(RESTARTS, restarts)).grows_as(Job::Linear),
    ]
}

/// Fetches one of `accounts` after another, on one connection.
fn in_turn(name: &str, accounts: Vec<Contender>) -> Turn<'static> {
    let (stream, mut buffer) = (accounts[0].connect(), accounts[0].buffer());
    turn(name, move || {
        let mut next = accounts.iter().cycle();
        median_micros(FETCHES, || next.next().expect("it cycles").fetch(&stream, &mut buffer))
    })
}
