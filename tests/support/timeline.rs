//! A daemon and its issuer, with the time of both in the test's hands.

use bearerd::clock::{Millis, SECOND};
use bearerd_proto::{AccountState, AccountStatus, Result, Token};

use super::{FakeLs, Home, Process, WallClock, wait_for};

/// A running `bearerd serve` with one account, whose clock starts out agreeing with the issuer's.
pub struct Timeline {
    daemon: Option<Process>,
    /// The daemon's home.
    pub home: Home,
    /// The daemon's wall clock.
    pub clock: WallClock,
    /// The issuer.
    pub ls: FakeLs,
}

impl Timeline {
    /// Starts the daemon.
    pub fn start(ls: FakeLs) -> Self {
        Self::in_home(Home::with_keys(&ls), ls)
    }

    /// Starts the daemon with the keys of `home`, for whichever broker speaks through `ls`.
    pub fn in_home(mut home: Home, ls: FakeLs) -> Self {
        let clock = WallClock::install(&mut home);
        clock.set(ls.now());
        Self { daemon: Some(home.serve()), home, clock, ls }
    }

    /// Kills the daemon, and starts another.
    pub fn restart(&mut self) {
        drop(self.daemon.take());
        self.daemon = Some(self.home.serve());
    }

    /// What a caller of `ls` gets now.
    #[track_caller]
    pub fn token(&self) -> Result<Token> {
        self.home.wire().token("ls")
    }

    /// Moves both clocks on, as a sleep does, and lets the daemon do what has become due.
    #[track_caller]
    pub fn pass(&self, span: Millis) -> AccountStatus {
        self.ls.advance(span);
        self.clock.advance(span);
        self.settle()
    }

    /// Steps the daemon's clock by `span`, and holds the renewal that this starts at the issuer.
    #[track_caller]
    pub fn stall_a_renewal(&self, span: Millis) {
        let before = self.ls.arrivals();
        self.ls.stall();
        self.clock.advance(span);
        self.home.status();
        self.ls.wait_for_arrivals(before + 1);
    }

    /// The account, once the daemon has read its clock and any flight has landed.
    #[track_caller]
    pub fn settle(&self) -> AccountStatus {
        let mut wire = self.home.wire();
        wait_for("the flight to land", || {
            let account = wire.status().accounts.remove(0);
            let is_due = account.renews_at.is_some_and(|time| time * SECOND <= self.clock.now());
            (account.state != AccountState::Issuing && !is_due).then_some(account)
        })
    }
}
