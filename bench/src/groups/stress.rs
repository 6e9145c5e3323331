//! The slowest cached fetches of a daemon that is busy with something slow, beside a quiet one's.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};

use bearerd_client::{CredentialStore, DaemonStore};

use crate::contender::{Contender, Server};
use crate::daemon::{self, BEARERD, User};
use crate::issuer::{Issuer, STALLED, USUAL};
use crate::measure::{MICROS, Measure};
use crate::process::{Core, wait_for};
use crate::rounds::{interleave, micros, quantile, turn};

const QUIET: &str = "a quiet daemon";
/// Few enough to end before the daemon gives up on the stalled issuer.
const ROUNDS: usize = 31;
const FETCHES: usize = 2000;
const WAITING_CALLERS: usize = 64;

pub fn run() -> Vec<Measure> {
    // The daemons' other threads stay here, so that their work does not simply take turns with ours.
    Core::Other.enter();
    let issuer = Issuer::start();
    let users = [(); 2].map(|()| User::of(&issuer, &[USUAL, STALLED]));
    let servers = users.each_ref().map(User::server);
    servers.iter().for_each(|server| Core::Servers.take(Some(server.process.pid())));
    Core::Servers.enter();
    let [Server { contender: busy, .. }, Server { contender: quiet, .. }] = &servers;
    let compare = |name, ours: &dyn Fn() -> f64| {
        let times = interleave(ROUNDS, [turn(BEARERD, ours), turn(QUIET, || p99(quiet))]);
        Measure::new(name, MICROS, times).within(QUIET, 2.0)
    };

    let store = DaemonStore::new(users[0].client(), "slot").expect("the name is valid");
    let syncing =
        compare("Fetch p99 while rows are synced", &|| while_saving(&store, || p99(busy)));
    let waiting = stall(busy, &issuer);
    let stalled = compare("Fetch p99 while an issuer stalls 64 callers", &|| p99(busy));
    for mut caller in waiting {
        caller.set_nonblocking(true).expect("it is open");
        let read = caller.read(&mut [0]).map_err(|error| error.kind());
        assert_eq!(read, Err(ErrorKind::WouldBlock), "the stall lasts through the rounds");
    }
    vec![stalled, syncing]
}

fn p99(daemon: &Contender) -> f64 {
    let (stream, mut buffer) = (daemon.connect(), daemon.buffer());
    quantile(&micros(FETCHES, || daemon.fetch(&stream, &mut buffer)), 0.99)
}

fn stall(daemon: &Contender, issuer: &Issuer) -> Vec<UnixStream> {
    let (issued, request) = (issuer.calls(), daemon::token_request(daemon::name(STALLED)));
    let call = |_| {
        let mut stream = daemon.connect();
        stream.write_all(&request).expect("the daemon reads");
        stream
    };
    let callers = (0..WAITING_CALLERS).map(call).collect();
    wait_for("the stalled request", || issuer.calls() > issued);
    callers
}

/// Another client saves one text after another meanwhile.
fn while_saving(store: &DaemonStore, figure: impl Fn() -> f64) -> f64 {
    let (begun, done) = (Barrier::new(2), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            Core::Other.enter();
            begun.wait();
            for number in (0_u64..).take_while(|_| !done.load(Ordering::Relaxed)) {
                store.save(Some(format!("{number:400}"))).expect("the text is saved");
            }
        });
        begun.wait();
        let figure = figure();
        done.store(true, Ordering::Relaxed);
        figure
    })
}
