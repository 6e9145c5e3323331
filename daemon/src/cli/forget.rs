//! `bearerd forget`.

use bearerd_proto::{Forgotten, Request, Result};

use super::output;
use crate::lifecycle::Target;

/// Drop an account's keys, names and cached token. The token is not revoked
#[derive(clap::Args)]
pub struct Forget {
    /// A name such as `ls` or `ls:futures`, or an id
    account: String,
}

impl Forget {
    pub fn run(self) -> Result<()> {
        let target = Target::new(Some(&self.account), None)?;
        let account = target.bound_account()?.unwrap_or(self.account);
        let Forgotten { id } = target.call(&Request::Forget { account })?;
        output::say(&format!("forgot {id}"));
        Ok(())
    }
}
