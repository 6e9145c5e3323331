//! The far side of a forwarded socket: a home that must never get a daemon, and its forwarder.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;

use bearerd_proto::{HOME_VARIABLE, SOCKET_VARIABLE};

use super::ledger::Kind;
use super::orders::{Order, OrderBook};
use super::roles::{Job, ROLES};
use super::world::{World, lock};
use crate::forwarded::Forwarder;
use crate::support::{Home, wait_until};

pub struct Far {
    forwarder: Mutex<Option<Forwarder>>,
    pub socket: PathBuf,
    pub home: Home,
}

impl Far {
    pub fn of(near: &Home) -> Self {
        let mut home = Home::empty();
        let socket = Forwarder::point(&mut home);
        Self { forwarder: Mutex::new(Some(Forwarder::start(&socket, near))), socket, home }
    }

    /// The command keeps the run's clock, and its keys: a daemon started by mistake could issue.
    pub fn move_there(&self, command: &mut Command) {
        command.env("HOME", self.home.root()).env(HOME_VARIABLE, self.home.paths().folder());
        command.env(SOCKET_VARIABLE, &self.socket);
    }
}

/// Cuts every connection of the far side, and takes its socket away during `work`.
pub fn without_forwarder(world: &World, work: impl FnOnce()) {
    let mut forwarder = lock(&world.far.forwarder);
    world.ledger().begin(Kind::ForwarderDown);
    *forwarder = None;
    work();
    *forwarder = Some(Forwarder::start(&world.far.socket, &world.home));
    world.ledger().end(Kind::ForwarderDown);
    world.ledger().count("kills of the forwarder");
}

/// Keeps the forwarder down until an order of the far side has been refused.
pub fn outlast_an_order(world: &World) {
    let wait_for_order = |what, is_wanted: fn(&Order) -> bool| {
        let began = Instant::now();
        let has_one = |book: &OrderBook| {
            let mut since = book.orders.iter().rev().take_while(|order| order.placed > began);
            since.any(|order| ROLES[order.trader].job == Job::TradeFar && is_wanted(order))
        };
        wait_until(what, || world.ledger().order_books.iter().any(has_one));
    };
    // A trader that had yet to log in would place none.
    wait_for_order("a far order", |_| true);
    without_forwarder(world, || wait_for_order("its refusal", |order| order.outcome.is_some()));
}

pub fn check_nothing_started(world: &World) {
    for file in crate::forwarded::files_of_a_daemon(&world.far.home) {
        if file.exists() {
            world.ledger().violation(format!("the far side has {}", file.display()));
        }
    }
}
