//! An MCP host on a bridge's stdio. It checks every reply, and panics at a wrong one.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::server;
use crate::process::Process;

const PIPE_BYTES: usize = 64 * 1024;
const QUERY_BYTES: usize = 60;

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
        // hyper-mcp-remote passes on the server's capabilities, but not its name.
        assert_eq!(reply["result"]["capabilities"], json!({"tools": {}}), "{reply}");
        host.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        host
    }

    /// Asks for one result of `size` after another for `time`, and at least once.
    pub fn processor_micros_a_call(&mut self, time: Duration, size: usize) -> f64 {
        let (start, first_id, used) = (Instant::now(), self.last_id, self.bridge.processor_time());
        while self.last_id == first_id || start.elapsed() < time {
            self.call(size);
        }
        let used = self.bridge.processor_time() - used;
        used.as_secs_f64() * 1e6 / (self.last_id - first_id) as f64
    }

    fn call(&mut self, size: usize) {
        self.last_id += 1;
        let id = self.last_id;
        let arguments = json!({"call": id, "size": size, "query": server::text(id, QUERY_BYTES)});
        let params = json!({"name": "search", "arguments": arguments});
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}));
        let reply = self.receive();
        let is_right =
            reply["id"] == id && reply["result"]["content"][0]["text"] == server::text(id, size);
        assert!(is_right, "a wrong reply: {:.300}", self.line);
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
