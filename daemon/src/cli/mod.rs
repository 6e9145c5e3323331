//! The commands, one file each. Data goes to stdout and messages to stderr.

mod completions;
mod output;
mod sandbox;

use std::process::ExitCode;

use bearerd_proto::{Error, Result};
use clap::Parser;

/// Gets, keeps and renews bearer tokens for every program of one user.
#[derive(Parser)]
#[command(name = "bearerd", version)]
enum Command {
    Sandbox(sandbox::Sandbox),
    Completions(completions::Completions),
}

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Sandbox(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    outcome.map_or_else(|error| output::fail(&error), |()| ExitCode::SUCCESS)
}

/// Runs `work` on this thread, where its tasks may share state without locks.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build_local(tokio::runtime::LocalOptions::default())
        .map_err(|error| Error::setup(format!("cannot start the event loop: {error}")))?;
    let outcome = runtime.block_on(work);
    // A name look-up or a read of stdin that hangs must not keep the process alive.
    runtime.shutdown_background();
    outcome
}
