//! Both ends of a relayed websocket. Each numbers its frames, and checks the other's as they come.
//!
//! A subscription whose token is refused may reach the broker once more. The program gets exactly
//! one answer to each frame, and a refusal that the relay has held back may come late.

use std::collections::BTreeSet;
use std::net::TcpStream;
use std::thread::Scope;
use std::time::Instant;

use bearerd_proto::{Error, Request, Result, Token};
use fastrand::Rng;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use super::ledger::{Kind, Ledger};
use super::runs::Wrapped;
use super::world::World;
use crate::run::tunnel::Tls;
use crate::support::BrokerSockets;

const FINE: &str = "00000";

/// The record of one websocket.
pub struct SocketBook {
    pub broker: usize,
    /// The one that the program writes in every subscription.
    pub own_token: String,
    /// Those of the program. A frame's number is its place here.
    pub frames: Vec<Frame>,
    /// The tokens that the daemon gave the test between frames, and when.
    pub served: Vec<(Instant, String)>,
    /// How many of them have reached the broker.
    arrived: usize,
    last_token: Option<String>,
}

pub struct Frame {
    pub sent: Instant,
    /// When it first reached the broker, and with which token, if it is a subscription.
    pub arrival: Option<(Instant, String)>,
    /// That token was also the last to come before it, in a repeated frame too.
    pub has_last_token: bool,
    /// The broker's code for each time that it came.
    codes: Vec<&'static str>,
}

pub struct Listener<'a> {
    program: Wrapped<'a>,
    at_broker: BrokerSockets,
    open: Option<Open>,
}

struct Open {
    socket: WebSocket<Tls>,
    /// Its place in the ledger.
    book: usize,
    since: Instant,
    /// The number that the broker's next frame must have.
    expected: u64,
}

/// Every third has no token. Some of those are long enough to take several reads.
fn frame_text(number: usize, token: &str) -> String {
    let padding = |longest| "x".repeat(Rng::with_seed(number as u64).usize(..longest));
    let body = json!({ "tr_cd": "S3_", "tr_key": number.to_string(), "padding": padding(500) });
    match number % 30 {
        2 => json!({ "body": body, "more": padding(70_000) }),
        _ if number % 3 == 2 => json!({ "body": body }),
        _ => json!({ "header": { "token": token, "tr_type": "3" }, "body": body }),
    }
    .to_string()
}

fn number_in(part: &Value) -> Option<usize> {
    part["tr_key"].as_str()?.parse().ok()
}

impl<'a> Listener<'a> {
    pub fn new(world: &'a World, number: usize) -> Self {
        let program = Wrapped::new(world, number);
        Self { at_broker: program.brokerage().take_websockets(), program, open: None }
    }

    /// Sends a few frames at once, and succeeds if the broker has taken them all.
    pub fn turn(&mut self, scope: &'a Scope<'a, '_>, rng: &mut Rng) -> Result<()> {
        let world = self.program.world;
        let mut open = self.open.take().map_or_else(|| self.connect(scope), Ok)?;
        // Otherwise the relay may be the first to ask for a new token.
        if rng.bool() {
            self.note_current_token(&open);
        }
        let cause = match open.exchange(world, rng.usize(3..=5)) {
            Ok(is_taken) => {
                self.note_current_token(&open);
                self.open = Some(open);
                return is_taken.then_some(()).ok_or_else(|| Error::setup("a token was refused"));
            }
            Err(cause) => cause,
        };
        let (mut ledger, kill) = (world.ledger(), [Kind::RunKill(self.program.number)]);
        if ledger.events.iter().any(|event| event.overlaps(&kill, open.since, Instant::now())) {
            ledger.count("websockets ended by a kill of run");
        } else if ledger.sockets[open.book].arrived == 0 && cause.starts_with("close 1011") {
            ledger.count("websockets that got no first token");
        } else {
            ledger.violation(format!("websocket {} broke off: {cause}", open.book));
        }
        Err(Error::setup(cause))
    }

    fn note_current_token(&self, open: &Open) {
        let (world, name) = (self.program.world, self.program.brokerage().api.name);
        let request = Request::Token { account: Some(name.into()), refused: None };
        if let Ok(Token { access_token, .. }) = world.call(&mut None, &request) {
            world.ledger().sockets[open.book].served.push((Instant::now(), access_token));
        }
    }

    fn connect(&mut self, scope: &'a Scope<'a, '_>) -> Result<Open> {
        self.program.ready()?;
        let Wrapped { world, role, ref token, .. } = self.program;
        let (authority, since) =
            (self.program.brokerage().api.websocket.unwrap().0, Instant::now());
        let tunnel = self.program.with_program(|program| program.tunnel(authority))?;
        let mut ledger = world.ledger();
        let (book, own_token) = (ledger.sockets.len(), token.clone().unwrap());
        ledger.sockets.push(SocketBook {
            broker: role.broker,
            own_token,
            frames: vec![],
            served: vec![],
            arrived: 0,
            last_token: None,
        });
        drop(ledger);
        let path = format!("/websocket?book={book}");
        let (socket, _) = tungstenite::client(format!("wss://{authority}{path}"), tunnel)
            .map_err(|error| Error::setup(error.to_string()))?;
        // A kill may have left an earlier one that only the broker has seen.
        let mut accepted = std::iter::repeat_with(|| self.at_broker.accept());
        let (other_end, _) = accepted.find(|(_, handshake)| handshake.uri() == &*path).unwrap();
        scope.spawn(move || play_broker(world, book, other_end));
        Ok(Open { socket, book, since, expected: 0 })
    }
}

