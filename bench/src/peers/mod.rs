//! The peers' names, and those that can hand out a cached token, each set up to serve the usual one.

mod echo;
mod oidc_agent;
mod redis;
mod vault;

use std::process::Command;

pub use self::echo::{FLOOR, echo};
pub use self::oidc_agent::OIDC_AGENT;
pub use self::redis::{REDIS, Redis};
pub use self::vault::VAULT;
use crate::contender::Server;
use crate::issuer::Issuer;

pub const MCP_REMOTE: &str = "mcp-remote";
pub const HYPER_MCP_REMOTE: &str = "hyper-mcp-remote";
pub const NGINX: &str = "nginx";
pub const NONO: &str = "nono";
pub const SSHD: &str = "sshd";
/// The programs whose rows are left out if they are not on `PATH`.
pub const OPTIONAL: [&str; 4] = [HYPER_MCP_REMOTE, NONO, SSHD, "vault"];

pub trait Peer {
    fn name(&self) -> &'static str;

    /// Starts it, and returns once it has given the token.
    fn server(&self) -> Server;

    /// Its own command that prints the token.
    fn token_command(&self) -> Command;
}

/// All that are installed. Only Vault may be missing.
pub fn all(issuer: &Issuer) -> Vec<Box<dyn Peer>> {
    let mut peers: Vec<Box<dyn Peer>> =
        vec![Box::new(Redis::in_memory()), Box::new(oidc_agent::OidcAgent::set_up(issuer))];
    peers.extend(vault::Vault::set_up().map(|vault| Box::new(vault) as _));
    peers
}
