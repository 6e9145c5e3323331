//! The latency that the gateway of `run` adds to a call, beside what nginx's `proxy_pass` adds.

mod nginx;

use crate::caller::{Caller, ORDER, QUOTE, REPLY_BYTES, Way};
use crate::daemon::{BEARERD, User};
use crate::measure::{Job, MICROS, Measure, TENFOLD};
use crate::peers::NGINX;
use crate::process::Core;
use crate::rounds::interleave;
use crate::wrapped::{self, Wrapped};

const ROUNDS: usize = 41;
const CALLS_A_TURN: usize = 200;
const LARGE_REPLY_BYTES: usize = 5_000_000;
const LARGE_CALLS_A_TURN: usize = 5;

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    let broker = wrapped::broker(None, &[REPLY_BYTES, 10 * REPLY_BYTES, LARGE_REPLY_BYTES]);
    let user = User::usual(&broker);
    wrapped::lift_limits(&user, &[QUOTE, ORDER]);
    let _daemon = user.server();
    let (run, (_nginx, nginx)) =
        (Wrapped::by_bearerd(&user), nginx::start(&user, broker.address()));
    let (ours, direct) = (run.by_base_url(), Way::plain(broker.address()));

    // Each is followed by direct calls of the same size, whose time is taken off.
    let added = |title, call, calls, contenders: &[(&str, &Way, usize)]| {
        let turns = contenders.iter().flat_map(|&(name, way, size)| {
            [way, &direct].map(|way| Caller::new(way, call, size).kept_turn(name, calls))
        });
        let times = interleave(ROUNDS, turns);
        Measure::new(title, MICROS, times.chunks(2).map(|pair| pair[0].less(&pair[1])))
    };
    let small = [
        (BEARERD, &ours, REPLY_BYTES),
        (NGINX, &nginx, REPLY_BYTES),
        (TENFOLD, &ours, 10 * REPLY_BYTES),
    ];
    let large = [(BEARERD, &ours, LARGE_REPLY_BYTES), (NGINX, &nginx, LARGE_REPLY_BYTES)];
    // The log sums up reads, while each order has a row of its own.
    let calls = [("Added to a 1 KB quote", QUOTE), ("Added to a 1 KB order", ORDER)];
    let mut measures = Vec::from(calls.map(|(title, call)| {
        added(title, call, CALLS_A_TURN, &small).within(NGINX, 1.5).grows_as(Job::Linear)
    }));
    measures.push(added("Added to 5 MB", QUOTE, LARGE_CALLS_A_TURN, &large));
    measures.extend(super::read_only::measures(&user, Wrapped::by_base_url));
    measures
}
