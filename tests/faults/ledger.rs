//! What the issuers gave, what the clients got and what was broken when, seen from
//! outside the daemon.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use bearerd::clock::{MINUTE, Millis, SECOND};
use bearerd::sandbox::Sandbox;
use bearerd_proto::CallOutcome;

use super::orders::OrderBook;
use super::pastes::{LOGINS, Pastes};
use super::websockets::SocketBook;
use crate::support::WallClock;

/// Of every access token.
pub const LIFETIME: Millis = 20 * MINUTE;

/// One lock covers the records and the clocks, so that no issuer answers in the middle of a jump.
pub struct Ledger {
    pub daemon_clock: WallClock,
    pub books: Vec<Book>,
    pub order_books: Vec<OrderBook>,
    pub sockets: Vec<SocketBook>,
    pub pastes: [Pastes; LOGINS.len()],
    /// What `calls` last said of each row, by its id.
    pub shown_rows: HashMap<String, CallOutcome>,
    pub events: Vec<Event>,
    pub figures: BTreeMap<&'static str, u64>,
    /// For each client, when it began the last piece of work that succeeded.
    pub progress: BTreeMap<String, Instant>,
    /// For each client, its last error.
    pub complaints: HashMap<String, String>,
    pub violations: Vec<String>,
    pub began: Instant,
}

/// The records of one account.
pub struct Book {
    /// Its issuer, whose clock has the true time.
    pub issuer: Sandbox,
    pub mood: Mood,
    /// How often a request with no reply may be repeated at once.
    pub retries: usize,
    pub attempts: Vec<Attempt>,
    by_token: HashMap<String, usize>,
    /// Since when the user has a login that was acknowledged as stored, and that the
    /// server honours.
    pub logged_in: Option<Instant>,
    /// The attempt that gave the live refresh token.
    pub live_refresh: Option<usize>,
    /// Attempts whose refresh token the daemon turned out not to have, and when that showed.
    pub lost_rotations: Vec<(usize, Instant)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mood {
    Healthy,
    /// It issues, and closes the connection.
    DropsReplies,
    Nonsense,
}

/// A request for a token, as it reached the issuer.
#[derive(Debug)]
pub struct Attempt {
    pub at: Instant,
    pub true_time: Millis,
    pub daemon_time: Millis,
    /// The user asked for it, by logging in.
    pub is_login: bool,
    pub granted: bool,
    /// The reply was dropped, or was nonsense.
    pub spoiled: bool,
    /// The earliest end that the daemon has stated for the token, if it has served it.
    pub served_until: Option<Millis>,
    pub reported_refused: bool,
    /// Whether the near side has got the token, and the far side.
    pub served_to: [bool; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    DaemonKill,
    HolderKill,
    /// Time passes for everyone, or for the daemon alone.
    Jump,
    /// The daemon's clock is set back, and then right again.
    SetBack,
    BadDisk,
    /// It lasts until the daemon's next death, since only the next daemon reads the file.
    HarmedCache,
    /// The daemon, a holder or a bridge is stopped.
    Freeze,
    /// Of the `run` of the program with this number.
    RunKill(usize),
    RunFreeze(usize),
    ForwarderDown,
    /// A broker ends its token early.
    TokenEnded,
    /// The machine was too busy to run the test itself.
    Lag,
}

#[derive(Debug)]
pub struct Event {
    pub kind: Kind,
    pub from: Instant,
    /// `None` while it lasts.
    pub to: Option<Instant>,
    /// The true time of `to`.
    pub true_end: Option<Millis>,
}

impl Event {
    /// Whether it is of one of `kinds`, and some of it lies in the span.
    pub fn overlaps(&self, kinds: &[Kind], from: Instant, to: Instant) -> bool {
        kinds.contains(&self.kind) && self.from <= to && self.to.is_none_or(|end| end >= from)
    }
}

impl Book {
    pub fn new(issuer: Sandbox, retries: usize) -> Self {
        let (attempts, by_token, logged_in, live_refresh, lost_rotations) = Default::default();
        let mood = Mood::Healthy;
        Self { issuer, mood, retries, attempts, by_token, logged_in, live_refresh, lost_rotations }
    }

    /// The attempt that gave `token`.
    pub fn origin_of(&mut self, token: &str) -> Option<&mut Attempt> {
        self.attempts.get_mut(*self.by_token.get(token)?)
    }
}

impl Ledger {
    pub fn new(daemon_clock: WallClock) -> Self {
        let (books, order_books, events, figures, progress, complaints, violations) =
            Default::default();
        let (sockets, pastes, shown_rows) = Default::default();
        let began = Instant::now();
        Self {
            daemon_clock,
            books,
            order_books,
            sockets,
            pastes,
            shown_rows,
            events,
            figures,
            progress,
            complaints,
            violations,
            began,
        }
    }

    pub fn count(&mut self, what: &'static str) {
        *self.figures.entry(what).or_default() += 1;
    }

    pub fn violation(&mut self, what: String) {
        self.violations.push(format!("{:.3?}: {what}", self.began.elapsed()));
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        let first = &self.violations[..self.violations.len().min(40)];
        assert!(first.is_empty(), "promises were broken:\n{}", first.join("\n"));
    }

    pub fn begin(&mut self, kind: Kind) {
        self.events.push(Event { kind, from: Instant::now(), to: None, true_end: None });
    }

    pub fn end(&mut self, kind: Kind) {
        let true_time = self.books[0].issuer.now();
        for event in self.events.iter_mut().filter(|it| it.kind == kind && it.to.is_none()) {
            (event.to, event.true_end) = (Some(Instant::now()), Some(true_time));
        }
    }

    pub fn attempt(&mut self, account: usize, token: Option<&str>, is_login: bool) {
        let book = &mut self.books[account];
        book.by_token.extend(token.map(|token| (token.to_owned(), book.attempts.len())));
        book.attempts.push(Attempt {
            at: Instant::now(),
            true_time: book.issuer.now(),
            daemon_time: self.daemon_clock.now(),
            is_login,
            granted: token.is_some(),
            spoiled: book.mood != Mood::Healthy,
            served_until: None,
            reported_refused: false,
            served_to: [false; 2],
        });
        self.count(if token.is_some() { "tokens issued" } else { "nonsense replies" });
    }

    /// Promise 3. `asked` is the true time at which the client asked.
    pub fn check_token(&mut self, account: usize, token: &str, asked: Millis) -> bool {
        let flaw = match self.books[account].origin_of(token) {
            None => "a token that its issuer never gave".into(),
            Some(attempt) => match asked - (attempt.true_time + LIFETIME) {
                ..0 => return true,
                late => format!("a token that had expired {} s before", late / SECOND),
            },
        };
        self.violation(format!("a client of account {account} got {flaw}"));
        false
    }
}
