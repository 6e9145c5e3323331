//! `bearerd headers`.

use bearerd_proto::Result;
use serde_json::json;

use super::output;
use crate::control::Target;

/// Print {"Authorization":"Bearer …"}, for an MCP host's header helper
#[derive(clap::Args)]
pub struct Headers {
    /// A name such as `ls` or `ls:futures`, or an id [default: the only account]
    account: Option<String>,
}

impl Headers {
    pub fn run(self) -> Result<()> {
        let token = Target::new(self.account.as_deref())?.token(None)?;
        output::line(&json!({ "Authorization": token.authorization() }).to_string())
    }
}
