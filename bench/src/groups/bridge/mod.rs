//! `bearerd mcp` beside mcp-remote, between the same host and the same server.
//!
//! Nothing is pinned, since Node has threads to use other cores.

mod host;
mod server;

use std::process::Command;
use std::time::Duration;

use self::host::{Host, Load};
use crate::daemon::{BEARERD, User};
use crate::measure::{MEBIBYTES, MILLIS, Measure, PER_SECOND};
use crate::process::{self, output};
use crate::rounds::{Series, interleave, turn};

const MCP_REMOTE: &str = "mcp-remote";
const ROUNDS: usize = 11;
const TURN: Duration = Duration::from_millis(200);
/// Lets Node compile its hot code.
const WARM_UP: Duration = Duration::from_millis(1500);
const QUIET: Duration = Duration::from_secs(1);

const SMALL: usize = 256;
const LARGE: usize = 1 << 20;
const LOADS: [Load; 5] = [
    Load { name: "256 B, one at a time", size: SMALL, in_flight: 1, streamed: true },
    Load { name: "256 B as plain JSON, one at a time", size: SMALL, in_flight: 1, streamed: false },
    Load { name: "256 B, 32 at once", size: SMALL, in_flight: 32, streamed: true },
    Load { name: "1 MiB, one at a time", size: LARGE, in_flight: 1, streamed: true },
    Load { name: "1 MiB, 8 at once", size: LARGE, in_flight: 8, streamed: true },
];

type Hosts = [(&'static str, Host); 2];

pub fn run() -> Vec<Measure> {
    let url = server::start();
    let user = logged_in(&url);
    let bridges =
        || [(BEARERD, user.bearerd(&["mcp", &url])), (MCP_REMOTE, mcp_remote(&user, &url))];
    let cold = turn(BEARERD, || {
        user.stop_daemon();
        Host::open(&mut user.bearerd(&["mcp", &url])).first_reply_millis
    });
    let cold = interleave(ROUNDS, [cold]);
    let warm = bridges()
        .map(|(name, mut bridge)| turn(name, move || Host::open(&mut bridge).first_reply_millis));
    let mut measures = vec![
        Measure::new("Start to the first reply", MILLIS, interleave(ROUNDS, warm))
            .beats(MCP_REMOTE, 30.0),
        Measure::new("The same, starting the daemon too", MILLIS, cold),
    ];

    let mut hosts = bridges().map(|(name, mut bridge)| (name, Host::open(&mut bridge)));
    for (_, host) in &mut hosts {
        host.call_for(Duration::ZERO, LOADS[0]);
    }
    measures.push(memory("Memory after one call", &hosts));
    measures.extend(LOADS.map(|load| calls(load, &mut hosts)));
    measures.push(memory("Memory after all calls", &hosts));
    measures
}

fn logged_in(url: &str) -> User {
    let user = User::with_variables(vec![("SECRET".into(), "benchmark-secret".into())]);
    let settings = "machine = true\nclient_id = 'benchmark'\nclient_secret_variable = 'SECRET'";
    std::fs::write(user.paths.config(), format!("[server.'{url}']\n{settings}\n"))
        .expect("the folder is writable");
    output(&mut user.bearerd(&["token", url]));
    user
}

/// It is handed the token, and spared npx, the probing of transports and its log.
fn mcp_remote(user: &User, url: &str) -> Command {
    let mut command = process::command("node", user.paths.folder());
    command.arg(process::provided("MCP_REMOTE")).args([
        url,
        "--transport",
        "http-only",
        "--silent",
    ]);
    command.args(["--header", &format!("Authorization:{}", server::AUTHORIZATION_VALUE)]);
    // Node warns of its listeners when several large results wait for the pipe.
    command.env("NODE_NO_WARNINGS", "1");
    command
}

fn memory(name: &str, hosts: &Hosts) -> Measure {
    std::thread::sleep(QUIET);
    let sizes = hosts.iter().map(|(name, host)| Series::once(name, host.bridge.mebibytes("VmRSS")));
    Measure::new(name, MEBIBYTES, sizes).beats(MCP_REMOTE, 15.0)
}

fn calls(load: Load, hosts: &mut Hosts) -> Measure {
    let turns = hosts.each_mut().map(|(name, host)| {
        host.call_for(WARM_UP, load);
        turn(name, move || host.call_for(TURN, load))
    });
    Measure::new(&format!("Calls of {}", load.name), PER_SECOND, interleave(ROUNDS, turns))
        .beats(MCP_REMOTE, 3.0)
}
