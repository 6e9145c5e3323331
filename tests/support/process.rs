//! A child process that cannot outlive its test.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

#[cfg(unix)]
pub use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::{wait_for, wait_until};

/// The command that has this platform's shell run its own form of a script.
pub const fn shell(unix: &'static str, windows: &'static str) -> [&'static str; 3] {
    if cfg!(windows) { ["cmd", "/c", windows] } else { ["sh", "-c", unix] }
}

/// A running child. Its streams are files, so it never blocks on a full pipe.
pub struct Process {
    child: Child,
    streams: TempDir,
}

/// What a child left behind.
#[derive(Debug)]
pub struct Finished {
    /// Its exit code, or `None` if a signal ended it.
    pub code: Option<i32>,
    /// Its data.
    pub stdout: String,
    /// Its messages.
    pub stderr: String,
}

impl Process {
    /// Starts `command` with nothing to read.
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with_input(command, "")
    }

    /// Starts `command` with `input` on its stdin.
    pub fn spawn_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_ref()).and_then(|()| stdin.rewind()).unwrap();
        Self::spawn_reading(command, stdin)
    }

    /// Starts `command` with `stdin` as it is.
    pub fn spawn_reading(command: &mut Command, stdin: impl Into<Stdio>) -> Self {
        let streams = TempDir::new().unwrap();
        let file = |name| streams.path().join(name);
        command.stdin(stdin);
        command.stdout(File::create(file("stdout")).unwrap());
        command.stderr(File::create(file("stderr")).unwrap());
        Self { child: command.spawn().unwrap(), streams }
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Its data so far.
    pub fn stdout(&self) -> String {
        text(&self.streams.path().join("stdout"))
    }

    /// Its messages so far.
    pub fn stderr(&self) -> String {
        text(&self.streams.path().join("stderr"))
    }

    /// Whether it has yet to exit.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits until its stderr holds `words`.
    #[track_caller]
    pub fn wait_for_message(&mut self, words: &str) {
        wait_until(&format!("the message {words:?}"), || {
            let running = self.is_running();
            let said = self.stderr().contains(words);
            assert!(said || running, "it exited without saying {words:?}");
            said
        });
    }

    /// Waits for it to exit.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let status = wait_for("a process to exit", || self.child.try_wait().unwrap());
        Finished { code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }

    /// Closes its stdin, and waits for it to exit.
    #[track_caller]
    pub fn finish_input(mut self) -> Finished {
        drop(self.child.stdin.take());
        self.finish()
    }

    /// Ends it as `kill -9` does.
    pub fn kill(mut self) -> Finished {
        self.child.kill().unwrap();
        self.finish()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() && !self.stderr().is_empty() {
            eprintln!("--- stderr of process {} ---\n{}", self.pid(), self.stderr());
        }
    }
}

impl Finished {
    /// The data of a command that must have succeeded, without its last newline.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout.strip_suffix('\n').unwrap_or(&self.stdout).to_owned()
    }

    /// The messages of a command that must have exited with `code`.
    #[track_caller]
    pub fn failure(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self.stderr
    }

    /// Its data as JSON, whatever the exit code.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

fn text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
pub(super) fn cap(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Resource, Rlimit, setrlimit};

    let set = |(resource, most)| setrlimit(resource, Rlimit { current: most, maximum: most });
    let caps = [(Resource::Data, Some(512 << 20)), (Resource::Cpu, Some(20))];
    // SAFETY: it only makes system calls, which take no lock and allocate nothing.
    unsafe { command.pre_exec(move || Ok(caps.into_iter().try_for_each(set)?)) };
}

#[cfg(not(target_os = "linux"))]
pub(super) fn cap(_: &mut Command) {}

/// A figure of a process's memory, by the start of its line in `/proc/PID/status`.
#[cfg(target_os = "linux")]
pub fn memory_kib(pid: u32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// Signals a process that this test started. One that has gone is no failure.
#[cfg(unix)]
pub fn signal(pid: u32, signal: Signal) {
    let pid = rustix::process::Pid::from_raw(pid.try_into().unwrap()).unwrap();
    let _ = rustix::process::kill_process(pid, signal);
}

/// Ends a detached process that this test started.
#[cfg(unix)]
pub fn kill(pid: u32) {
    signal(pid, Signal::KILL);
}

/// Ends a detached process that this test started, with a code of failure. Wine's `taskkill` would
/// make it exit with 0.
#[cfg(windows)]
#[expect(unsafe_code)]
pub fn kill(pid: u32) {
    use windows_sys::Win32::Foundation::CloseHandle;
    use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_TERMINATE, TerminateProcess};

    // SAFETY: none takes a pointer, and the last two only fail if the process has gone.
    unsafe {
        let process = OpenProcess(PROCESS_TERMINATE, 0, pid);
        TerminateProcess(process, 1);
        CloseHandle(process);
    }
}
