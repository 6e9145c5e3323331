//! The host's end of a bridge.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};

use serde_json::Value;

use super::Server;
use crate::support::{Home, PATIENCE, wait_for};

pub struct Host {
    pub child: Child,
    lines: Receiver<String>,
    pub home: Home,
}

impl Host {
    pub fn start(server: &Server) -> Self {
        Self::start_in(Home::empty().capped(), &server.url())
    }

    pub fn start_in(home: Home, url: &str) -> Self {
        Self::reading_ahead(100_000, home, url)
    }

    /// A host that leaves the bridge's output unread once it has this many lines in store.
    pub fn reading_ahead(lines: usize, home: Home, url: &str) -> Self {
        let mut command = home.command(&["mcp", url]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(File::create(home.root().join("stderr")).unwrap());
        let mut child = command.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = sync_channel(lines);
        std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { child, lines, home }
    }

    pub fn write(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn send(&mut self, message: &Value) {
        self.write(&format!("{message}\n"));
    }

    #[track_caller]
    pub fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("the bridge writes a line")
    }

    #[track_caller]
    pub fn receive(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    /// The message of the next line, which must be an error for request `id`.
    #[track_caller]
    pub fn error(&self, id: u32) -> String {
        let reply = self.receive();
        assert_eq!(reply["id"], id, "{reply}");
        reply["error"]["message"].as_str().expect("it is an error").to_owned()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.home.root().join("stderr")).unwrap()
    }

    pub fn close_input(&mut self) {
        self.child.stdin.take();
    }

    /// Closes the input. The bridge must leave in good order, with nothing more to say.
    #[track_caller]
    pub fn finish(mut self) {
        self.close_input();
        assert!(wait_for("the bridge to exit", || self.child.try_wait().unwrap()).success());
        assert_eq!(self.lines.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- stderr of the bridge ---\n{}", self.stderr());
        }
    }
}
