//! The README's few figures.

use super::table::figure;
use super::times;
use crate::measure::Measure;
use crate::peers::{OIDC_AGENT, REDIS, VAULT};

/// The README's words for a measure, its name in the tables, and whom it is set beside.
const LINES: [(&str, &str, &[&str]); 6] = [
    (
        "An order on a 30 ms link, from a program that connects for each",
        "0.3 s after the last, through the proxy",
        &["unwrapped"],
    ),
    (
        "A call through `run`'s proxy, on a kept connection",
        "A call on a kept connection",
        &["nono"],
    ),
    ("The bridge's first reply", "Start to the first reply", &["mcp-remote"]),
    ("`bearerd token`, above `true`", "`token`", &[OIDC_AGENT, VAULT]),
    ("A cached fetch", "Fetch on a kept connection", &[REDIS, VAULT]),
    ("Memory at rest", "Resident memory at rest", &[OIDC_AGENT, VAULT]),
];

pub fn render(measures: &[&Measure]) -> String {
    let line = |(words, name, peers): (&str, &str, &[&str])| {
        let measure = measures.iter().find(|measure| measure.name == name);
        let measure = measure.unwrap_or_else(|| panic!("no measure is called {name}"));
        let peers = peers.iter().filter_map(|peer| measure.against(peer));
        let leads: Vec<_> =
            peers.map(|peer| format!("{} than {}", times(peer.lead), peer.name)).collect();
        format!("| {words} | {} | {} |\n", figure(measure.ours, measure.unit), leads.join(", "))
    };
    format!("| | bearerd | In the same run |\n|---|---|---|\n{}", LINES.map(line).concat())
}
