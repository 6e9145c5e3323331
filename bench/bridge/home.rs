//! A throwaway user who can start either bridge to the lean server.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use bearerd_proto::{HOME_VARIABLE, Paths};
use tempfile::TempDir;

use super::server;
use crate::daemon;
use crate::process::Process;

const WITH_MCP_REMOTE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../bench/bridge/with-mcp-remote");

pub struct Home {
    url: String,
    node: String,
    mcp_remote: String,
    paths: Paths,
    root: TempDir,
}

impl Home {
    /// The first time, this installs mcp-remote and starts the program again, with only loopback.
    pub fn logged_in() -> Self {
        let (Ok(node), Ok(mcp_remote)) = (env::var("NODE"), env::var("MCP_REMOTE")) else {
            let program = env::current_exe().expect("the program has a path");
            let error = Command::new(WITH_MCP_REMOTE).arg(program).args(env::args().skip(1)).exec();
            panic!("{WITH_MCP_REMOTE}: {error}");
        };
        let root = TempDir::new().expect("there is a temporary folder");
        let paths = Paths::in_folder(root.path());
        let url = server::start();
        let settings = "machine = true\nclient_id = 'benchmark'\nclient_secret_variable = 'SECRET'";
        std::fs::write(paths.config(), format!("[server.'{url}']\n{settings}\n"))
            .expect("the folder is writable");
        let home = Self { url, node, mcp_remote, paths, root };
        let token = home.bearerd(&["token", &home.url]).stderr(Stdio::inherit()).output();
        assert!(token.expect("bearerd starts").status.success(), "the server issues a token");
        home
    }

    pub fn our_bridge(&self) -> Command {
        self.bearerd(&["mcp", &self.url])
    }

    /// It is handed the token, and spared npx, the probing of transports and its log.
    pub fn mcp_remote(&self) -> Command {
        let header = format!("Authorization:{}", server::AUTHORIZATION_VALUE);
        let mut command = Command::new(&self.node);
        command.args([&self.mcp_remote, &self.url, "--transport", "http-only", "--silent"]);
        command.args(["--header", &header]).env_clear().env("HOME", self.root.path());
        // Node warns of its listeners when several large results wait for the pipe.
        command.env("NODE_NO_WARNINGS", "1");
        command
    }

    pub fn serve(&self) -> Process {
        Process::listening(&mut self.bearerd(&["serve"]), &self.paths.socket())
    }

    pub fn stop_daemon(&self) {
        self.bearerd(&["stop"]).output().expect("bearerd starts");
    }

    fn bearerd(&self, arguments: &[&str]) -> Command {
        let mut command = daemon::bearerd(arguments);
        command.env(HOME_VARIABLE, self.paths.folder()).env("SECRET", "benchmark-secret");
        command
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.stop_daemon();
    }
}
