//! The fault run: clients and traders at work, a seeded series of faults, and the promises checked
//! throughout. `docs/testing.md` has its rules, and `CONTRIBUTING.md` its variables.
//!
//! The seed fixes the faults and their order. What each one interrupts is up to the scheduler.

mod authority;
mod bridges;
mod brokers;
mod clients;
mod director;
mod issuers;
mod leaks;
mod ledger;
mod oracle;
mod order_oracle;
mod orders;
mod probes;
mod traders;
mod world;

use std::{env, thread};

use self::director::Director;
use self::world::World;
use crate::support::BEARERD;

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
    let world =
        World::new(env::var("FAULTS_BINARY").unwrap_or_else(|_| BEARERD.into()), seed, with_disk);
    println!("FAULTS_SEED={seed} FAULTS_KILLS={kills}");
    thread::scope(|scope| {
        let mut director = Director::new(&world, seed);
        clients::start(scope, &world);
        scope.spawn(|| probes::record_lag(&world));
        director.storm(kills);
        director.calm(4 + kills / 4);
    });
    leaks::check_files(&world);
    oracle::judge(&mut world.ledger());
    order_oracle::judge(&mut world.ledger());
    println!("{:#?}", world.ledger().figures);
    world.ledger().assert_clean();
}
