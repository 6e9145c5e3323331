//! How soon an order is answered under `run`, beside the same program unwrapped.

mod link;

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::caller::{Caller, ORDER, REPLY_BYTES, Way};
use crate::daemon::{BEARERD, User};
use crate::measure::{MILLIS, Measure};
use crate::rounds::{interleave, quantile, turn};
use crate::tls::Authority;
use crate::wrapped::{self, Wrapped};

const UNWRAPPED: &str = "unwrapped";
const ROUND_TRIP: Duration = Duration::from_millis(30);
const ROUNDS: usize = 9;
const SHORT_PAUSE: Duration = Duration::from_millis(300);
const QUIET: Duration = Duration::from_secs(15);
/// 97% of the 10 a second that LS publishes for this order.
const ORDERS_PER_SECOND: f64 = 9.7;
const STEADY_ORDERS: u32 = 100;

/// The words for a way to the gateway, that way, and the lead that it is to have after a short pause.
type Entrance = (&'static str, fn(&Wrapped) -> Way, f64);
const ENTRANCES: [Entrance; 2] = [
    ("By base URL", Wrapped::by_base_url, 2.5),
    ("Through the proxy", Wrapped::through_the_proxy, 2.0),
];

pub fn run() -> Vec<Measure> {
    let authority = Authority::generate();
    let mut broker = wrapped::broker(Some(authority.certify("127.0.0.1")), &[REPLY_BYTES]);
    broker.origin = format!("https://{}", link::to(broker.address(), ROUND_TRIP));
    let user = User::usual(&broker).trusting(&authority);
    let _daemon = user.server();
    let direct = Way::over_tls(broker.address(), authority.file());

    let mut measures = Vec::from(ENTRANCES.map(|it| after_a_short_pause(&user, it, &direct)));
    measures.extend(after_quiet(&user, &direct));
    measures.push(near_the_limit());
    measures
}

/// In milliseconds, on a connection of its own.
fn time_an_order(way: &Way) -> f64 {
    Caller::new(way, ORDER, REPLY_BYTES).time_a_call_anew() / 1e3
}

fn after_a_short_pause(user: &User, (words, way, lead): Entrance, direct: &Way) -> Measure {
    let wrapped = Wrapped::by_bearerd(user);
    let turns = [(BEARERD, way(&wrapped)), (UNWRAPPED, direct.clone())].map(|(name, way)| {
        turn(name, move || {
            time_an_order(&way);
            sleep(SHORT_PAUSE);
            time_an_order(&way)
        })
    });
    Measure::new(&format!("{words}, 0.3 s apart"), MILLIS, interleave(ROUNDS, turns))
        .beats(UNWRAPPED, lead)
}

/// Each round has a `run` of its own, so that all of them sit out the same quiet.
fn after_quiet(user: &User, direct: &Way) -> [Measure; 2] {
    let prepared = ENTRANCES.map(|(words, way, _)| {
        let runs: Vec<_> = (0..=ROUNDS).map(|_| Wrapped::by_bearerd(user)).collect();
        let ways: Vec<_> = runs.iter().map(way).collect();
        ways.iter().for_each(|way| _ = time_an_order(way));
        (words, runs, ways)
    });
    sleep(QUIET);
    prepared.map(|(words, _runs, mut ways)| {
        let ours = turn(BEARERD, move || time_an_order(&ways.pop().expect("one for each round")));
        let times = interleave(ROUNDS, [ours, turn(UNWRAPPED, || time_an_order(direct))]);
        // Both must connect anew, so the best that can be had is a tie.
        Measure::new(&format!("{words}, 15 s apart"), MILLIS, times).level_with(UNWRAPPED)
    })
}

/// On loopback and on kept connections, so that nearly all of a delay is the budget's.
fn near_the_limit() -> Measure {
    let broker = wrapped::broker(None, &[REPLY_BYTES]);
    let user = User::usual(&broker);
    let (_daemon, wrapped) = (user.server(), Wrapped::by_bearerd(&user));
    let [mut ours, mut direct] = [wrapped.by_base_url(), Way::plain(broker.address())]
        .map(|way| Caller::new(&way, ORDER, REPLY_BYTES));
    let start = Instant::now();
    let delay = |number| {
        let due = start + Duration::from_secs_f64(f64::from(number) / ORDERS_PER_SECOND);
        sleep(due.saturating_duration_since(Instant::now()));
        // From when it was due, since an order that is held also holds up the next.
        ours.time_a_call();
        due.elapsed().as_secs_f64() * 1e3 - direct.time_a_call() / 1e3
    };
    let delays: Vec<_> = (0..STEADY_ORDERS).map(delay).collect();
    Measure::alone("Delay at 97% of the limit, p99", MILLIS, quantile(&delays, 0.99)).at_most(10.0)
}
