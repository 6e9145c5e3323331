//! Pasted tokens. Each is numbered, and a fetch must give the last that was acknowledged, or one
//! that was sent since.

use std::io::Write;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use bearerd_proto::{Done, Error, ErrorCode, Request, Result, Token};

use super::leaks;
use super::ledger::Kind;
use super::world::World;
use crate::support::{Process, Wire, wait_for};

/// How every pasted token begins.
pub const PASTED_STEM: &str = "pastedTokenOfTheFaultRun";
/// The logins, which differ only in their labels. Each is pasted by one client, in its own way.
pub const LOGINS: [&str; 3] = ["", "#command", "#kill"];
const ON_THE_WIRE: usize = 0;
const BY_COMMAND: usize = 1;
const DURING_KILLS: usize = 2;

/// The record of one login.
#[derive(Clone, Copy, Default)]
pub struct Pastes {
    /// The number of the latest token, which may have been stored or not.
    sent: u64,
    /// That of the latest one that was acknowledged, and when.
    acknowledged: Option<(u64, Instant)>,
}

fn url(world: &World, login: usize) -> String {
    format!("{}/mcp{}", world.server_of_pastes.origin(), LOGINS[login])
}

/// Has `send` paste the next token.
fn paste(world: &World, login: usize, send: impl FnOnce(String) -> Result<()>) -> Result<()> {
    let number = world.ledger().pastes[login].sent + 1;
    world.ledger().pastes[login].sent = number;
    send(format!("{PASTED_STEM}-{login}-{number}"))?;
    let mut ledger = world.ledger();
    ledger.pastes[login].acknowledged = Some((number, Instant::now()));
    ledger.count("pastes acknowledged");
    Ok(())
}

fn paste_on(world: &World, login: usize, wire: &mut Option<Wire>) -> Result<()> {
    paste(world, login, |token| {
        world.call(wire, &Request::Paste { account: url(world, login), token }).map(|Done {}| ())
    })
}

fn rest_if_hushed(world: &World) -> Result<()> {
    if world.hushed.load(SeqCst) { Err(Error::setup("resting")) } else { Ok(()) }
}

pub fn paste_on_the_wire(world: &World, wire: &mut Option<Wire>) -> Result<()> {
    rest_if_hushed(world)?;
    paste_on(world, ON_THE_WIRE, wire)
}

pub fn paste_by_command(world: &World) -> Result<()> {
    rest_if_hushed(world)?;
    paste(world, BY_COMMAND, |token| {
        let mut command = world.command_with(&[]);
        command.args(["login", &url(world, BY_COMMAND), "--with-token"]);
        let said = Process::spawn_with_input(&mut command, token).finish();
        if leaks::holds_token(&(said.stdout + &said.stderr)) {
            world.ledger().violation(format!("`login` repeated a token: {}", said.stderr));
        }
        (said.code == Some(0)).then_some(()).ok_or_else(|| Error::setup(said.stderr))
    })
}

/// Pastes one token, and does `kill` while the next is on its way.
pub fn paste_during(world: &World, kill: impl FnOnce()) {
    let mut wire = None;
    wait_for("a paste", || paste_on(world, DURING_KILLS, &mut wire).ok());
    let mut wire = wire.unwrap();
    let _ = paste(world, DURING_KILLS, |token| {
        let request = Request::Paste { account: url(world, DURING_KILLS), token };
        wire.stream().write_all(&request.encode()).unwrap();
        kill();
        let reply = wire.line().ok_or_else(|| {
            world.ledger().count("pastes cut off by a kill");
            Error::setup("killed")
        })?;
        bearerd_proto::decode_reply(reply.as_bytes()).map(|Done {}| ())
    });
}

pub fn fetch(world: &World, login: usize, wire: &mut Option<Wire>) -> Result<()> {
    let (began, acknowledged) = (Instant::now(), world.ledger().pastes[login].acknowledged);
    let request = Request::Token { account: Some(url(world, login)), refused: None };
    let answer = world.call::<Token>(wire, &request);
    let mut ledger = world.ledger();
    let possible = acknowledged.map_or(1, |(number, _)| number)..=ledger.pastes[login].sent;
    let token = match answer {
        Ok(token) => token.access_token,
        Err(error) if error.code != ErrorCode::LoginRequired => return Err(error),
        Err(_) if acknowledged.is_none() => return Ok(()),
        Err(error) => error.message,
    };
    let number = token.strip_prefix(&format!("{PASTED_STEM}-{login}-"));
    if !number.and_then(|it| it.parse().ok()).is_some_and(|it| possible.contains(&it)) {
        ledger.violation(format!("pasted login {login} gave {token}, and none of {possible:?}"));
    }
    ledger.count("pasted tokens served");
    let last_kill = ledger.events.iter().rfind(|event| event.kind == Kind::DaemonKill);
    let killed = last_kill.and_then(|kill| kill.to).filter(|&killed| killed < began);
    if acknowledged.zip(killed).is_some_and(|((_, pasted), killed)| pasted < killed) {
        ledger.count("pasted tokens served after a kill");
    }
    Ok(())
}
