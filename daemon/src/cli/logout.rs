//! `bearerd logout`.

use bearerd_proto::{LoggedOut, Request, Result};

use super::login::ServerArguments;
use super::output;
use crate::lifecycle::Target;

/// Revoke a login to an MCP server, and clear what is stored of it
#[derive(clap::Args)]
pub struct Logout {
    #[command(flatten)]
    server: ServerArguments,
}

impl Logout {
    pub fn run(self) -> Result<()> {
        let address = self.server.address()?;
        let (account, shown) = (address.to_string(), address.shown());
        let target = Target::no_account()?;
        // A revocation that lacks a variable is only a warning, and cannot be tried again.
        target.lend()?;
        let LoggedOut { cleared, warning, .. } = target.call(&Request::Logout { account })?;
        output::say(&match warning {
            Some(why) => {
                format!("logged out of {shown} here, but the grant was not revoked: {why}")
            }
            None if cleared => format!("logged out of {shown}"),
            None => format!("there was no login to {shown}"),
        });
        Ok(())
    }
}
