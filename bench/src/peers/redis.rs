//! Redis on a Unix socket. It is no token agent, but it is where programs often keep a shared token.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::Peer;
use crate::contender::{Contender, Server};
use crate::daemon::folder;
use crate::issuer::{self, USUAL};
use crate::process::{self, Process};

pub const REDIS: &str = "Redis";
const KEY: &str = "token";

pub struct Redis {
    home: TempDir,
    durability: &'static [&'static str],
}

impl Redis {
    pub fn in_memory() -> Self {
        Self { home: folder(), durability: &[] }
    }

    /// Answers a write once it is on disk.
    pub fn durable() -> Self {
        Self { home: folder(), durability: &["--appendonly", "yes", "--appendfsync", "always"] }
    }

    fn socket(&self) -> PathBuf {
        self.home.path().join("redis.sock")
    }

    /// A `SET`, which has been run once.
    pub fn set(&self, text: &str) -> Contender {
        Contender::learn(REDIS, self.socket(), encode(&["SET", KEY, text]), "+OK")
    }

    /// A `GET` of what was set.
    pub fn get(&self, text: &str) -> Contender {
        Contender::learn(REDIS, self.socket(), encode(&["GET", KEY]), text)
    }
}

impl Peer for Redis {
    fn name(&self) -> &'static str {
        REDIS
    }

    fn server(&self) -> Server {
        let mut command = process::command("redis-server", self.home.path());
        command.args(["--port", "0", "--save", "", "--unixsocket"]).arg(self.socket());
        command.arg("--dir").arg(self.home.path()).args(self.durability);
        let process = Process::listening(&mut command, &self.socket());
        let token = issuer::token(USUAL);
        self.set(&token);
        Server { contender: self.get(&token), process }
    }

    fn token_command(&self) -> Command {
        let mut command = process::command("redis-cli", self.home.path());
        command.arg("-s").arg(self.socket()).args(["GET", KEY]);
        command
    }
}

fn encode(words: &[&str]) -> Vec<u8> {
    let strings: String =
        words.iter().map(|word| format!("${}\r\n{word}\r\n", word.len())).collect();
    format!("*{}\r\n{strings}", words.len()).into()
}
