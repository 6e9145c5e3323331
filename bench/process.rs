//! The processes under measurement, and what Linux says of them.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

const STARTUP_LIMIT: Duration = Duration::from_secs(30);

/// Children inherit it. Across cores, a round trip mostly measures the waking of an idle core.
pub fn pin_to_one_core() {
    let mut cores = CpuSet::new();
    cores.set(sched_getcpu());
    sched_setaffinity(None, &cores).expect("a process may pin itself");
}

/// A child that ends when this is dropped.
pub struct Process(pub Child);

impl Process {
    /// Starts a server, and waits until `socket` accepts.
    pub fn listening(command: &mut Command, socket: &Path) -> Self {
        let process = Self(command.spawn().expect("the server starts"));
        let start = Instant::now();
        while UnixStream::connect(socket).is_err() {
            assert!(start.elapsed() < STARTUP_LIMIT, "nothing listens at {}", socket.display());
            std::thread::sleep(Duration::from_millis(10));
        }
        process
    }

    /// A size in `/proc/PID/status`.
    pub fn mebibytes(&self, field: &str) -> f64 {
        self.counter("status", field) as f64 / 1024.0
    }

    /// The number after `field:` in `/proc/PID/file`.
    pub fn counter(&self, file: &str, field: &str) -> u64 {
        let path = format!("/proc/{}/{file}", self.0.id());
        let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
        let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        let number = value.and_then(|value| value.split_whitespace().next()?.parse().ok());
        number.unwrap_or_else(|| panic!("{path} has no {field}"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
