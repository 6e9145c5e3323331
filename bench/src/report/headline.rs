//! The README's few figures.

use super::table::figure;
use super::times_beside;
use crate::measure::Measure;
use crate::peers::{HYPER_MCP_REMOTE, MCP_REMOTE, NONO, OIDC_AGENT, REDIS, VAULT};

/// The README's words for a measure, its name in the table, and whom it is set beside.
const LINES: [(&str, &str, &[&str]); 7] = [
    (
        "Orders 0.3 s apart on a 30 ms link, from a program that connects for each",
        "Through the proxy, 0.3 s apart",
        &["unwrapped"],
    ),
    ("A call through `run`'s proxy, on a new connection", "Call, new connection", &[NONO]),
    ("The bridge's first reply", "First reply", &[HYPER_MCP_REMOTE, MCP_REMOTE]),
    ("The bridge's memory", "Memory after a call", &[HYPER_MCP_REMOTE, MCP_REMOTE]),
    ("`bearerd token`, above `true`", "`token`, above `true`", &[OIDC_AGENT, VAULT]),
    ("A cached fetch", "Kept connection", &[REDIS, VAULT]),
    ("The daemon's memory at rest", "Memory at rest", &[OIDC_AGENT, VAULT]),
];

pub fn render(measures: &[&Measure]) -> String {
    let line = |(words, name, peers): (&str, &str, &[&str])| {
        let measure = measures.iter().find(|measure| measure.name == name);
        let measure = measure.unwrap_or_else(|| panic!("no measure is called {name}"));
        let peers = peers.iter().filter_map(|peer| measure.against(peer));
        let leads: Vec<_> = peers.map(|peer| times_beside(peer.lead, &peer.name)).collect();
        format!("| {words} | {} | {} |\n", figure(measure.ours, measure.unit), leads.join(", "))
    };
    format!("| | bearerd | In the same run |\n|---|---|---|\n{}", LINES.map(line).concat())
}
