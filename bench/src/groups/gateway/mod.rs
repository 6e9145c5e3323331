//! The latency that the gateway of `run` adds to a call, beside what nginx's `proxy_pass` adds.

mod nginx;

use self::nginx::NGINX;
use crate::caller::{Caller, QUOTE, Way};
use crate::daemon::{BEARERD, User};
use crate::measure::{MEBIBYTES, MICROS, Measure};
use crate::process::Core;
use crate::rounds::{Series, interleave, turn};
use crate::wrapped::{self, Wrapped, rows};

const ROUNDS: usize = 41;
/// The name of a reply, its size, and the calls in a turn.
const REPLIES: [(&str, usize, usize); 2] = [("1 KB", 1000, 200), ("5 MB", 5_000_000, 5)];

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let broker = wrapped::broker(None, &REPLIES.map(|(_, size, _)| size));
    let user = User::usual(&broker);
    let _daemon = user.server();
    let (ours, (_nginx, theirs)) =
        (Wrapped::by_bearerd(&user), nginx::start(&user, broker.address()));

    let compare = |(name, size, calls)| {
        let direct = Way::plain(broker.address());
        let ways = [(BEARERD, ours.by_base_url()), (NGINX, theirs.clone()), ("direct", direct)];
        let turns = ways.map(|(name, way)| {
            let mut caller = Caller::new(way, QUOTE, rows(size));
            turn(name, move || caller.median_of(calls, Caller::time_a_call))
        });
        let mut times = interleave(ROUNDS, turns);
        let direct = times.pop().expect("it took part");
        let added = times.into_iter().map(|Series { name, figures }| {
            let figures = figures.iter().zip(&direct.figures).map(|(time, direct)| time - direct);
            Series { name, figures: figures.collect() }
        });
        Measure::new(&format!("Latency added to a {name} reply"), MICROS, added).within(NGINX, 1.5)
    };
    let mut measures = Vec::from(REPLIES.map(compare));
    let peak = ours.process.own_mebibytes("VmHWM");
    measures.push(Measure::alone("Peak resident memory of `run`", MEBIBYTES, peak).at_most(10.0));
    measures
}
