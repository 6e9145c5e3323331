//! `bearerd token`.

use std::io::{self, BufRead, Read};

use bearerd_proto::{Error, MAX_LINE_BYTES, Result, tidy};
use serde_json::Value;

use super::output;
use crate::control::Target;

/// Print a working token, starting the daemon if need be
#[derive(clap::Args)]
pub struct Token {
    /// A name such as `ls` or `ls:futures`, an id, or an MCP server's URL [default: the only account]
    account: Option<String>,
    /// The label of a second login to that server
    #[arg(long = "as", value_name = "LABEL", requires = "account")]
    label: Option<String>,
    /// Print the reply as JSON, also for a failure
    #[arg(long)]
    json: bool,
    /// First read from stdin a token that the API refused
    #[arg(long)]
    refused: bool,
}

impl Token {
    pub fn run(self) -> Result<()> {
        let token = Target::new(self.account.as_deref(), self.label.as_deref())
            .and_then(|target| target.token(self.refused.then(read_refused).transpose()?));
        if self.json { output::json(token) } else { output::line(&token?.access_token) }
    }
}

fn read_refused() -> Result<String> {
    let mut line = String::new();
    let read = io::stdin().lock().take(MAX_LINE_BYTES as u64).read_line(&mut line);
    read.map_err(|error| {
        Error::setup(format!("cannot read the refused token from stdin: {error}"))
    })?;
    let line = tidy(&line);
    // People pass on what `headers` or `token --json` printed, or a whole header, as often as the token.
    let printed: Value = serde_json::from_str(line).unwrap_or_default();
    let text =
        printed["access_token"].as_str().or(printed["Authorization"].as_str()).unwrap_or(line);
    match tidy(text.rsplit(' ').next().unwrap_or_default()) {
        "" => Err(Error::setup("--refused reads the refused token from stdin, which was empty")),
        token if token.contains(['"', '{', '}']) => {
            Err(Error::setup("--refused takes the token alone on stdin"))
        }
        token => Ok(token.to_owned()),
    }
}
