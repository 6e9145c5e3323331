//! Checks that the director makes between faults: recovery, isolation, and what the daemon uses.

use std::fs;
use std::io::Write;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::{Duration, Instant};

use bearerd::clock::{HOUR, MINUTE, Millis, SECOND};
use bearerd::sandbox::time_of_day_kst;
use bearerd_proto::Request;

use super::clients::fetch;
use super::ledger::{Event, Kind, LIFETIME};
use super::world::World;
use crate::support::{PATIENCE, Wire, memory_kib, wait_for, wait_until};

/// The daemon gives up on an issuer after this long. Whoever is answered sooner did not
/// wait for it.
const ISSUER_TIMEOUT: Duration = Duration::from_secs(15);
const LEAST_LAG: Duration = Duration::from_millis(100);
/// The rules around 07:00 have tests of their own, so no token of the run lives through it.
const DAWN: std::ops::Range<Millis> = 6 * HOUR..7 * HOUR + MINUTE;

/// Moves every clock on, as a laptop's sleep does.
pub fn pass(world: &World, span: Millis) {
    let mut ledger = world.ledger();
    let lands = time_of_day_kst(ledger.books[0].issuer.now() + span);
    let span = span + if DAWN.contains(&lands) { DAWN.end - lands } else { 0 };
    ledger.begin(Kind::Jump);
    // The daemon's goes first: it must never be behind the time that a client has read.
    ledger.daemon_clock.advance(span);
    ledger.books.iter().for_each(|book| book.issuer.advance(span));
    ledger.order_books.iter().for_each(|book| book.clock.advance(span));
    ledger.end(Kind::Jump);
}

/// Records each time that this process stands still, since its fakes then see orders late.
pub fn record_lag(world: &World) {
    while !world.over.load(SeqCst) {
        let from = Instant::now();
        sleep(Duration::from_millis(10));
        let mut ledger = world.ledger();
        if from.elapsed() > LEAST_LAG {
            ledger.events.push(Event { kind: Kind::Lag, from, to: None, true_end: None });
            ledger.end(Kind::Lag);
            ledger.count("lags of the machine");
        }
    }
}

/// Every client succeeds again, with no help but the passing of time. All tokens are then fresh.
pub fn await_recovery(world: &World) {
    pass(world, LIFETIME);
    let since = Instant::now();
    let mut next_jump = Duration::from_secs(1);
    loop {
        let ledger = world.ledger();
        ledger.assert_clean();
        let stuck = ledger.progress.iter().filter(|&(_, &began)| began < since);
        let stuck: Vec<_> = stuck.map(|(name, _)| (name, ledger.complaints.get(name))).collect();
        if stuck.is_empty() {
            return;
        }
        assert!(since.elapsed() < PATIENCE, "these clients did not recover: {stuck:#?}");
        drop(ledger);
        if since.elapsed() > next_jump {
            // A failure that was still on its way may have begun one more pause.
            pass(world, MINUTE);
            // A jump costs the orders that are open, so they come ever further apart.
            next_jump = since.elapsed() * 4 / 3 + Duration::from_secs(1);
        }
        sleep(Duration::from_millis(50));
    }
}

/// Promises 3 and 5: with a renewal of `slow` stalled and two clients stuck, every
/// caller is served.
pub fn check_isolation(world: &World, slow: usize) {
    await_recovery(world);
    assert!(world.command(slow, &["start"]).output().unwrap().status.success());
    let issuer = &world.accounts[slow].issuer;
    let token = wait_for("a token", || fetch(world, slow, None).ok());
    let _stuck = stuck_clients(world);
    let (began, arrivals) = (Instant::now(), issuer.arrivals());
    issuer.stall();
    let left = token.expires_at * SECOND - world.ledger().daemon_clock.now();
    pass(world, (left - 4 * MINUTE).max(0));
    wait_until("the renewal", || {
        pass(world, 100);
        issuer.arrivals() > arrivals
    });
    // If the jump went on past 07:00, the token has expired, and its callers are right to wait.
    let is_usable = token.expires_at * SECOND > world.ledger().daemon_clock.now();
    for account in (0..world.accounts.len()).filter(|&account| account != slow || is_usable) {
        wait_until("a token beside a stalled issuer", || fetch(world, account, None).is_ok());
    }
    assert!(began.elapsed() < ISSUER_TIMEOUT, "a caller waited for the stalled issuer {slow}");
    issuer.release();
}

/// One has sent half a request, and one reads none of its replies.
fn stuck_clients(world: &World) -> [Wire; 2] {
    [br#"{"v":1,"op":"tok"#.to_vec(), Request::Status.encode().repeat(400)].map(|bytes| {
        let mut wire = world.home.wire();
        wire.stream().write_all(&bytes).unwrap();
        wire
    })
}

/// What the daemon holds at rest.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub heap_kib: u64,
    /// `None` unless we are root: the daemon hides its descriptors from other processes.
    pub descriptors: Option<usize>,
}

impl Usage {
    /// The least of several readings, since connections come and go.
    pub fn of(pid: u32) -> Self {
        let readings = [(); 10].map(|()| {
            sleep(Duration::from_millis(20));
            let heap_kib = memory_kib(pid, "RssAnon:");
            (heap_kib, fs::read_dir(format!("/proc/{pid}/fd")).ok().map(Iterator::count))
        });
        let heap_kib = readings.iter().map(|reading| reading.0).min().unwrap();
        Self { heap_kib, descriptors: readings.iter().filter_map(|reading| reading.1).min() }
    }
}
