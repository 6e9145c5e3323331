//! What each program behind a `bearerd run` does. A program's number is its place in [`ROLES`].

use std::sync::LazyLock;

use super::brokers::APIS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Job {
    /// Places one order after another.
    Trade,
    /// The same, in a read-only run.
    TradeReadOnly,
    /// The same, on the far side of the forwarded socket.
    TradeFar,
    /// Is frozen for longer than an order may wait, again and again.
    TradeFrozen,
    /// Keeps a websocket open.
    Listen,
}

#[derive(Clone, Copy, Debug)]
pub struct Role {
    pub job: Job,
    /// Its place in [`APIS`].
    pub broker: usize,
    /// It names its broker's own origin, and so speaks TLS to the proxy.
    pub uses_proxy: bool,
}

pub static ROLES: LazyLock<Vec<Role>> = LazyLock::new(|| {
    let mut roles = Vec::new();
    for (broker, api) in APIS.iter().enumerate() {
        let mut add = |job, uses_proxy| roles.push(Role { job, broker, uses_proxy });
        add(Job::Trade, false);
        add(Job::Trade, true);
        add(Job::TradeReadOnly, broker % 2 == 0);
        add(Job::TradeFrozen, broker % 2 == 1);
        // These two have room in their limits for a third trader.
        if ["ls", "kiwoom"].contains(&api.name) {
            add(Job::TradeFar, api.name == "kiwoom");
        }
        if api.websocket.is_some() {
            add(Job::Listen, true);
        }
    }
    roles
});

/// The numbers of the programs that have one of `jobs`.
pub fn numbers(jobs: &[Job]) -> Vec<usize> {
    (0..ROLES.len()).filter(|&number| jobs.contains(&ROLES[number].job)).collect()
}
