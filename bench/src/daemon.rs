//! The binary under measurement, and a throwaway user of it.

use std::io::Write;
use std::process::Command;

use bearerd_client::{Client, Launcher};
use bearerd_proto::{HOME_VARIABLE, Paths, Request, Token, decode_reply};
use tempfile::TempDir;

use crate::contender::{Contender, Server};
use crate::issuer::{self, Issuer, USUAL};
use crate::process::{self, Process};
use crate::rounds::time_printing;
use crate::tls::Authority;

pub const BEARERD: &str = "bearerd";
pub const BINARY_VARIABLE: &str = "BEARERD_BIN";

/// In `TMPDIR`, which `bench/run` puts on a real disk and clears.
pub fn folder() -> TempDir {
    TempDir::new().expect("TMPDIR is writable")
}

/// The name by which the daemon knows one of the issuer's accounts.
pub fn name(account: &str) -> String {
    format!("ls:{account}")
}

pub struct User {
    pub paths: Paths,
    pub variables: Vec<(String, String)>,
    home: TempDir,
}

impl User {
    pub fn with_variables(variables: Vec<(String, String)>) -> Self {
        let home = folder();
        Self { paths: Paths::in_folder(home.path()), variables, home }
    }

    /// Has the keys of these accounts in the environment.
    pub fn of(issuer: &Issuer, accounts: &[impl AsRef<str>]) -> Self {
        let mut variables = vec![("LS_BASEURL".into(), issuer.origin.clone())];
        for account in accounts.iter().map(AsRef::as_ref) {
            let suffix = account.to_uppercase();
            variables.push((format!("LS_APPKEY_{suffix}"), issuer::key(account)));
            variables.push((format!("LS_APPSECRETKEY_{suffix}"), "benchmark-secret".into()));
        }
        Self::with_variables(variables)
    }

    pub fn usual(issuer: &Issuer) -> Self {
        Self::of(issuer, &[USUAL])
    }

    pub fn trusting(mut self, authority: &Authority) -> Self {
        self.variables.push(("SSL_CERT_FILE".into(), authority.file().display().to_string()));
        self
    }

    /// A command that has none of the keys.
    pub fn keyless(&self, arguments: &[&str]) -> Command {
        let mut command = process::command(process::provided(BINARY_VARIABLE), self.home.path());
        command.args(arguments).env(HOME_VARIABLE, self.paths.folder());
        command
    }

    pub fn bearerd(&self, arguments: &[&str]) -> Command {
        let mut command = self.keyless(arguments);
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn serve(&self) -> Process {
        Process::listening(&mut self.bearerd(&["serve"]), &self.paths.socket())
    }

    /// A daemon that has given the usual account's token once.
    pub fn server(&self) -> Server {
        let process = self.serve();
        Server { contender: self.contender(USUAL), process }
    }

    pub fn contender(&self, account: &str) -> Contender {
        self.contender_for(&name(account), &issuer::token(account))
    }

    /// Asks by name once, and by id from then on, as the client libraries do.
    pub fn contender_for(&self, name: &str, token: &str) -> Contender {
        let first =
            Contender::learn(BEARERD, self.paths.socket(), token_request(name.into()), token);
        let Token { id, .. } = decode_reply(&first.reply).expect("the reply is a token");
        Contender { request: token_request(id), ..first }
    }

    /// Stores `token` as the login to `url`, and gives the command's milliseconds.
    pub fn paste(&self, url: &str, token: &str) -> f64 {
        let (pasted, mut keyboard) = std::io::pipe().expect("a descriptor is free");
        writeln!(keyboard, "{token}").expect("it fits the pipe");
        drop(keyboard);
        time_printing(self.bearerd(&["login", url, "--with-token"]).stdin(pasted), "")
    }

    pub fn launcher(&self) -> Launcher {
        let (program, folder) = (process::provided(BINARY_VARIABLE), self.home.path().to_owned());
        Launcher::command(move || {
            let mut command = process::command(&program, &folder);
            command.env(HOME_VARIABLE, &folder);
            command
        })
    }

    pub fn client(&self) -> Client {
        Client::with(&self.paths, self.launcher()).expect("the path fits a socket")
    }

    pub fn stop_daemon(&self) {
        process::output(&mut self.keyless(&["stop"]));
    }
}

fn token_request(account: String) -> Vec<u8> {
    Request::Token { account: Some(account), refused: None }.encode()
}

impl Drop for User {
    fn drop(&mut self) {
        let _ = self.keyless(&["stop"]).output();
    }
}
