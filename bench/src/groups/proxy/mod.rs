//! `run` as the proxy of a program whose origin is hard-coded, beside nono if that is installed.

mod nono;

use std::process::{Command, Stdio};

use self::nono::Nono;
use crate::caller::{Caller, QUOTE, REPLY_BYTES, Way};
use crate::daemon::{BEARERD, User};
use crate::issuer::{self, Issuer, USUAL};
use crate::measure::{Job, MEBIBYTES, MICROS, MILLIS, Measure, SIZES, TENFOLD};
use crate::peers::NONO;
use crate::process::Core;
use crate::rounds::{Series, interleave, millis, turn};
use crate::tls::Authority;
use crate::wrapped::{self, Wrapped};

const ROUNDS: usize = 21;
const CALLS_A_TURN: usize = 20;
const BARE_NONO: &str = "`nono wrap`";

pub fn run() -> Vec<Measure> {
    // Before the pinning, since nono starts on several threads.
    let start = start();
    Core::Servers.enter();
    let authority = Authority::generate();
    let origin =
        || wrapped::broker(Some(authority.certify("127.0.0.1")), &[REPLY_BYTES, 10 * REPLY_BYTES]);
    let broker = origin();
    let user = User::usual(&broker).trusting(&authority);
    wrapped::lift_limits(&user, &[QUOTE]);
    let _daemon = user.server();
    let mut measures = Vec::from(calls(&user, &broker, &authority));
    measures.extend(super::read_only::measures(&user, Wrapped::through_the_proxy));
    measures.push(with_a_token_variable(&origin(), &authority));
    measures.extend(start);
    measures
}

fn calls(user: &User, broker: &Issuer, authority: &Authority) -> [Measure; 2] {
    let (ours, nono) = (Wrapped::by_bearerd(user), Nono::if_installed());
    let theirs = nono.as_ref().map(|nono| nono.proxy(authority));
    let mut ways = vec![(BEARERD, ours.through_the_proxy(), REPLY_BYTES)];
    ways.extend(theirs.as_ref().map(|(_, way)| (NONO, way.clone(), REPLY_BYTES)));
    ways.push(("direct", Way::over_tls(broker.address(), authority.file()), REPLY_BYTES));
    let anew = ways.iter().map(|(name, way, size)| {
        let mut caller = Caller::new(way, QUOTE, *size);
        turn(name, move || caller.median_of(CALLS_A_TURN, Caller::time_a_call_anew))
    });
    let anew = interleave(ROUNDS, anew);
    ways.push((TENFOLD, ours.through_the_proxy(), 10 * REPLY_BYTES));
    let kept = ways
        .iter()
        .map(|(name, way, size)| Caller::new(way, QUOTE, *size).kept_turn(name, CALLS_A_TURN));
    [
        Measure::new("Call, new connection", MICROS, anew).beats(NONO, 2.0),
        Measure::new("Call, kept connection", MICROS, interleave(ROUNDS, kept))
            .beats(NONO, 10.0)
            .grows_as(Job::Linear),
    ]
}

/// The login is replaced once the program runs, so a call works only if the proxy swaps its token.
fn with_a_token_variable(api: &Issuer, authority: &Authority) -> Measure {
    let user = User::with_variables(Vec::new()).trusting(authority);
    let _daemon = user.serve();
    user.paste(&api.origin, &issuer::token("first"));
    let run = Wrapped::by(user.bearerd(&["run", "--token-var", &format!("TOKEN={}", api.origin)]));
    user.paste(&api.origin, &issuer::token(USUAL));
    let way = run.through_the_proxy_to(api.address()).with_token(run.variable("TOKEN").into());
    let turns = SIZES.map(|(name, factor)| {
        Caller::new(&way, QUOTE, REPLY_BYTES * factor).kept_turn(name, CALLS_A_TURN)
    });
    Measure::new("`--token-var`", MICROS, interleave(ROUNDS, turns)).grows_as(Job::Linear)
}

/// `run` has to find the platform's roots, while nono is spared the search.
fn start() -> [Measure; 2] {
    let issuer = Issuer::start();
    let (user, nono) = (User::usual(&issuer), Nono::if_installed());
    let _daemon = user.server();
    let mut wrappers: Vec<(_, Box<dyn Fn() -> Command>)> =
        vec![(BEARERD, Box::new(|| user.bearerd(&["run"])))];
    if let Some(nono) = &nono {
        wrappers.push((NONO, Box::new(|| nono.wrapper())));
        wrappers.push((BARE_NONO, Box::new(|| nono.bare_wrapper())));
    }
    let quiet = |wrapper: &dyn Fn() -> Command| {
        let mut command = wrapper();
        // `run` would remark that the program made no call.
        command.stderr(Stdio::null());
        command
    };
    let turns = wrappers.iter().map(|(name, wrapper)| {
        turn(name, move || {
            let (command, mut wrapped) = (quiet(wrapper), None);
            let time = millis(|| wrapped = Some(Wrapped::by(command)));
            wrapped.expect("it has started").finish();
            time
        })
    });
    let times = interleave(ROUNDS, turns);
    let sizes = wrappers.iter().filter(|(name, _)| *name != BARE_NONO).map(|(name, wrapper)| {
        Series::once(name, Wrapped::by(quiet(wrapper)).process.own_mebibytes("VmRSS"))
    });
    [Measure::new("Start of `run`", MILLIS, times), Measure::new("Its memory", MEBIBYTES, sizes)]
        .map(|measure| measure.beats(NONO, 2.0))
}
