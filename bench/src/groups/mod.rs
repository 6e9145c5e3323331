//! The measures, in groups that can be run by name.

mod bridge;
mod clients;
mod commands;
mod disk;
mod gateway;
mod idle;
mod orders;
mod proxy;
mod scale;
mod socket;
mod store;
mod stress;
mod websocket;

use crate::measure::Measure;

pub struct Group {
    pub name: &'static str,
    pub title: &'static str,
    pub run: fn() -> Vec<Measure>,
}

pub const GROUPS: [Group; 12] = [
    Group { name: "socket", title: "The socket", run: socket::run },
    Group { name: "commands", title: "Commands", run: commands::run },
    Group { name: "idle", title: "At rest, and starting", run: idle::run },
    Group { name: "stress", title: "Beside trouble", run: stress::run },
    Group { name: "scale", title: "Ten times the size", run: scale::run },
    Group { name: "clients", title: "Client libraries", run: clients::run },
    Group { name: "store", title: "The store", run: store::run },
    Group { name: "gateway", title: "The gateway of `run`", run: gateway::run },
    Group { name: "proxy", title: "The proxy of `run`", run: proxy::run },
    Group { name: "orders", title: "Orders under `run`", run: orders::run },
    Group { name: "websocket", title: "A websocket under `run`", run: websocket::run },
    Group { name: "bridge", title: "The bridge", run: bridge::run },
];
