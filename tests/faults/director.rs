//! The faults, and the seeded order in which they come.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::{Duration, Instant};

use bearerd::clock::{HOUR, MINUTE, SECOND};
use bearerd_proto::{Request, Status};
use fastrand::Rng;

use super::brokers::Brokerage;
use super::issuers::LONGEST_REPLY_MS;
use super::ledger::{Kind, LIFETIME, Mood};
use super::orders::Order;
use super::probes::{Usage, await_recovery, check_isolation, pass};
use super::roles::{Job, ROLES, numbers};
use super::world::{BRIDGES, World, lock};
use super::{bridges, clients, far, leaks, oracle, pastes, runs};
use crate::support::{Signal, signal, wait_for, wait_until};

/// A name, a weight, and what it does.
type Fault = (&'static str, usize, fn(&mut Director<'_>));

const FAULTS: [Fault; 25] = [
    ("fault: kill at rest", 1, |it| it.kill_at_rest()),
    ("fault: kill at any moment", 24, |it| it.kill_daemon()),
    ("fault: kill in flight", 32, |it| it.kill_in_flight(Director::kill_daemon)),
    ("fault: holder killed", 3, |it| it.kill_in_flight(Director::kill_holder)),
    ("fault: bridge killed", 3, |it| it.kill_in_flight(Director::kill_bridge)),
    ("fault: SIGSTOP", 3, |it| it.freeze()),
    ("fault: kill during a paste", 4, |it| pastes::paste_during(it.world, || it.kill_soon())),
    ("fault: run killed", 6, |it| it.kill_trader()),
    ("fault: listener killed", 1, |it| runs::kill(it.world, it.any_program(&[Job::Listen]))),
    ("fault: forwarder killed", 3, |it| far::without_forwarder(it.world, || it.pause(800))),
    ("fault: forwarder down for long", 1, |it| far::outlast_an_order(it.world)),
    ("fault: SIGSTOP with orders due", 3, |it| it.freeze_briefly()),
    ("fault: brokers end their tokens", 8, |it| it.end_broker_tokens()),
    ("fault: brokers drop replies", 2, |it| it.drop_order_replies()),
    ("fault: sleep", 4, |it| it.sleep()),
    ("fault: clock set ahead", 1, |it| it.set_clock_ahead()),
    ("fault: clock set back", 1, |it| it.set_clock_back()),
    ("fault: token refused", 2, |it| it.refuse_token()),
    ("fault: cache deleted or damaged", 3, |it| it.harm_cache()),
    ("fault: cache lost in a crash", 1, |it| it.lose_cache()),
    ("fault: disk full", 2, |it| it.fill_disk()),
    ("fault: disk read-only", 1, |it| it.protect_disk()),
    ("fault: issuer drops replies", 2, |it| it.upset_issuer(Mood::DropsReplies)),
    ("fault: issuer answers nonsense", 2, |it| it.upset_issuer(Mood::Nonsense)),
    ("fault: issuer stalls", 1, |it| check_isolation(it.world, it.any_account())),
];
const STEADY_TRADERS: [Job; 3] = [Job::Trade, Job::TradeReadOnly, Job::TradeFar];
const FAULTS_BETWEEN_RECOVERIES: u64 = 25;
/// SQLite's page caches come and go, and the allocator keeps some of what is freed.
const HEAP_SLACK_KIB: u64 = 1536;
const DESCRIPTOR_SLACK: usize = 12;

pub struct Director<'a> {
    world: &'a World,
    rng: Rng,
    kills: u64,
    faults: u64,
    spares_the_daemon: bool,
}

impl<'a> Director<'a> {
    pub fn new(world: &'a World, seed: u64) -> Self {
        Self { world, rng: Rng::with_seed(seed), kills: 0, faults: 0, spares_the_daemon: false }
    }

