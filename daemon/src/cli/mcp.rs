//! `bearerd mcp`.

use bearerd_proto::Result;
use clap::error::ErrorKind;

use super::login::ServerArguments;
use super::output;
use super::runtime::block_on;
use crate::bridge;
use crate::hosts::mcp_remote_flags;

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

/// What to say in the place of clap's `error`, if `bearerd mcp` was given mcp-remote's arguments.
/// No value is repeated, since a header's is often a secret.
pub fn with_counterparts(error: clap::Error) -> clap::Error {
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    if !error.use_stderr() || words.next().as_deref() != Some("mcp") {
        return error;
    }
    let (mut lines, mut is_value) = (Vec::new(), false);
    for word in words {
        let flag = word.split(['=', ' ']).next().unwrap_or_default();
        if let Some(advice) = mcp_remote_flags::advice(flag) {
            lines.push(format!("  {flag}: {advice}\n"));
        } else if !is_value && word.parse::<u16>().is_ok() {
            lines.push(
                "  the port: set `redirect_port` in the server's entry in config.toml\n".into(),
            );
        }
        is_value = word == "--as"
            || mcp_remote_flags::find(&word).is_some_and(|(takes_value, _)| takes_value);
    }
    if lines.is_empty() {
        return error;
    }
    lines.dedup();
    let message = format!(
        "`bearerd mcp` does not take mcp-remote's arguments\n{}\
         `bearerd migrate` converts a host's mcp-remote entries, with their arguments.\n",
        lines.concat()
    );
    clap::Error::raw(ErrorKind::UnknownArgument, message)
}
