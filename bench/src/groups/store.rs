//! A slot in the daemon through the Rust client, beside a Redis that syncs each write and a file.

use bearerd_client::{CredentialStore, DaemonStore, FileStore};

use crate::contender::Contender;
use crate::daemon::{BEARERD, User};
use crate::measure::{MICROS, Measure};
use crate::peers::{Peer, REDIS, Redis};
use crate::process::Core;
use crate::rounds::{Turn, interleave, median_micros, turn};

const FILE: &str = "our file store";
const ROUNDS: usize = 21;
const LOADS: usize = 100;
const SAVES: usize = 6;

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let (user, redis) = (User::with_variables(Vec::new()), Redis::durable());
    let _servers = (user.serve(), redis.server());
    let slot = DaemonStore::new(user.client(), "slot").expect("the name is valid");
    let file = FileStore::new(user.paths.folder().join("slot")).expect("the path is valid");
    let stores: [(_, &dyn CredentialStore); 2] = [(BEARERD, &slot), (FILE, &file)];

    let mut measures = Vec::new();
    for kilobytes in [2, 20] {
        // Two, since SQLite does not write a page that has not changed.
        let texts = ["a", "b"].map(|letter| letter.repeat(kilobytes * 1000));
        let sets = texts.each_ref().map(|text| redis.set(text));
        let saves = stores.map(|(name, store)| saving(name, store, &texts));
        let saves = interleave(ROUNDS, saves.into_iter().chain([setting(&sets)]));
        let get = redis.get(&texts[1]);
        let loads = stores.map(|(name, store)| loading(name, store, &texts[1]));
        let loads =
            interleave(ROUNDS, loads.into_iter().chain([turn(REDIS, || get.kept_micros())]));
        measures.push(Measure::new(&format!("Load {kilobytes} KB"), MICROS, loads));
        measures.push(Measure::new(&format!("Save {kilobytes} KB, synced"), MICROS, saves));
    }
    measures
}

fn loading<'a>(name: &str, store: &'a dyn CredentialStore, text: &'a str) -> Turn<'a> {
    let load = move || assert!(store.load().expect("it is read").as_deref() == Some(text));
    turn(name, move || median_micros(LOADS, load))
}

/// Ends on the second text.
fn saving<'a>(name: &str, store: &'a dyn CredentialStore, texts: &'a [String; 2]) -> Turn<'a> {
    let mut next = texts.iter().cycle();
    turn(name, move || {
        median_micros(SAVES, || store.save(next.next().cloned()).expect("it is saved"))
    })
}

fn setting(sets: &[Contender; 2]) -> Turn<'_> {
    let (stream, mut buffer, mut next) = (sets[0].connect(), sets[0].buffer(), sets.iter().cycle());
    turn(REDIS, move || {
        median_micros(SAVES, || next.next().expect("it cycles").fetch(&stream, &mut buffer))
    })
}
