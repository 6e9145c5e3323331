//! A slot in the daemon through the Rust client, beside a Redis that syncs each write.

use bearerd_client::{CredentialStore, DaemonStore};

use crate::daemon::{BEARERD, User};
use crate::measure::{MICROS, Measure};
use crate::peers::{Peer, REDIS, Redis};
use crate::process::Core;
use crate::rounds::{interleave, median_micros, turn};
use crate::sample;

const TEXT_BYTES: usize = 2000;
const ROUNDS: usize = 21;
const LOADS: usize = 100;
/// An even number, so that a turn ends on the second text.
const SAVES: usize = 6;

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let (user, redis) = (User::with_variables(Vec::new()), Redis::durable());
    let _servers = (user.serve(), redis.server());
    let slot = DaemonStore::new(user.client(), "slot").expect("the name is valid");
    // Two, since SQLite does not write a page that has not changed.
    let texts =
        ["first", "second"].map(|name| sample::token(&mut sample::random(name), TEXT_BYTES));
    let sets = texts.each_ref().map(|text| redis.set(text));

    let (stream, mut buffer) = (sets[0].connect(), sets[0].buffer());
    let (mut next_text, mut next_set) = (texts.iter().cycle(), sets.iter().cycle());
    let mut save = || slot.save(next_text.next().cloned()).expect("it is saved");
    let mut set = || next_set.next().expect("it cycles").fetch(&stream, &mut buffer);
    let saves = [
        turn(BEARERD, || median_micros(SAVES, &mut save)),
        turn(REDIS, || median_micros(SAVES, &mut set)),
    ];
    let saves = interleave(ROUNDS, saves);

    let get = redis.get(&texts[1]);
    let load = || assert!(slot.load().expect("it is read").as_ref() == Some(&texts[1]));
    let loads = [turn(BEARERD, || median_micros(LOADS, load)), turn(REDIS, || get.kept_micros())];
    vec![
        Measure::new("Load", MICROS, interleave(ROUNDS, loads)),
        Measure::new("Save, synced", MICROS, saves),
    ]
}