    /// Every fault once, and then any, until the daemon has been killed `kills` times and `orders`
    /// have run.
    pub fn storm(&mut self, kills: u64, orders: u64) {
        await_recovery(self.world);
        let mut deck = FAULTS;
        self.rng.shuffle(&mut deck);
        deck.into_iter().for_each(|fault| self.inflict(fault));
        let ran =
            || self.world.ledger().order_books.iter().map(|it| it.proven_tokens.len() as u64).sum();
        while self.kills < kills || orders > ran() {
            self.inflict_any();
        }
        self.world.calm.store(true, SeqCst);
        await_recovery(self.world);
        let frozen = numbers(&[Job::TradeFrozen]);
        let have_left = || frozen.iter().all(|&it| lock(&self.world.programs[it]).is_none());
        wait_until("the frozen traders to leave", have_left);
    }

    /// One daemon lives through `count` faults, and must then hold no more than before.
    pub fn calm(&mut self, count: u64) {
        self.spares_the_daemon = true;
        let daemon = self.daemon();
        let [before, after] = [count / 4, count - count / 4].map(|count| {
            (0..count).for_each(|_| self.inflict_any());
            await_recovery(self.world);
            assert_eq!(self.world.daemon(), Some(daemon), "the daemon ended by itself");
            Usage::of(daemon)
        });
        let figures = format!("from {before:?} to {after:?}");
        println!("one daemon went {figures}");
        assert!(after.heap_kib <= before.heap_kib + HEAP_SLACK_KIB, "{figures}");
        assert!(after.descriptors <= before.descriptors.map(|n| n + DESCRIPTOR_SLACK), "{figures}");
    }

    fn inflict_any(&mut self) {
        let deck: Vec<_> = FAULTS.iter().flat_map(|fault| vec![*fault; fault.1]).collect();
        let fault = deck[self.rng.usize(..deck.len())];
        self.inflict(fault);
    }

    fn inflict(&mut self, (name, _, fault): Fault) {
        if name.starts_with("fault: disk") && self.world.disk.is_none() {
            return;
        }
        println!("{:.3?}: {name}", self.world.ledger().began.elapsed());
        self.world.ledger().count(name);
        fault(self);
        self.pause(300);
        far::check_nothing_started(self.world);
        self.faults += 1;
        if self.faults.is_multiple_of(FAULTS_BETWEEN_RECOVERIES) {
            await_recovery(self.world);
            leaks::check_files(self.world);
            oracle::judge(&mut self.world.ledger());
        }
        self.world.ledger().assert_clean();
    }

    fn pause(&mut self, longest_ms: u64) {
        sleep(Duration::from_micros(self.rng.u64(..longest_ms * 1000)));
    }

    fn any_account(&mut self) -> usize {
        self.rng.usize(..self.world.accounts.len())
    }

    fn any_program(&mut self, jobs: &[Job]) -> usize {
        self.rng.choice(numbers(jobs)).unwrap()
    }

    fn daemon(&self) -> u32 {
        wait_for("a client to start a daemon", || self.world.daemon())
    }

    fn kill_daemon(&mut self) {
        if self.spares_the_daemon {
            return;
        }
        self.kill(self.daemon(), Kind::DaemonKill, "kills of the daemon");
        self.world.ledger().end(Kind::HarmedCache);
        self.kills += 1;
    }

    fn kill_soon(&mut self) {
        self.pause(3);
        self.kill_daemon();
    }

    /// No time passes until the next daemon has served every account, so it has no reason to issue.
    fn kill_at_rest(&mut self) {
        await_recovery(self.world);
        self.kill_daemon();
        for account in 0..self.world.accounts.len() {
            wait_for("a token after a kill", || clients::fetch(self.world, account, None).ok());
        }
    }

    fn kill_holder(&mut self) {
        if let Some(holder) = self.rng.fork().choice(self.world.holders()) {
            self.kill(holder, Kind::HolderKill, "kills of a holder");
        }
    }

    fn kill(&self, pid: u32, kind: Kind, figure: &'static str) {
        let world = self.world;
        world.ledger().begin(kind);
        signal(pid, Signal::KILL);
        let is_gone = || world.daemon() != Some(pid) && !world.holders().contains(&pid);
        wait_for("its locks to be free", || is_gone().then_some(()));
        world.ledger().end(kind);
        world.ledger().count(figure);
    }

