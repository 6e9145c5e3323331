//! oidc-agent, with one account that refreshes at the benchmark's issuer.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::Peer;
use crate::contender::{Contender, Server};
use crate::daemon::folder;
use crate::issuer::{self, Issuer, USUAL};
use crate::process::{self, Process, output};

pub const OIDC_AGENT: &str = "oidc-agent";
const REQUEST: &str = r#"{"request":"access_token","account":"a","min_valid_period":60}"#;

pub struct OidcAgent {
    home: TempDir,
}

impl OidcAgent {
    pub fn set_up(issuer: &Issuer) -> Self {
        let this = Self { home: folder() };
        let _agent = this.start();
        let mut generate = this.command(
            "oidc-gen a --manual --client-id=c --client-secret=s --flow=refresh --rt=x --prompt=none \
             --redirect-uri=http://localhost:4242 --pw-env --confirm-default --no-url-call",
        );
        generate.arg("--scope=openid offline_access").arg(format!("--issuer={}", issuer.origin));
        output(&mut generate);
        this
    }

    fn socket(&self) -> PathBuf {
        self.home.path().join("agent.sock")
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = process::command(words.next().expect("it names one"), self.home.path());
        command.args(words).env("OIDC_CONFIG_DIR", self.home.path());
        command.env("OIDC_SOCK", self.socket()).env("OIDC_ENCRYPTION_PW", "benchmark");
        command
    }

    fn start(&self) -> Process {
        let mut agent = self.command(
            "oidc-agent --console --no-autoload --no-autoreauthenticate --no-webserver --no-scheme",
        );
        Process::listening(agent.arg("--socket-path").arg(self.socket()), &self.socket())
    }
}

impl Peer for OidcAgent {
    fn name(&self) -> &'static str {
        OIDC_AGENT
    }

    fn server(&self) -> Server {
        let process = self.start();
        output(&mut self.command("oidc-add a --pw-env"));
        let token = issuer::token(USUAL);
        let contender = Contender::learn(OIDC_AGENT, self.socket(), REQUEST.into(), &token);
        Server { contender: Contender { keeps_connections: false, ..contender }, process }
    }

    fn token_command(&self) -> Command {
        self.command("oidc-token a")
    }
}
