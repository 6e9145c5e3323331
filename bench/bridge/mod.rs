//! `bearerd mcp` beside mcp-remote, between the same host and the same server.
//!
//! Pairs are always ours, then theirs. Nothing is pinned, since Node has threads to use other cores.

mod home;
mod host;
mod server;

use std::time::Duration;

use self::home::Home;
use self::host::{Host, Load};
use crate::process::Process;
use crate::rounds::{interleave, median, ratios};
use crate::verdict::Verdict;

const ROUNDS: usize = 11;
const TURN: Duration = Duration::from_millis(250);
/// Lets Node compile its hot code.
const WARM_UP: Duration = Duration::from_secs(2);
const QUIET: Duration = Duration::from_secs(1);

const TIMES_SOONER: f64 = 30.0;
const TIMES_SMALLER: f64 = 15.0;
const TIMES_THE_CALLS: f64 = 3.0;

const SMALL: usize = 256;
const LARGE: usize = 1 << 20;
const LOADS: [Load; 5] = [
    Load { name: "256 B as JSON, one at a time", size: SMALL, in_flight: 1, streamed: false },
    Load { name: "256 B, one at a time", size: SMALL, in_flight: 1, streamed: true },
    Load { name: "256 B, 32 at once", size: SMALL, in_flight: 32, streamed: true },
    Load { name: "1 MiB, one at a time", size: LARGE, in_flight: 1, streamed: true },
    Load { name: "1 MiB, 8 at once", size: LARGE, in_flight: 8, streamed: true },
];

pub fn run() -> Vec<Verdict> {
    let home = Home::logged_in();
    first_reply_without_daemon(&home);
    let daemon = home.serve();
    let mut verdicts = vec![first_reply(&home)];
    let mut hosts =
        [home.our_bridge(), home.mcp_remote()].map(|mut bridge| Host::open(&mut bridge));
    for host in &mut hosts {
        host.call_for(Duration::ZERO, LOADS[1]);
    }
    verdicts.push(memory("after one call", &hosts, &daemon));
    verdicts.extend(LOADS.map(|load| calls(load, &mut hosts)));
    verdicts.push(memory("after all calls", &hosts, &daemon));
    verdicts
}

fn first_reply_without_daemon(home: &Home) {
    let turn = |_| {
        home.stop_daemon();
        Host::open(&mut home.our_bridge()).first_reply.as_secs_f64() * 1e3
    };
    let times: Vec<_> = (0..ROUNDS).map(turn).collect();
    home.stop_daemon();
    println!("first reply, starting the daemon too: bearerd {:.1} ms", median(&times));
}

fn first_reply(home: &Home) -> Verdict {
    let [ours, theirs] =
        interleave(ROUNDS, &mut [home.our_bridge(), home.mcp_remote()], |bridge| {
            Host::open(bridge).first_reply.as_secs_f64() * 1e3
        });
    let [low, lead, high] = ratios(&theirs, &ours);
    println!(
        "first reply: bearerd {:.1} ms, mcp-remote {:.1} ms; {lead:.1}x sooner ({low:.1} to {high:.1})",
        median(&ours),
        median(&theirs),
    );
    verdict("time to the first reply", lead, TIMES_SOONER)
}

fn memory(when: &str, hosts: &[Host; 2], daemon: &Process) -> Verdict {
    std::thread::sleep(QUIET);
    let [ours, theirs] = hosts.each_ref().map(|host| host.bridge.mebibytes("VmRSS"));
    let (daemon, lead) = (daemon.mebibytes("VmRSS"), theirs / ours);
    println!(
        "memory {when}: bearerd {ours:.1} MiB (and one daemon for all bridges, {daemon:.1} MiB), mcp-remote {theirs:.1} MiB; {lead:.1}x less",
    );
    verdict(&format!("memory {when}"), lead, TIMES_SMALLER)
}

fn calls(load: Load, hosts: &mut [Host; 2]) -> Verdict {
    for host in &mut *hosts {
        host.call_for(WARM_UP, load);
    }
    let [ours, theirs] = interleave(ROUNDS, hosts, |host| host.call_for(TURN, load));
    let [low, lead, high] = ratios(&ours, &theirs);
    println!(
        "calls a second, {}: bearerd {:.0}, mcp-remote {:.0}; {lead:.1}x ({low:.1} to {high:.1})",
        load.name,
        median(&ours),
        median(&theirs),
    );
    verdict(&format!("time a call, {}", load.name), lead, TIMES_THE_CALLS)
}

/// A lead, as the share of mcp-remote's cost that is left. The limit is rounded down.
fn verdict(measure: &str, lead: f64, target: f64) -> Verdict {
    let measure = format!("{measure}, % of mcp-remote's");
    Verdict { measure, figure: 100.0 / lead, at_most: (10_000.0 / target).floor() / 100.0 }
}
