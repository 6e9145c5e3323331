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
use super::ledger::LIFETIME;
use super::roles::{Job, numbers};
use super::traders::{self, Trader};
use super::websockets::Listener;
use super::world::{BRIDGES, World};
use super::{calls, leaks, pastes, runs};
use crate::support::Wire;

const ON_THE_WIRE: usize = 39;
const WRITERS: usize = 4;
/// Clients rest between turns, which keeps the run light.
const REST_MS: Range<u64> = 0..200;
/// For those whose turns cost more.
const LONG_REST_MS: Range<u64> = 200..600;
const LONGEST_REST: Duration = Duration::from_secs(1);

/// Of the forwarded socket.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Near,
    Far,
}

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
    for account in 0..world.accounts.len() {
        let mut wire = None;
        employ(scope, world, LONG_REST_MS, format!("far caller of account {account}"), move |_| {
            fetch_from_afar(world, &mut wire, account)
        });
    }
    let account = keyed[0];
    employ(scope, world, LONG_REST_MS, "far host".into(), move |_| {
        run_command(world, account, Side::Far)
    });
    for account in keyed {
        employ(scope, world, REST_MS, format!("host {account}"), move |_| {
            run_command(world, account, Side::Near)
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
    start_pasters(scope, world);
    start_programs(scope, world);
    employ(scope, world, LONG_REST_MS, "reader of calls".into(), |_| calls::read_latest(world));
}

fn start_pasters<'a>(scope: &'a Scope<'a, '_>, world: &'a World) {
    let mut wire = None;
    employ(scope, world, REST_MS, "paster on the wire".into(), move |_| {
        pastes::paste_on_the_wire(world, &mut wire)
    });
    employ(scope, world, LONG_REST_MS, "paster by command".into(), |_| {
        pastes::paste_by_command(world)
    });
    for login in 0..pastes::LOGINS.len() {
        let mut wire = None;
        employ(scope, world, REST_MS, format!("caller of pasted login {login}"), move |_| {
            pastes::fetch(world, login, &mut wire)
        });
    }
}

fn start_programs<'a>(scope: &'a Scope<'a, '_>, world: &'a World) {
    for number in numbers(&[Job::Trade, Job::TradeReadOnly, Job::TradeFar]) {
        let (mut trader, mut kept) = (Trader::new(world, number), None);
        employ(scope, world, traders::REST_MS, format!("trader {number}"), move |rng| {
            trader.trade(&mut kept, rng)
        });
    }
    for number in numbers(&[Job::Listen]) {
        let mut listener = Listener::new(world, number);
        employ(scope, world, LONG_REST_MS, format!("listener {number}"), move |rng| {
            listener.turn(scope, rng)
        });
    }
    // Nobody waits for these to recover, as they are frozen most of the time.
    for number in numbers(&[Job::TradeFrozen]) {
        let (mut trader, mut rng) = (Trader::new(world, number), Rng::with_seed(number as u64));
        scope.spawn(move || {
            while !world.calm.load(SeqCst) {
                let _ = trader.trade_through_a_freeze(&mut rng);
            }
            runs::finish(world, number);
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
            // On a busy machine a turn takes long, and as long a rest lets the daemon catch up.
            let rest = Duration::from_millis(rng.u64(rest_ms.clone()));
            sleep(rest.max(began.elapsed().min(LONGEST_REST)));
        }
    });
}

/// Asks for a token by `ask`, and puts the answer on the record.
fn judged(
    world: &World,
    account: usize,
    side: Side,
    ask: impl FnOnce() -> Result<Token>,
) -> Result<Token> {
    let (began, asked) = (Instant::now(), world.accounts[account].issuer.now());
    let answer = ask();
    let mut ledger = world.ledger();
    match &answer {
        Ok(token) if ledger.check_token(account, &token.access_token, asked) => {
            ledger.count("tokens served");
            let attempt = ledger.books[account].origin_of(&token.access_token).unwrap();
            let mut end = token.expires_at * SECOND;
            if side == Side::Far {
                // A far client moves the end by any jump that comes while the reply is on its way.
                end = end.min(attempt.daemon_time + LIFETIME);
            }
            attempt.served_until = Some(attempt.served_until.map_or(end, |known| known.min(end)));
            let is_news = !std::mem::replace(&mut attempt.served_to[side as usize], true);
            if is_news && attempt.served_to == [true; 2] {
                ledger.count("tokens shared with the far side");
            }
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
    judged(world, account, Side::Near, || world.call(&mut None, &request))
}

fn use_token(world: &World, wire: &mut Option<Wire>, account: usize, by_name: bool) -> Result<()> {
    let known = &world.accounts[account];
    let called = if by_name { &known.name } else { &known.id };
    let request = Request::Token { account: Some(called.clone()), refused: None };
    let token = judged(world, account, Side::Near, || world.call(wire, &request))?.access_token;
    if known.is_login() || known.issuer.accepts(&token) {
        return Ok(());
    }
    fetch(world, account, Some(token))?;
    Err(Error::setup("LS refused the token"))
}

fn fetch_from_afar(world: &World, wire: &mut Option<Wire>, account: usize) -> Result<()> {
    let request =
        Request::Token { account: Some(world.accounts[account].id.clone()), refused: None };
    judged(world, account, Side::Far, || world.call_at(&world.far.socket, wire, &request)).map(drop)
}

/// Only these commands have keys. The clients on the wire never start a daemon or a holder.
fn run_command(world: &World, account: usize, side: Side) -> Result<()> {
    let run = || {
        let mut command = world.command(account, &["token", "--json"]);
        if side == Side::Far {
            world.far.move_there(&mut command);
        }
        let output = command.output().unwrap();
        for said in [&output.stdout, &output.stderr] {
            leaks::check_reply(world, &String::from_utf8_lossy(said));
        }
        decode_reply(&output.stdout)
    };
    judged(world, account, side, run).map(drop)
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
        // The user ends that grant. If a bad disk keeps the logout from clearing the store, the
        // daemon tries the older refresh token in it, and that is no lost rotation.
        world.ledger().books[account].live_refresh = None;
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
