//! The `bearerd run` of each program: its start, the program's login, and its freezes and ends.

use std::{fs, io};

use bearerd_proto::{Error, Result};

use super::brokers::{Brokerage, token_in};
use super::leaks;
use super::ledger::Kind;
use super::roles::{Job, ROLES, Role};
use super::world::{World, lock};
use crate::issuers::program::{Connection, Program};
use crate::support::{Signal, signal, wait_until};

pub const JSON: &str = "content-type: application/json\r\n";

/// What a program knows of the `run` that wraps it.
pub struct Wrapped<'a> {
    pub world: &'a World,
    pub number: usize,
    pub role: Role,
    /// The program's process id, by which the call log knows it.
    pub pid: u32,
    /// The first that its gateway gave it, which it keeps as a careless program does.
    pub token: Option<String>,
}

impl<'a> Wrapped<'a> {
    pub fn new(world: &'a World, number: usize) -> Self {
        Self { world, number, role: ROLES[number], pid: 0, token: None }
    }

    pub fn brokerage(&self) -> &'a Brokerage {
        &self.world.brokerages[self.role.broker]
    }

    pub fn is_running(&self) -> bool {
        lock(&self.world.programs[self.number]).is_some()
    }

    /// A connection to a gateway that runs, and that has given this program a token.
    pub fn ready(&mut self) -> Result<Connection> {
        let Brokerage { api, variables, .. } = self.brokerage();
        if !self.is_running() {
            self.start()?;
        }
        let mut connection = self.with_program(|program| match self.role.uses_proxy {
            true => program.connect_through_proxy(api.authority),
            false => program.connect(),
        })?;
        if self.token.is_none() {
            let [key, secret] = self.with_program(|program| {
                Ok([0, 1].map(|place| program.variables[&variables[place].0].clone()))
            })?;
            let request = api.token_request.replace("SECRET", &secret).replacen("KEY", &key, 1);
            let form = "content-type: application/x-www-form-urlencoded\r\n";
            let kind = if request.starts_with('{') { JSON } else { form };
            let reply =
                connection.post(api.token_path, kind, &request).and_then(|()| connection.reply());
            let (_, body) = reply.map_err(|error| Error::setup(error.to_string()))?;
            let token = token_in(body.as_bytes()).ok_or_else(|| Error::setup(body))?;
            if self.role.job == Job::TradeReadOnly && leaks::holds_token(&token) {
                self.world.ledger().violation("a read-only program got a real token".into());
            }
            self.token = Some(token);
        }
        Ok(connection)
    }

    /// No kill or freeze of the run comes during `work`.
    pub fn with_program<T>(&self, work: impl FnOnce(&Program) -> io::Result<T>) -> Result<T> {
        let program = lock(&self.world.programs[self.number]);
        let running = program.as_ref().ok_or_else(|| Error::setup("its run was killed"))?;
        work(running).map_err(|error| Error::setup(error.to_string()))
    }

    fn start(&mut self) -> Result<()> {
        let mut command = self.world.command_with(&self.brokerage().variables);
        if self.role.job == Job::TradeFar {
            self.world.far.move_there(&mut command);
        }
        let flags = (self.role.job == Job::TradeReadOnly).then_some("--read-only");
        let program = Program::start_with(command, flags.as_slice()).map_err(Error::setup)?;
        (self.pid, self.token) = (program.variables["PROGRAM_PID"].parse().unwrap(), None);
        *lock(&self.world.programs[self.number]) = Some(program);
        Ok(())
    }
}

/// Does `work` while the `run` of the program with this number, if it has one, is stopped.
pub fn with_frozen<T>(world: &World, number: usize, work: impl FnOnce() -> T) -> T {
    // Held throughout, so that the pid stays that of our child.
    let program = lock(&world.programs[number]);
    let Some(pid) = program.as_ref().map(|program| program.run.pid()) else { return work() };
    let is_busy = || fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") R ");
    world.ledger().begin(Kind::RunFreeze(number));
    // No program can guard against a freeze between its last look at the clock and its write.
    wait_until("run to be idle", || !is_busy());
    signal(pid, Signal::STOP);
    let outcome = work();
    signal(pid, Signal::CONT);
    world.ledger().end(Kind::RunFreeze(number));
    world.ledger().count("freezes of a run");
    outcome
}

/// Ends that `run` as `kill -9` does.
pub fn kill(world: &World, number: usize) {
    let mut program = lock(&world.programs[number]);
    let Some(Program { run, .. }) = program.take() else { return };
    world.ledger().begin(Kind::RunKill(number));
    leaks::check_reply(world, &run.kill().stderr);
    world.ledger().end(Kind::RunKill(number));
    world.ledger().count("kills of a run");
}

/// Lets that program exit, so that its `run` reports its last calls.
pub fn finish(world: &World, number: usize) {
    let program = lock(&world.programs[number]).take();
    if let Some(Program { run, .. }) = program {
        leaks::check_reply(world, &run.finish_input().stderr);
    }
}