    fn kill_bridge(&mut self) {
        if bridges::kill(self.world, self.rng.usize(..BRIDGES)) {
            self.world.ledger().count("kills of a bridge");
        }
    }

    /// Lets the tokens expire, and strikes about when the first new one is sent or saved.
    fn kill_in_flight(&mut self, kill: fn(&mut Self)) {
        let issued = || self.world.ledger().figures.get("tokens issued").copied();
        let before = issued();
        pass(self.world, LIFETIME);
        briefly(|| issued() != before);
        self.pause(2 * LONGEST_REPLY_MS);
        kill(self);
    }

    fn freeze(&mut self) {
        let bridge = lock(&self.world.bridges[0]).as_ref().map(|child| child.id());
        let holder = self.rng.fork().choice(self.world.holders());
        let daemon = self.daemon();
        let pid = [None, holder, bridge][self.rng.usize(..3)].unwrap_or(daemon);
        self.with_frozen(pid, |director| {
            director.sleep();
            director.pause(600);
        });
    }

    /// No clock jumps, so the orders that it holds up still have time.
    fn freeze_briefly(&mut self) {
        let (world, trader) = (self.world, self.any_program(&STEADY_TRADERS));
        let (holder, daemon) = (self.rng.fork().choice(world.holders()), self.daemon());
        let pid = holder.filter(|_| self.rng.bool()).unwrap_or(daemon);
        runs::with_frozen(world, trader, || self.with_frozen(pid, |it| it.pause(1200)));
    }

    fn with_frozen(&mut self, pid: u32, work: impl FnOnce(&mut Self)) {
        self.world.ledger().begin(Kind::Freeze);
        signal(pid, Signal::STOP);
        work(self);
        signal(pid, Signal::CONT);
        self.world.ledger().end(Kind::Freeze);
    }

    /// Strikes when an order is on its way through that `run`.
    fn kill_trader(&mut self) {
        let trader = self.any_program(&STEADY_TRADERS);
        let is_open = |order: &Order| order.trader == trader && order.outcome.is_none();
        let broker = ROLES[trader].broker;
        briefly(|| {
            self.world.ledger().order_books[broker].orders.iter().rev().take(6).any(is_open)
        });
        runs::kill(self.world, trader);
    }

    /// Up to five times in a row, which is more than the daemon answers at once.
    fn end_broker_tokens(&mut self) {
        for _ in 0..self.rng.usize(1..=5) {
            let mut ledger = self.world.ledger();
            ledger.begin(Kind::TokenEnded);
            self.world.brokerages.iter().for_each(Brokerage::end_token);
            ledger.end(Kind::TokenEnded);
            drop(ledger);
            self.pause(600);
        }
    }

    fn drop_order_replies(&mut self) {
        let world = self.world;
        let set = |on| world.ledger().order_books.iter_mut().for_each(|it| it.drops_replies = on);
        world.ledger().order_books[0].drops_next_reply = true;
        set(true);
        sleep(Duration::from_millis(300));
        set(false);
    }

    fn sleep(&mut self) {
        pass(self.world, self.rng.i64(SECOND..2 * LIFETIME));
    }

    fn set_clock_ahead(&mut self) {
        let mut ledger = self.world.ledger();
        ledger.begin(Kind::Jump);
        ledger.daemon_clock.advance(self.rng.i64(SECOND..LIFETIME));
        ledger.end(Kind::Jump);
    }

    /// No token that the daemon has seen expire may come back. One that it has not, it
    /// cannot know of.
    fn set_clock_back(&mut self) {
        let (world, span) = (self.world, self.rng.i64(MINUTE..3 * HOUR));
        await_recovery(world);
        world.accounts.iter().for_each(|account| account.issuer.stall());
        pass(world, LIFETIME);
        wait_for("the daemon", || world.call::<Status>(&mut None, &Request::Status).ok());
        world.ledger().begin(Kind::SetBack);
        world.ledger().daemon_clock.advance(-span);
        sleep(Duration::from_millis(200));
        world.accounts.iter().for_each(|account| account.issuer.release());
        self.pause(300);
        world.ledger().daemon_clock.advance(span);
        world.ledger().end(Kind::SetBack);
    }

