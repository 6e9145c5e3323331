//! `bearerd mcp`.

use bearerd_proto::Result;

use super::login::ServerArguments;
use super::output;
use super::runtime::block_on;
use crate::bridge;

/// Bridge an MCP host's stdio to a remote MCP server, with the shared login
#[derive(clap::Args)]
pub struct Mcp {
    #[command(flatten)]
    server: ServerArguments,
}

impl Mcp {
    pub fn run(self) -> Result<()> {
        block_on(bridge::run(self.server.address()?, output::say))
    }
}
