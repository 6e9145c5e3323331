//! `bearerd mcp` beside hyper-mcp-remote and mcp-remote, between the same host and the same server.
//!
//! Nothing is pinned, since both peers have threads to use other cores.

mod host;
mod server;

use std::process::Command;
use std::time::Duration;

use self::host::Host;
use self::server::{AUTHORIZATION_VALUE, SSE_PATH, STREAMABLE_PATH};
use crate::daemon::{BEARERD, User};
use crate::measure::{Job, MEBIBYTES, MICROS, MILLIS, Measure, TENFOLD};
use crate::peers::{HYPER_MCP_REMOTE, MCP_REMOTE};
use crate::process::{self, output};
use crate::rounds::{Series, interleave, turn};

const ROUNDS: usize = 9;
const TURN: Duration = Duration::from_millis(150);
/// Lets Node compile its hot code.
const WARM_UP: Duration = Duration::from_millis(1500);
const QUIET: Duration = Duration::from_secs(1);
const SMALL: usize = 256;
const LARGE: usize = 1 << 20;

struct Transport {
    /// Ends the name of each of its measures.
    suffix: &'static str,
    path: &'static str,
    mcp_remote_name: &'static str,
}

const TRANSPORTS: [Transport; 2] = [
    Transport { suffix: "", path: STREAMABLE_PATH, mcp_remote_name: "http-only" },
    Transport { suffix: ", SSE", path: SSE_PATH, mcp_remote_name: "sse-only" },
];

pub fn run() -> Vec<Measure> {
    let origin = server::start();
    TRANSPORTS.iter().flat_map(|transport| over(transport, &origin)).collect()
}

fn over(transport: &Transport, origin: &str) -> [Measure; 4] {
    let url = format!("{origin}{}", transport.path);
    let user = logged_in(&url);
    let mut bridges = vec![(BEARERD, user.bearerd(&["mcp", &url]))];
    bridges.extend(hyper_mcp_remote(&user, origin).map(|command| (HYPER_MCP_REMOTE, command)));
    bridges.push((MCP_REMOTE, mcp_remote(&user, &url, transport)));
    let starts = bridges
        .iter_mut()
        .map(|(name, bridge)| turn(name, move || Host::open(bridge).first_reply_millis));
    let starts = interleave(ROUNDS, starts);

    let mut hosts: Vec<_> =
        bridges.iter_mut().map(|(name, bridge)| (*name, Host::open(bridge))).collect();
    for (_, host) in &mut hosts {
        host.processor_micros_a_call(Duration::ZERO, SMALL);
    }
    std::thread::sleep(QUIET);
    let memory: Vec<_> = hosts
        .iter()
        .map(|(name, host)| Series::once(name, host.bridge.mebibytes("VmRSS")))
        .collect();
    let small = processor_time(&mut hosts, SMALL);
    hosts.push((TENFOLD, Host::open(&mut bridges[0].1)));
    let large = processor_time(&mut hosts, LARGE);

    let measure = |name, unit, series: Vec<Series>, lead| {
        Measure::new(&format!("{name}{}", transport.suffix), unit, series)
            .beats(HYPER_MCP_REMOTE, lead)
    };
    [
        measure("First reply", MILLIS, starts, 20.0),
        measure("Memory after a call", MEBIBYTES, memory, 5.0),
        measure("Processor time, 256 B", MICROS, small, 4.0),
        measure("Processor time, 1 MiB", MICROS, large, 3.0).grows_as(Job::Linear),
    ]
}

fn processor_time(hosts: &mut [(&str, Host)], size: usize) -> Vec<Series> {
    let turns = hosts.iter_mut().map(|(name, host)| {
        let size = if *name == TENFOLD { 10 * size } else { size };
        if *name == MCP_REMOTE {
            host.processor_micros_a_call(WARM_UP, size);
        }
        turn(name, move || host.processor_micros_a_call(TURN, size))
    });
    interleave(ROUNDS, turns)
}

fn logged_in(url: &str) -> User {
    let user = User::with_variables(vec![("SECRET".into(), "benchmark-secret".into())]);
    let settings = "machine = true\nclient_id = 'benchmark'\nclient_secret_variable = 'SECRET'";
    std::fs::write(user.paths.config(), format!("[server.'{url}']\n{settings}\n"))
        .expect("the folder is writable");
    output(&mut user.bearerd(&["token", url]));
    user
}

/// It is handed the token, and spared discovery, pings and its log. It has no HTTP+SSE: its
/// `transport.rs` builds only a Streamable HTTP client.
fn hyper_mcp_remote(user: &User, origin: &str) -> Option<Command> {
    let mut command = process::command(process::find(HYPER_MCP_REMOTE)?, user.paths.folder());
    command.arg(format!("{origin}{STREAMABLE_PATH}")).args(["--no-auth", "--ping-interval-secs=0"]);
    command.args(["--header", &format!("Authorization: {AUTHORIZATION_VALUE}")]);
    command.env("RUST_LOG", "off");
    Some(command)
}

/// It is handed the token, and spared npx, the probing of transports and its log.
fn mcp_remote(user: &User, url: &str, transport: &Transport) -> Command {
    let mut command = process::command("node", user.paths.folder());
    command.arg(process::provided("MCP_REMOTE")).arg(url);
    command.args(["--transport", transport.mcp_remote_name, "--silent"]);
    command.args(["--header", &format!("Authorization:{AUTHORIZATION_VALUE}")]);
    command
}