    fn refuse_token(&mut self) {
        let account = self.any_account();
        if let Ok(token) = clients::fetch(self.world, account, None) {
            let _ = clients::fetch(self.world, account, Some(token.access_token));
        }
    }

    fn harm_cache(&mut self) {
        self.world.ledger().begin(Kind::HarmedCache);
        let suffix = ["db", "db", "db-wal"][self.rng.usize(..3)];
        let path = self.world.home.paths().token_cache().with_extension(suffix);
        let (how, offset) = (self.rng.u8(..3), self.rng.u64(..3 * 4096));
        let mut rng = self.rng.fork();
        let noise: Vec<_> = (0..rng.usize(1..4096)).map(|_| rng.u8(..)).collect();
        let file = File::options().write(true).open(&path);
        // It may not be there.
        let _ = match how {
            0 => fs::remove_file(&path),
            1 => file.and_then(|file| file.set_len(offset)),
            _ => file.and_then(|file| file.write_all_at(&noise, offset)),
        };
        self.work_and_maybe_die();
    }

    /// The daemon has no chance to write again what it knew.
    fn lose_cache(&mut self) {
        if self.spares_the_daemon {
            return;
        }
        let (daemon, cache) = (self.daemon(), self.world.home.paths().token_cache());
        self.world.ledger().begin(Kind::HarmedCache);
        self.with_frozen(daemon, |director| {
            for suffix in ["db", "db-wal", "db-shm"] {
                let _ = fs::remove_file(cache.with_extension(suffix));
            }
            director.kill_daemon();
        });
    }

    fn fill_disk(&mut self) {
        let disk = self.world.disk.as_ref().unwrap();
        self.with_bad_disk(|director| {
            disk.fill();
            director.work_and_maybe_die();
            disk.make_room();
        });
    }

    fn protect_disk(&mut self) {
        let disk = self.world.disk.as_ref().unwrap();
        self.with_bad_disk(|director| disk.read_only(|| director.work_and_maybe_die()));
    }

    /// An open database has room in its journal, and may be written to, so we let the
    /// daemon close them.
    fn with_bad_disk(&mut self, work: impl FnOnce(&mut Self)) {
        self.world.hushed.store(true, SeqCst);
        sleep(Duration::from_millis(1200));
        self.world.ledger().begin(Kind::BadDisk);
        work(self);
        self.world.hushed.store(false, SeqCst);
        self.world.ledger().end(Kind::BadDisk);
    }

    fn upset_issuer(&mut self, mood: Mood) {
        let account = self.any_account();
        self.world.ledger().books[account].mood = mood;
        self.work_and_maybe_die();
        self.world.ledger().books[account].mood = Mood::Healthy;
    }

    /// While some trouble lasts, every token needs replacing, and the daemon may have
    /// to start anew.
    fn work_and_maybe_die(&mut self) {
        self.world.hushed.store(false, SeqCst);
        pass(self.world, LIFETIME);
        sleep(Duration::from_millis(200));
        if self.rng.bool() && self.world.daemon().is_some() {
            self.kill_daemon();
            // None can start on a read-only disk.
            briefly(|| self.world.home.has_daemon());
            sleep(Duration::from_millis(200));
        }
    }
}

/// Gives `condition` some time to come true, which it need not.
fn briefly(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() && began.elapsed() < Duration::from_millis(700) {
        sleep(Duration::from_millis(2));
    }
}

impl Drop for Director<'_> {
    /// Lets the clients end, also after a failed check.
    fn drop(&mut self) {
        self.world.calm.store(true, SeqCst);
        self.world.over.store(true, SeqCst);
        self.world.accounts.iter().for_each(|account| account.issuer.release());
        (0..BRIDGES).for_each(|number| _ = bridges::kill(self.world, number));
    }
}
