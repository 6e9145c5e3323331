//! Runs the `bearerd` command, which alone knows the variables and how to start the daemon.

use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use bearerd_proto::{Error, Result, Token, decode_reply, printable, tidy};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::transport;

const PROGRAM_VARIABLE: &str = "BEARERD_BIN";

/// What `bearerd token --json` prints.
#[derive(Deserialize)]
pub(crate) struct TokenOutput {
    #[serde(flatten)]
    pub token: Token,
    /// The variables that can change it. `None` if any can.
    pub variables: Option<Vec<String>>,
}

/// How to run `bearerd`.
#[derive(Clone)]
pub struct Launcher(Arc<dyn Fn() -> Command + Send + Sync>);

impl Default for Launcher {
    /// The program that `BEARERD_BIN` names, or else `bearerd` from `PATH`.
    fn default() -> Self {
        Self::command(|| match env::var(PROGRAM_VARIABLE).as_deref().map(tidy) {
            Ok(program) if !program.is_empty() => Command::new(program),
            _ => Command::new("bearerd"),
        })
    }
}

impl Launcher {
    /// This executable, with the caller's environment.
    pub fn program(program: impl Into<OsString>) -> Self {
        let program = program.into();
        Self::command(move || Command::new(&program))
    }

    /// A command of your own making. Its environment must lead to the client's paths. The client
    /// follows this process's variables only: make a new one if `make` is to set others.
    pub fn command(make: impl Fn() -> Command + Send + Sync + 'static) -> Self {
        Self(Arc::new(make))
    }

    pub(crate) fn token(
        &self,
        account: &str,
        refused: Option<&str>,
    ) -> Result<Result<TokenOutput>> {
        let flag = refused.map(|_| "--refused");
        self.run(&[&["token", "--json"], flag.as_slice(), &["--", account]].concat(), refused)
    }

    /// The command's answer, or an outer error if it could not be run.
    pub(crate) fn run<T: DeserializeOwned>(
        &self,
        arguments: &[&str],
        input: Option<&str>,
    ) -> Result<Result<T>> {
        let mut command = self.0();
        command.args(arguments);
        // Under an MCP host, stdin and stdout carry the protocol: the child gets neither.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        transport::hide_console(&mut command);
        let output = command.spawn().and_then(|mut child| {
            if let (Some(mut stdin), Some(input)) = (child.stdin.take(), input) {
                // A child that left without reading has printed why.
                let _ = stdin.write_all(input.as_bytes());
            }
            child.wait_with_output()
        });
        let program = command.get_program().display();
        let output = output.map_err(|error| {
            Error::setup(format!("cannot run `{program}`: {error}"))
                .remedy(format!("put bearerd on PATH, or set {PROGRAM_VARIABLE} to it"))
        })?;
        if output.stdout.is_empty() {
            let said = printable(String::from_utf8_lossy(&output.stderr).trim());
            return Ok(Err(Error::setup(format!(
                "`{program}` failed ({}): {said}",
                output.status
            ))));
        }
        Ok(decode_reply(&output.stdout))
    }
}
