//! `bearerd run`. The child only prints its environment and waits, and the test makes its calls.

mod accounts;
mod admission;
mod child;
mod connections;
mod echoes;
#[cfg(unix)]
mod forwarded;
mod hard_coded;
mod issuers;
mod markets;
mod orders;
#[cfg(target_os = "linux")]
mod outer_proxy;
mod pace;
mod raw_broker;
mod read_only;
mod relay;
pub mod server;
mod streaming;
mod survival;
mod token_variables;
mod trust;
pub mod tunnel;
pub mod websockets;

use crate::support::{FakeLs, Home};
use server::Server;

/// A wrapped server that has its token.
fn scene() -> (FakeLs, Home, Server, String) {
    let ls = FakeLs::start();
    let home = Home::with_keys(&ls).capped();
    let server = Server::start(&home, &[]);
    let token = server.token();
    (ls, home, server, token)
}
