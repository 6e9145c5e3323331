//! An MCP host on a bridge's stdio. It checks every reply, and panics at a wrong one.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::server;
use crate::process::Process;

const PIPE_BYTES: usize = 64 * 1024;

/// One kind of tool call.
#[derive(Clone, Copy)]
pub struct Load {
    pub name: &'static str,
    pub size: usize,
    pub in_flight: usize,
    /// Whether the server answers with an event stream, as the SDKs' servers do by default.
    pub streamed: bool,
}

pub struct Host {
    pub bridge: Process,
    /// From starting the process to the reply to `initialize`.
    pub first_reply_millis: f64,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    line: String,
    last_id: u64,
}

impl Host {
    pub fn open(command: &mut Command) -> Self {
        let start = Instant::now();
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut bridge = Process(child.expect("the bridge starts"));
        let input = bridge.0.stdin.take().expect("stdin is piped");
        let output = bridge.0.stdout.take().expect("stdout is piped");
        let output = BufReader::with_capacity(PIPE_BYTES, output);
        let mut host = Self {
            bridge,
            first_reply_millis: 0.0,
            input,
            output,
            line: String::new(),
            last_id: 0,
        };
        let params = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "benchmark", "version": "1"},
        });
        host.send(&json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}));
        let reply = host.receive();
        host.first_reply_millis = start.elapsed().as_secs_f64() * 1e3;
        assert_eq!(reply["result"]["serverInfo"]["name"], "benchmark", "{reply}");
        host.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        host
    }

    /// Keeps calls in flight for `time`, waits for the last, and gives the calls a second.
    pub fn call_for(&mut self, time: Duration, load: Load) -> f64 {
        let (start, first_id) = (Instant::now(), self.last_id);
        let mut waiting: HashSet<_> = (0..load.in_flight).map(|_| self.call(load)).collect();
        while !waiting.is_empty() {
            let reply = self.receive();
            let id = reply["id"].as_u64().filter(|id| waiting.remove(id));
            let expected = id.map(|id| server::text(id, load.size));
            let right = expected.is_some_and(|text| reply["result"]["content"][0]["text"] == text);
            assert!(right, "a wrong reply: {:.300}", self.line);
            if start.elapsed() < time {
                waiting.insert(self.call(load));
            }
        }
        (self.last_id - first_id) as f64 / start.elapsed().as_secs_f64()
    }

    fn call(&mut self, Load { size, streamed, .. }: Load) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        let arguments = json!({"call": id, "size": size, "streamed": streamed});
        let params = json!({"name": "text", "arguments": arguments});
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}));
        id
    }

    fn send(&mut self, message: &Value) {
        self.input.write_all(format!("{message}\n").as_bytes()).expect("the bridge reads");
    }

    fn receive(&mut self) -> Value {
        self.line.clear();
        self.output.read_line(&mut self.line).expect("the bridge writes UTF-8");
        serde_json::from_str(&self.line).expect("the bridge answers with a line of JSON")
    }
}
