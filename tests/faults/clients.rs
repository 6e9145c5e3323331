//! The clients, and the user who logs in. Each judges every answer, and carries
//! on after an error.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{Scope, sleep};
use std::time::{Duration, Instant};

use bearerd::clock::SECOND;
use bearerd_proto::{
    Done, Error, ErrorCode, LoggedOut, LoginRequest, LoginStep, Request, Result, Stored, Token,
    decode_reply,
};
use fastrand::Rng;
use url::Url;

use super::bridges::Bridge;
use super::leaks;
use super::traders::{self, STEADY, TRADERS, Trader};
use super::world::{BRIDGES, World, lock};
use crate::support::Wire;

const ON_THE_WIRE: usize = 39;
const WRITERS: usize = 4;
/// Clients rest between turns, which keeps the run light.
const REST_MS: Range<u64> = 0..200;

pub fn start<'a>(scope: &'a Scope<'a, '_>, world: &'a World) {
    let (logins, keyed): (Vec<_>, Vec<_>) =
        (0..world.accounts.len()).partition(|&account| world.accounts[account].is_login());
    for number in 0..ON_THE_WIRE {
        let (account, mut wire) = (number % world.accounts.len(), None);
        let by_name = number % 2 == 0;
        employ(scope, world, REST_MS, format!("caller {number} of account {account}"), move |_| {
            use_token(world, &mut wire, account, by_name)
        });
    }
    for account in keyed {
        employ(scope, world, REST_MS, format!("host {account}"), move |_| {
            run_command(world, account)
        });
    }
    for number in 0..WRITERS {
        let mut writer =
            Writer { name: format!("slot-{number}"), possible: vec![None], wire: None };
        employ(scope, world, REST_MS, format!("writer {number}"), move |rng| {
            writer.turn(world, rng)
        });
    }
    for number in 0..BRIDGES {
        let mut bridge = Bridge::new(number, logins[number % logins.len()]);
        employ(scope, world, REST_MS, format!("bridge {number}"), move |_| bridge.turn(world));
    }
    for account in logins {
        employ(scope, world, REST_MS, format!("user {account}"), move |_| {
            stay_logged_in(world, account)
        });
    }
    for number in 0..STEADY {
        let mut trader = Trader::new(world, number);
        employ(scope, world, traders::REST_MS, format!("trader {number}"), move |_| trader.trade());
    }
    // Nobody waits for these to recover, as they are frozen most of the time.
    for number in STEADY..TRADERS {
        let (mut trader, mut rng) = (Trader::new(world, number), Rng::with_seed(number as u64));
        scope.spawn(move || {
            while !world.calm.load(SeqCst) {
                let _ = trader.trade_through_a_freeze(&mut rng);
            }
            lock(&world.programs[number]).take();
        });
    }
}

fn employ<'a>(
    scope: &'a Scope<'a, '_>,
    world: &'a World,
    rest_ms: Range<u64>,
    name: String,
    mut turn: impl FnMut(&mut Rng) -> Result<()> + Send + 'a,
) {
    let mut ledger = world.ledger();
    let (mut rng, began) = (Rng::with_seed(ledger.progress.len() as u64), ledger.began);
    ledger.progress.insert(name.clone(), began);
    scope.spawn(move || {
        while !world.over.load(SeqCst) {
            let began = Instant::now();
            match turn(&mut rng) {
                Ok(()) => drop(world.ledger().progress.insert(name.clone(), began)),
                Err(error) => drop(world.ledger().complaints.insert(name.clone(), error.message)),
            }
            sleep(Duration::from_millis(rng.u64(rest_ms.clone())));
        }
    });
}

/// Asks for a token by `ask`, and puts the answer on the record.
fn judged(world: &World, account: usize, ask: impl FnOnce() -> Result<Token>) -> Result<Token> {
    let (began, asked) = (Instant::now(), world.accounts[account].issuer.now());
    let answer = ask();
    let mut ledger = world.ledger();
    match &answer {
        Ok(token) if ledger.check_token(account, &token.access_token, asked) => {
            ledger.count("tokens served");
            let attempt = ledger.books[account].origin_of(&token.access_token).unwrap();
            let end = token.expires_at * SECOND;
            attempt.served_until = Some(attempt.served_until.map_or(end, |known| known.min(end)));
        }
        Err(error)
            if error.code == ErrorCode::LoginRequired
                && ledger.books[account].logged_in.is_some_and(|since| since < began) =>
        {
            ledger.violation(format!("account {account} lost a login that was good: {error}"));
        }
        _ => {}
    }
    answer
}

