//! `run` as the proxy of a program whose origin is hard-coded, beside nono if that is installed.

mod nono;

use std::process::{Command, Stdio};

use self::nono::{NONO, Nono};
use crate::caller::{Caller, QUOTE, Way};
use crate::daemon::{BEARERD, User};
use crate::issuer::Issuer;
use crate::measure::{MEBIBYTES, MICROS, MILLIS, Measure};
use crate::process::Core;
use crate::rounds::{Series, interleave, millis, turn};
use crate::tls::Authority;
use crate::wrapped::{self, Wrapped, rows};

const ROUNDS: usize = 21;
const CALLS_A_TURN: usize = 20;
const REPLY_BYTES: usize = 1000;

pub fn run() -> Vec<Measure> {
    Core::Servers.enter();
    calls().into_iter().chain(start()).collect()
}

fn calls() -> [Measure; 2] {
    let authority = Authority::generate();
    let broker = wrapped::broker(Some(authority.certify("127.0.0.1")), &[REPLY_BYTES]);
    let user = User::usual(&broker).trusting(&authority);
    let (_daemon, ours) = (user.server(), Wrapped::by_bearerd(&user));
    let nono = Nono::if_installed();
    let theirs = nono.as_ref().map(|nono| nono.proxy(&authority, REPLY_BYTES));

    let mut ways = vec![(BEARERD, ours.through_the_proxy())];
    ways.extend(theirs.as_ref().map(|(_, way)| (NONO, way.clone())));
    ways.push(("no proxy", Way::over_tls(broker.address(), authority.file())));
    let compare = |name, time| {
        let turns = ways.iter().map(|(name, way)| {
            let mut caller = Caller::new(way.clone(), QUOTE, rows(REPLY_BYTES));
            turn(name, move || caller.median_of(CALLS_A_TURN, time))
        });
        Measure::new(name, MICROS, interleave(ROUNDS, turns))
    };
    [
        compare("A call on a new connection", Caller::time_a_call_anew).beats(NONO, 2.0),
        compare("A call on a kept connection", Caller::time_a_call).beats(NONO, 10.0),
    ]
}

/// Both have the platform's roots to pass on to the program.
fn start() -> [Measure; 2] {
    let issuer = Issuer::start();
    let (user, nono) = (User::usual(&issuer), Nono::if_installed());
    let _daemon = user.server();
    let mut wrappers: Vec<(_, Box<dyn Fn() -> Command>)> =
        vec![(BEARERD, Box::new(|| user.bearerd(&["run"])))];
    wrappers.extend(nono.map(|nono| (NONO, Box::new(move || nono.wrapper()) as _)));

    let turns = wrappers.iter().map(|(name, wrapper)| {
        turn(name, move || {
            let (mut command, mut wrapped) = (wrapper(), None);
            // `run` would remark that the program made no call.
            command.stderr(Stdio::null());
            millis(|| wrapped = Some(Wrapped::by(command)))
        })
    });
    let times = interleave(ROUNDS, turns);
    let sizes = wrappers.iter().map(|(name, wrapper)| {
        Series::once(name, Wrapped::by(wrapper()).process.own_mebibytes("VmRSS"))
    });
    [
        Measure::new("Start to the program's first output", MILLIS, times).beats(NONO, 2.0),
        Measure::new("Resident memory of the wrapper then", MEBIBYTES, sizes).beats(NONO, 2.0),
    ]
}
