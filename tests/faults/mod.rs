//! The fault run: clients and traders at work, a seeded series of faults, and the promises checked
//! throughout. `docs/testing.md` has its rules, and `CONTRIBUTING.md` its variables.
//!
//! The seed fixes the faults and their order. What each one interrupts is up to the scheduler.

mod authority;
mod bridges;
mod brokers;
mod call_oracle;
mod calls;
mod clients;
mod director;
mod far;
mod issuers;
mod leaks;
mod ledger;
mod oracle;
mod order_oracle;
mod orders;
mod pastes;
mod probes;
mod roles;
mod runs;
mod traders;
mod websocket_oracle;
mod websockets;
mod world;

use std::{env, thread};

use self::director::Director;
use self::world::World;
use crate::support::BEARERD;

/// A run in which one of these figures is zero has left a rule untried.
const MUST_HAPPEN: [&str; 20] = [
    "tokens served",
    "calls through a bridge",
    "slot writes acknowledged",
    "orders that ran: by the proxy, on a new connection",
    "orders that ran: by the proxy, on a kept connection",
    "orders blocked",
    "frames to a broker",
    "frames to a program",
    "stale tokens replaced",
    "websockets ended by a kill of run",
    "pastes acknowledged",
    "pasted tokens served after a kill",
    "readings of the call log",
    "rows: sent",
    "rows: unknown",
    "rows: unsent",
    "rows: blocked",
    "kills of the forwarder",
    "tokens shared with the far side",
    "orders that ran: from the far side",
];
/// These take luck, which a run of [`LONG_RUN`] kills has.
const MUST_HAPPEN_IN_A_LONG_RUN: [&str; 3] = [
    "pastes cut off by a kill",
    "frames repeated after a refusal",
    "orders that lay in a frozen proxy",
];
const LONG_RUN: u64 = 300;

fn number(variable: &str, default: u64) -> u64 {
    let parse = |text: String| text.trim().parse().ok();
    let value = env::var(variable).map_or(Some(default), parse);
    value.unwrap_or_else(|| panic!("set {variable} to a whole number"))
}

#[test]
fn the_promises_hold_under_faults() {
    run(false);
}

#[test]
#[ignore = "needs root; .ci/privileged runs it"]
fn the_promises_hold_with_disk_faults_too() {
    run(true);
}

fn run(with_disk: bool) {
    let (seed, kills) = (number("FAULTS_SEED", 1), number("FAULTS_KILLS", 8));
    let orders = number("FAULTS_ORDERS", 0);
    let world =
        World::new(env::var("FAULTS_BINARY").unwrap_or_else(|_| BEARERD.into()), seed, with_disk);
    // The call log grows with the run.
    world.disk.iter().for_each(|disk| disk.resize(16 + kills / 16 + orders / 1000));
    println!("FAULTS_SEED={seed} FAULTS_KILLS={kills} FAULTS_ORDERS={orders}");
    thread::scope(|scope| {
        let mut director = Director::new(&world, seed);
        clients::start(scope, &world);
        scope.spawn(|| probes::record_lag(&world));
        director.storm(kills, orders);
        director.calm(4 + kills / 4);
    });
    (0..world.programs.len()).for_each(|number| runs::finish(&world, number));
    // The daemon writes the rows that it still holds.
    assert!(world.command(0, &["stop"]).output().unwrap().status.success());
    let rows = calls::read_all(&world);
    leaks::check_files(&world);
    far::check_nothing_started(&world);
    let mut ledger = world.ledger();
    let length = ledger.began.elapsed();
    oracle::judge(&mut ledger);
    order_oracle::judge(&mut ledger);
    websocket_oracle::judge(&mut ledger);
    call_oracle::judge(&mut ledger, &rows);
    ledger.figures.iter().for_each(|(what, count)| println!("{count:>9} {what}"));
    println!("{:>9} promises broken, in {length:.0?}", ledger.violations.len());
    ledger.assert_clean();
    let by_luck = MUST_HAPPEN_IN_A_LONG_RUN.into_iter().filter(|_| kills >= LONG_RUN);
    for figure in MUST_HAPPEN.into_iter().chain(by_luck) {
        assert!(ledger.figures.contains_key(figure), "the run had no {figure}");
    }
}