impl Open {
    /// Whether the broker has taken all `count` frames, or else why the websocket ended.
    fn exchange(&mut self, world: &World, count: usize) -> Result<bool, String> {
        let mut ledger = world.ledger();
        let book = &mut ledger.sockets[self.book];
        let mut unanswered: BTreeSet<_> = (book.frames.len()..).take(count).collect();
        let (sent, token) = (Instant::now(), book.own_token.clone());
        book.frames.extend((0..count).map(|_| Frame {
            sent,
            arrival: None,
            has_last_token: false,
            codes: Vec::new(),
        }));
        drop(ledger);
        for &number in &unanswered {
            self.socket.send(frame_text(number, &token).into()).map_err(|it| it.to_string())?;
        }
        let mut is_taken = true;
        while !unanswered.is_empty() {
            let frame: Value = match self.socket.read().map_err(|it| it.to_string())? {
                Message::Close(Some(close)) => {
                    return Err(format!("close {}: {}", close.code, close.reason));
                }
                other => serde_json::from_slice(&other.into_data()).unwrap_or_default(),
            };
            let mut ledger = world.ledger();
            if !self.is_due(&frame, &mut unanswered, &ledger) {
                let book = self.book;
                ledger
                    .violation(format!("the program of websocket {book} got {frame} out of turn"));
            }
            ledger.count("frames to a program");
            is_taken &= !frame["number"].is_null();
        }
        Ok(is_taken)
    }

    /// Only a refusal has no number. An answer must be the broker's last to its frame.
    fn is_due(&mut self, frame: &Value, unanswered: &mut BTreeSet<usize>, ledger: &Ledger) -> bool {
        let is_next = frame["number"]
            .as_u64()
            .map(|number| std::mem::replace(&mut self.expected, number + 1) == number);
        let Some(answered) = number_in(&frame["header"]) else { return is_next == Some(true) };
        let last_code = || ledger.sockets[self.book].frames[answered].codes.last().copied();
        unanswered.remove(&answered)
            && is_next != Some(false)
            && frame["header"]["rsp_cd"].as_str() == last_code()
    }
}

/// Answers each frame, and follows that with some ticks, until the websocket ends.
fn play_broker(world: &World, book: usize, mut socket: WebSocket<TcpStream>) {
    let brokerage = &world.brokerages[world.ledger().sockets[book].broker];
    let (mut numbers, mut rng) = (0_u64.., Rng::with_seed(book as u64));
    socket.get_ref().set_nodelay(true).unwrap();
    while let Ok(Message::Text(text)) = socket.read() {
        let frame: Value = serde_json::from_str(&text).unwrap_or_default();
        let (number, token) = (number_in(&frame["body"]), frame["header"]["token"].as_str());
        let is_taken = token.is_none_or(|token| brokerage.accepts(token));
        let code = if is_taken { FINE } else { brokerage.api.websocket.unwrap().1 };
        let whole = number.filter(|&it| text == frame_text(it, token.unwrap_or_default()));
        let mut ledger = world.ledger();
        match whole
            .ok_or("a changed frame")
            .and_then(|it| ledger.sockets[book].take(it, token, code))
        {
            Ok(figure) => ledger.count(figure),
            Err(flaw) => ledger.violation(format!("websocket {book} brought {flaw}: {number:?}")),
        }
        drop(ledger);
        // The answer to a frame with no token must not pass for one to a subscription.
        let (action, key) = (if token.is_some() { "3" } else { "9" }, &frame["body"]["tr_key"]);
        let header = json!({ "tr_cd": "S3_", "tr_key": key, "tr_type": action, "rsp_cd": code });
        let answer = json!({ "header": header, "number": is_taken.then(|| numbers.next()) });
        let ticks = numbers.by_ref().take(rng.usize(..3)).map(|it| json!({ "number": it }));
        for frame in std::iter::once(answer).chain(ticks) {
            // The next read finds out if the websocket has ended.
            let _ = socket.send(frame.to_string().into());
        }
    }
}

impl SocketBook {
    /// Notes that a frame has reached the broker. Gives what to count it as, or its flaw.
    fn take(
        &mut self,
        number: usize,
        token: Option<&str>,
        code: &'static str,
    ) -> Result<&'static str, &'static str> {
        let frame = self.frames.get_mut(number).ok_or("a frame that was never sent")?;
        frame.codes.push(code);
        let last_token = token.and_then(|token| self.last_token.replace(token.into()));
        match frame.codes[..] {
            [_] if number != self.arrived => Err("a frame out of order"),
            [_] => {
                self.arrived += 1;
                frame.has_last_token = last_token.as_deref() == token;
                frame.arrival = token.map(|token| (Instant::now(), token.into()));
                Ok("frames to a broker")
            }
            [first, _] if first != FINE => Ok("frames repeated after a refusal"),
            _ => Err("a frame twice"),
        }
    }
}
