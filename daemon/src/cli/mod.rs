//! The commands, one file each. Data goes to stdout and messages to stderr.

mod calls;
mod completions;
mod demo;
mod doctor;
mod forget;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod fuzz;
mod headers;
mod hold;
mod late_flags;
mod login;
mod logout;
mod manual;
mod mcp;
mod migrate;
mod output;
mod restart;
mod revoke;
mod run;
mod runtime;
mod sandbox;
mod serve;
mod service;
mod setup;
mod start;
mod status;
mod stop;
mod store;
mod token;
mod token_input;

use std::ffi::OsString;
use std::process::ExitCode;

use bearerd_proto::Error;
use clap::{CommandFactory, Parser};

/// Gets, keeps and renews bearer tokens for every program of one user.
#[derive(Parser)]
#[command(name = "bearerd", version)]
enum Command {
    Token(token::Token),
    Headers(headers::Headers),
    Status(status::ShowStatus),
    Calls(calls::Calls),
    Login(login::Login),
    Logout(logout::Logout),
    Run(run::Run),
    Mcp(mcp::Mcp),
    Migrate(migrate::Migrate),
    Setup(setup::Setup),
    Store(store::Store),
    Start(start::Start),
    Stop(stop::Stop),
    Restart(restart::Restart),
    Serve(serve::Serve),
    Service(service::Service),
    Hold(hold::Hold),
    Revoke(revoke::Revoke),
    Forget(forget::Forget),
    Doctor(doctor::Doctor),
    Demo(demo::Demo),
    Sandbox(sandbox::Sandbox),
    Completions(completions::Completions),
    Manual(manual::Manual),
}

/// `token [ACCOUNT]` or `headers [ACCOUNT]`, which scripts and hosts run over and over. Parsing
/// them with clap adds a third to their processor time, or an eighth with deferred subcommands.
fn plain_fetch() -> Option<Command> {
    let mut words = std::env::args_os().skip(1);
    let (command, account) = (words.next()?, words.next().map(OsString::into_string));
    let account = account.transpose().ok()?;
    if words.next().is_some() || account.as_ref().is_some_and(|word| word.starts_with('-')) {
        return None;
    }
    match command.to_str()? {
        "token" => Some(Command::Token(token::Token::of(account))),
        "headers" => Some(Command::Headers(headers::Headers::of(account))),
        _ => None,
    }
}

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    // Every command may have a secret in its environment.
    if let Err(error) = crate::os::protect_memory() {
        return output::fail(&Error::setup(format!("cannot turn core dumps off: {error}")));
    }
    let explained = |error| late_flags::with_tip_on_dashes(mcp::with_counterparts(error));
    let parse = || Command::try_parse().unwrap_or_else(|error| explained(error).exit());
    let command = plain_fetch().unwrap_or_else(parse);
    // One of the demo's programs is there to be wrapped, and the demo passes no variable on.
    if !matches!(command, Command::Demo(_)) {
        crate::http::leave_enclosing_run();
    }
    if let Err(error) = sandbox::check_own_daemon() {
        return output::fail(&error);
    }
    let outcome = match command {
        Command::Token(command) => command.run(),
        Command::Headers(command) => command.run(),
        Command::Status(command) => command.run(),
        Command::Calls(command) => command.run(),
        Command::Login(command) => command.run(),
        Command::Logout(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Mcp(command) => command.run(),
        Command::Migrate(command) => command.run(),
        Command::Setup(command) => command.run(),
        Command::Store(command) => command.run(),
        Command::Start(command) => command.run(),
        Command::Stop(command) => command.run(),
        Command::Restart(command) => command.run(),
        Command::Hold(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Service(command) => command.run(),
        Command::Revoke(command) => command.run(),
        Command::Forget(command) => command.run(),
        Command::Doctor(command) => command.run(),
        Command::Demo(command) => command.run(),
        Command::Sandbox(command) => command.run(),
        Command::Completions(command) => command.run(Command::command()),
        Command::Manual(command) => command.run(Command::command()),
    };
    outcome.map_or_else(|error| output::fail(&error), |()| ExitCode::SUCCESS)
}
