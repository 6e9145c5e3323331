//! `bearerd headers`.

use bearerd_proto::Result;
use serde_json::json;

use super::output;
use crate::lifecycle::Target;

/// Print {"Authorization":"Bearer …"}, for an MCP host's header helper
#[derive(clap::Args, Default)]
pub struct Headers {
    /// A name such as `ls` or `ls:futures`, an id, or an MCP server's URL
    /// [default: the only account]
    account: Option<String>,
    /// The label of a second login to that server
    #[arg(long = "as", value_name = "LABEL", requires = "account")]
    label: Option<String>,
}

impl Headers {
    pub fn of(account: Option<String>) -> Self {
        Self { account, ..Self::default() }
    }

    pub fn run(self) -> Result<()> {
        let target = Target::new(self.account.as_deref(), self.label.as_deref())?;
        let (name, token) = (target.token_header(), target.rechecked_token()?);
        let headers = match name? {
            Some(name) => json!({ name: token.access_token }),
            None => json!({ "Authorization": token.authorization() }),
        };
        output::line(&headers.to_string())
    }
}