pub fn fetch(world: &World, account: usize, refused: Option<String>) -> Result<Token> {
    if let Some(token) = &refused
        && let Some(attempt) = world.ledger().books[account].origin_of(token)
    {
        attempt.reported_refused = true;
    }
    let request = Request::Token { account: Some(world.accounts[account].id.clone()), refused };
    judged(world, account, || world.call(&mut None, &request))
}

fn use_token(world: &World, wire: &mut Option<Wire>, account: usize, by_name: bool) -> Result<()> {
    let known = &world.accounts[account];
    let called = if by_name { &known.name } else { &known.id };
    let request = Request::Token { account: Some(called.clone()), refused: None };
    let token = judged(world, account, || world.call(wire, &request))?.access_token;
    if known.is_login() || known.issuer.accepts(&token) {
        return Ok(());
    }
    fetch(world, account, Some(token))?;
    Err(Error::setup("LS refused the token"))
}

/// Only these commands have keys. They, the bridges and the traders are all that ever
/// starts a daemon or a holder.
fn run_command(world: &World, account: usize) -> Result<()> {
    let run = || {
        let output = world.command(account, &["token", "--json"]).output().unwrap();
        for said in [&output.stdout, &output.stderr] {
            leaks::check_reply(world, &String::from_utf8_lossy(said));
        }
        decode_reply(&output.stdout)
    };
    judged(world, account, run).map(drop)
}

/// Logs in only where the server has ended the login, so that one which the daemon lost stays lost.
fn stay_logged_in(world: &World, account: usize) -> Result<()> {
    if world.ledger().books[account].logged_in.is_some() {
        return Ok(());
    }
    let (server, wire) = (world.accounts[account].id.clone(), &mut None);
    let login = LoginRequest { account: server.clone(), by_user: true, ..LoginRequest::default() };
    let LoginStep::Browser { url, .. } = world.call(wire, &Request::Login(login))? else {
        // An earlier try got through unacknowledged, so it may not be on disk.
        let LoggedOut { .. } = world.call(wire, &Request::Logout { account: server })?;
        return Err(Error::setup("no consent was asked for"));
    };
    let url = Url::parse(&url).unwrap();
    let (_, state) = url.query_pairs().find(|(name, _)| name == "state").unwrap();
    let url = format!("http://127.0.0.1/?code=the-code&state={state}");
    let Done {} = world.call(wire, &Request::Redirect { account: server, url })?;
    let mut ledger = world.ledger();
    ledger.count("logins");
    let book = &mut ledger.books[account];
    book.logged_in = book.live_refresh.map(|_| Instant::now());
    Ok(())
}

struct Writer {
    name: String,
    /// What the slot may hold: the last text that was acknowledged, and any sent since.
    possible: Vec<Option<String>>,
    wire: Option<Wire>,
}

impl Writer {
    fn turn(&mut self, world: &World, rng: &mut Rng) -> Result<()> {
        if world.hushed.load(SeqCst) {
            return Err(Error::setup("resting"));
        }
        let name = self.name.clone();
        let Stored { text } =
            world.call(&mut self.wire, &Request::StoreLoad { name: name.clone() })?;
        if !self.possible.contains(&text) {
            world.ledger().violation(format!("{name} lost a text that was acknowledged"));
        }
        let text = (rng.u8(..8) > 0).then(|| format!("{} ", rng.u64(..)).repeat(rng.usize(1..400)));
        self.possible.push(text.clone());
        let request = match text.clone() {
            Some(text) => Request::StoreSave { name, text },
            None => Request::StoreClear { name },
        };
        let Done {} = world.call(&mut self.wire, &request)?;
        self.possible = vec![text];
        world.ledger().count("slot writes acknowledged");
        Ok(())
    }
}
