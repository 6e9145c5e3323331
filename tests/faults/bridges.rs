//! A host that calls a tool through `bearerd mcp`, and starts its bridge again when that dies.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};
use std::sync::atomic::Ordering::SeqCst;

use bearerd_proto::{Error, Result};
use serde_json::{Value, json};

use super::leaks;
use super::world::{World, lock};

pub struct Bridge {
    number: usize,
    account: usize,
    pipes: Option<Pipes>,
}

struct Pipes {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    last_id: u64,
    initialized: bool,
}

impl Bridge {
    pub fn new(number: usize, account: usize) -> Self {
        Self { number, account, pipes: None }
    }

    pub fn turn(&mut self, world: &World) -> Result<()> {
        let gone = || Error::setup("the bridge has gone");
        let mut pipes = self.pipes.take().or_else(|| self.spawn(world)).ok_or_else(gone)?;
        let reply = pipes.call(world, self.account).ok_or_else(gone)?;
        self.pipes = Some(pipes);
        reply.get("result").ok_or_else(|| Error::setup(reply.to_string()))?;
        world.ledger().count("calls through a bridge");
        Ok(())
    }

    fn spawn(&self, world: &World) -> Option<Pipes> {
        let mut place = lock(&world.bridges[self.number]);
        if world.over.load(SeqCst) {
            return None;
        }
        if let Some(mut old) = place.take() {
            let status = old.wait().unwrap();
            world.ledger().violation(format!("a bridge ended by itself: {status}"));
        }
        let log = File::options().create(true).append(true).open(world.home.root().join("bridges"));
        let mut command = world.command(self.account, &["mcp", &world.accounts[self.account].id]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.unwrap());
        let child = place.insert(command.spawn().unwrap());
        let (input, output) = (child.stdin.take()?, BufReader::new(child.stdout.take()?));
        Some(Pipes { input, output, last_id: 0, initialized: false })
    }
}

/// Ends the bridge as `kill -9` does. Returns whether there was one.
pub fn kill(world: &World, number: usize) -> bool {
    let child = lock(&world.bridges[number]).take();
    child.is_some_and(|mut child| child.kill().and_then(|()| child.wait()).is_ok())
}

impl Pipes {
    /// `None` if the bridge has gone.
    fn call(&mut self, world: &World, account: usize) -> Option<Value> {
        if !self.initialized {
            let info = json!({ "name": "host", "version": "1" });
            let hello =
                json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info });
            let reply = self.exchange(world, "initialize", &hello)?;
            if reply.get("result").is_none() {
                return Some(reply);
            }
            self.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
            self.initialized = true;
        }
        let arguments = json!({ "asked": world.accounts[account].issuer.now() });
        self.exchange(world, "tools/call", &json!({ "name": "tool", "arguments": arguments }))
    }

    fn send(&mut self, message: &Value) -> Option<()> {
        self.input.write_all(format!("{message}\n").as_bytes()).ok()
    }

    fn exchange(&mut self, world: &World, method: &str, params: &Value) -> Option<Value> {
        self.last_id += 1;
        let id = self.last_id;
        self.send(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))?;
        let lines = self.output.by_ref().lines().map_while(std::io::Result::ok);
        let checked = lines.inspect(|line| leaks::check_reply(world, line));
        checked.filter_map(|line| serde_json::from_str::<Value>(&line).ok()).find(|m| m["id"] == id)
    }
}
