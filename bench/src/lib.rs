//! Measures the bearerd binary beside its peers, in one run. `bench/run` installs them and starts this.
//!
//! Every reply is checked, and a wrong one ends the run with a panic.

#![cfg(target_os = "linux")]

mod caller;
mod contender;
mod crowd;
mod daemon;
mod groups;
mod http;
mod issuer;
mod measure;
mod peers;
mod process;
mod report;
mod rounds;
mod sample;
#[path = "../../tests/support/tls.rs"]
mod tls;
mod wrapped;

use std::process::ExitCode;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::groups::GROUPS;
use crate::report::Report;

const PUBLISH: &str = "--publish";

/// Runs the groups that the arguments name, or all. Fails if a target is missed.
pub fn main() -> ExitCode {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let publish = words == [PUBLISH];
    let named = if publish { &[] } else { &words[..] };
    let known = GROUPS.each_ref().map(|group| group.name);
    if !named.iter().all(|name| known.contains(&name.as_str())) {
        eprintln!("usage: bench/run [{PUBLISH} | GROUP...]\ngroups: {}", known.join(", "));
        return ExitCode::from(2);
    }
    let descriptors = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: descriptors, maximum: descriptors })
        .expect("a soft limit may rise to the hard one");

    let mut report = Report::begin();
    for group in &GROUPS {
        if named.is_empty() || named.iter().any(|name| name == group.name) {
            // On a thread of its own, so that its pinning ends with it.
            let measures = std::thread::spawn(group.run).join().expect("the group runs to its end");
            report.add(group.title, measures);
        }
    }
    report.finish(publish)
}
