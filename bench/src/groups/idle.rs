//! What a server costs while nobody asks, and how soon it is back after a restart.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use crate::contender::Server;
use crate::daemon::{BEARERD, User};
use crate::issuer::Issuer;
use crate::measure::{COUNT, MEBIBYTES, MILLIS, Measure};
use crate::peers::{self, Peer, REDIS};
use crate::process::Core;
use crate::rounds::{Series, Turn, interleave, millis, turn};
use crate::tls::Authority;
use crate::wrapped::SYSTEM_ROOTS;

/// The daemon closes its databases after a second.
const SETTLE: Duration = Duration::from_secs(2);
const WATCHED: Duration = Duration::from_secs(3);
const ROUNDS: usize = 11;
const MAX_MEBIBYTES: f64 = 6.0;

pub fn run() -> Vec<Measure> {
    let issuer = Issuer::start();
    let (user, peers) = (User::usual(&issuer), peers::all(&issuer));
    let mut measures = at_rest(&user, &peers);
    measures.insert(1, at_rest_after_tls());
    Core::Servers.enter();
    // Redis would come back empty.
    let agents = peers.iter().filter(|peer| peer.name() != REDIS);
    let theirs = agents.map(|peer| turn(peer.name(), || start_millis(|| peer.server())));
    let times = interleave(ROUNDS, [restart(BEARERD, &user, &issuer)].into_iter().chain(theirs));
    measures.push(Measure::new("Restart to a token", MILLIS, times));
    measures
}

fn at_rest(user: &User, peers: &[Box<dyn Peer>]) -> Vec<Measure> {
    let theirs = peers.iter().map(|peer| peer.server());
    let servers: Vec<_> = [user.server()].into_iter().chain(theirs).collect();
    for Server { contender, .. } in &servers {
        contender.connecting_micros();
    }
    sleep(SETTLE);
    let before = servers[0].process.sleeps();
    sleep(WATCHED);
    let wake_ups = servers[0].process.sleeps() - before;
    let memory =
        servers.iter().map(|one| Series::once(one.contender.name, one.process.mebibytes("VmRSS")));
    vec![
        Measure::new("Memory at rest", MEBIBYTES, memory).at_most(MAX_MEBIBYTES),
        Measure::alone("Wake-ups in 3 s", COUNT, wake_ups),
    ]
}

/// A real issuer takes TLS and the system's roots, which is more code and more heap.
fn at_rest_after_tls() -> Measure {
    let authority = Authority::generate();
    let mut user = User::usual(&Issuer::over(Some(authority.certify("127.0.0.1"))));
    let roots = user.paths.folder().join("roots.pem");
    let read = |path: &Path| fs::read(path).expect("the roots are readable");
    fs::write(&roots, [read(SYSTEM_ROOTS.as_ref()), read(authority.file())].concat())
        .expect("the folder is writable");
    user.variables.push(("SSL_CERT_FILE".into(), roots.display().to_string()));
    let Server { contender, process } = user.server();
    contender.connecting_micros();
    sleep(SETTLE);
    let name = "The same after TLS";
    Measure::alone(name, MEBIBYTES, process.mebibytes("VmRSS")).at_most(MAX_MEBIBYTES)
}

fn start_millis(start: impl FnOnce() -> Server) -> f64 {
    let mut server = None;
    millis(|| server = Some(start()))
}

/// From starting `serve`, after a kill, to the cached token.
pub fn restart<'a>(name: &str, user: &'a User, issuer: &'a Issuer) -> Turn<'a> {
    turn(name, || {
        let issued = issuer.calls();
        let time = start_millis(|| user.server());
        assert_eq!(issuer.calls(), issued, "a restart asks the issuer nothing");
        time
    })
}
