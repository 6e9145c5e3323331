//! `bearerd revoke`.

use bearerd_proto::{Request, Result, Revoked};

use super::output;
use crate::lifecycle::Target;

/// End an account's token at the issuer. The next caller gets a new one
#[derive(clap::Args)]
pub struct Revoke {
    /// A name such as `ls` or `ls:futures`, or an id
    account: String,
}

impl Revoke {
    pub fn run(self) -> Result<()> {
        let target = Target::new(Some(&self.account), None)?;
        let account = target.bound_account()?.unwrap_or(self.account);
        let Revoked { id, revoked } = target.call(&Request::Revoke { account })?;
        output::say(&if revoked {
            format!("revoked the token of {id}")
        } else {
            format!("{id} has no live token")
        });
        Ok(())
    }
}
