//! The real daemon in a throwaway home, with one token from the sandbox in its cache.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use bearerd_proto::{HOME_VARIABLE, Paths, Request, Token, decode_reply};
use tempfile::TempDir;

use crate::contender::Contender;
use crate::process::Process;

const SANDBOX_VARIABLES: usize = 4;

pub struct Daemon {
    pub contender: Contender,
    pub process: Process,
    pub paths: Paths,
    _home: TempDir,
}

impl Daemon {
    /// The sandbox is gone when this returns, so every later fetch can only be a cached one.
    pub fn start() -> Self {
        let home = TempDir::new().expect("there is a temporary folder");
        let paths = Paths::in_folder(&home.path().join("home"));
        let (_sandbox, variables) = sandbox();
        let mut serve = bearerd(&["serve"]);
        serve.envs(variables).env(HOME_VARIABLE, paths.folder());
        let process = Process::listening(&mut serve, &paths.socket());

        let ask = |account: &str| Request::Token { account: Some(account.into()), refused: None };
        let mut stream = UnixStream::connect(paths.socket()).expect("the daemon accepts");
        stream.write_all(&ask("ls").encode()).expect("the daemon reads");
        let mut reply = Vec::new();
        BufReader::new(stream).read_until(b'\n', &mut reply).expect("the daemon answers");
        let token: Token = decode_reply(&reply).expect("the sandbox issues a token");
        // By id, as the client library asks.
        let request = ask(&token.id).encode();
        let contender = Contender { name: "bearerd", socket: paths.socket(), request, reply };
        Self { contender, process, paths, _home: home }
    }
}

fn sandbox() -> (Process, Vec<(String, String)>) {
    let child = bearerd(&["sandbox", "--time", "12:00"]).stdout(Stdio::piped()).spawn();
    let mut process = Process(child.expect("the sandbox starts"));
    let lines = BufReader::new(process.0.stdout.take().expect("stdout is piped")).lines();
    let variable = |line: String| {
        let (name, value) = line.strip_prefix("export ")?.split_once('=')?;
        Some((name.to_owned(), value.to_owned()))
    };
    let variables: Vec<_> =
        lines.take(SANDBOX_VARIABLES).filter_map(|line| variable(line.ok()?)).collect();
    assert_eq!(variables.len(), SANDBOX_VARIABLES, "the sandbox prints its variables");
    (process, variables)
}

/// The binary that `BEARERD_BINARY` names, or else the one that cargo built, with no environment.
pub fn bearerd(arguments: &[&str]) -> Command {
    let named = std::env::var_os("BEARERD_BINARY");
    let mut command = Command::new(named.unwrap_or_else(|| env!("CARGO_BIN_EXE_bearerd").into()));
    command.args(arguments).env_clear().stderr(Stdio::null());
    command
}
