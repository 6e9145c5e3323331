//! `bearerd token`.

use std::io::{self, BufRead, Read};
use std::path::PathBuf;

use bearerd_client::{AsyncClient, Launcher, transport};
use bearerd_proto::{Error, MAX_LINE_BYTES, Paths, Result, tidy};
use serde::Serialize;
use serde_json::Value;

use super::output;
use crate::lifecycle::{Target, detached};
use crate::os;

/// Print a working token, starting the daemon if need be
#[derive(clap::Args, Default)]
pub struct Token {
    /// A name such as `ls` or `ls:futures`, an id, or an MCP server's URL
    /// [default: the only account]
    account: Option<String>,
    /// The label of a second login to that server
    #[arg(long = "as", value_name = "LABEL", requires = "account")]
    label: Option<String>,
    /// Print the reply as JSON, also for a failure
    #[arg(long)]
    json: bool,
    /// Keep running, and print each new token
    #[arg(long)]
    watch: bool,
    /// First read from stdin a token that the API refused
    #[arg(long)]
    refused: bool,
}

impl Token {
    pub fn of(account: Option<String>) -> Self {
        Self { account, ..Self::default() }
    }

    pub fn run(self) -> Result<()> {
        let target = match Target::new(self.account.as_deref(), self.label.as_deref()) {
            Ok(target) => target,
            Err(error) => return self.print(Err(error), None),
        };
        let refused = self.refused.then(read_refused).transpose();
        let token = refused.and_then(|refused| target.token(refused));
        self.print(token.clone(), target.variables())?;
        if self.watch { super::runtime::block_on(self.follow(&target, token?)) } else { Ok(()) }
    }

    fn print(
        &self,
        token: Result<bearerd_proto::Token>,
        variables: Option<Vec<String>>,
    ) -> Result<()> {
        if !self.json {
            return output::line(&token?.access_token);
        }
        output::json(token.and_then(|token| {
            Ok(Located { token, endpoint: transport::endpoint(&Paths::from_env()?)?, variables })
        }))
    }

    /// Goes on through passing failures, until there is one that will not pass or nobody reads.
    async fn follow(&self, target: &Target, first: bearerd_proto::Token) -> Result<()> {
        let client =
            AsyncClient::with(&Paths::from_env()?, Launcher::program(detached::program()))?;
        let mut watch = client.watch_from(&first);
        while !output::reader_has_left() {
            let token = tokio::select! {
                token = watch.next() => token,
                // Else `| head -1` would wait, and keep the token in use, until the next renewal.
                () = os::stdout_closed() => break,
            };
            if token.as_ref().is_ok_and(|token| token.access_token == first.access_token) {
                continue;
            }
            match self.print(token, target.variables()) {
                Err(error) if output::may_pass(error.code) => output::say(&output::explain(&error)),
                outcome => outcome?,
            }
        }
        Ok(())
    }
}

/// With the endpoint, a thin client needs no logic for paths. With the variables, it need not
/// compare its whole environment on each call.
#[derive(Serialize)]
struct Located {
    #[serde(flatten)]
    token: bearerd_proto::Token,
    endpoint: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    variables: Option<Vec<String>>,
}

fn read_refused() -> Result<String> {
    let mut line = String::new();
    let read = io::stdin().lock().take(MAX_LINE_BYTES as u64).read_line(&mut line);
    read.map_err(|error| {
        Error::setup(format!("cannot read the refused token from stdin: {error}"))
    })?;
    let line = tidy(&line);
    // People pass on what `headers` or `token --json` printed, or a whole header, as
    // often as the token.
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
