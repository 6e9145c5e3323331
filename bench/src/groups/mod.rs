//! The measures, in groups that can be run by name. What a user feels most comes first.

mod accounts;
mod bridge;
mod calls;
mod clients;
mod commands;
mod disk;
mod forwarded;
mod gateway;
mod idle;
mod migrate;
mod orders;
mod pasted;
mod proxy;
mod read_only;
mod socket;
mod store;
mod websocket;

use crate::measure::Measure;

pub struct Group {
    pub name: &'static str,
    pub title: &'static str,
    pub run: fn() -> Vec<Measure>,
}

pub const GROUPS: [Group; 15] = [
    Group { name: "orders", title: "Orders on a 30 ms link", run: orders::run },
    Group { name: "proxy", title: "The proxy", run: proxy::run },
    Group { name: "gateway", title: "By base URL", run: gateway::run },
    Group { name: "websocket", title: "A websocket", run: websocket::run },
    Group { name: "bridge", title: "The bridge", run: bridge::run },
    Group { name: "commands", title: "Commands", run: commands::run },
    Group { name: "calls", title: "10,000 logged calls", run: calls::run },
    Group { name: "migrate", title: "20 MCP entries", run: migrate::run },
    Group { name: "pasted", title: "A pasted token", run: pasted::run },
    Group { name: "accounts", title: "20 accounts", run: accounts::run },
    Group { name: "idle", title: "The daemon", run: idle::run },
    Group { name: "socket", title: "A cached fetch", run: socket::run },
    Group { name: "forwarded", title: "Through ssh", run: forwarded::run },
    Group { name: "clients", title: "Client libraries", run: clients::run },
    Group { name: "store", title: "A 2 KB slot", run: store::run },
];
