//! The processes under measurement, their cores, and what Linux says of them.

use std::ffi::OsStr;
use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use rustix::process::{Pid, Signal, getpid, kill_process};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

const STARTUP_LIMIT: Duration = Duration::from_secs(30);

/// Across cores, a single round trip mostly measures the waking of an idle core. So a lone client
/// runs on the servers' core, and a crowd of them on the other.
#[derive(Clone, Copy)]
pub enum Core {
    Servers,
    Other,
}

impl Core {
    /// Moves this thread there. What it starts from then on follows.
    pub fn enter(self) {
        self.take(None);
    }

    /// Moves one thread there.
    pub fn take(self, thread: Option<Pid>) {
        let allowed = sched_getaffinity(Some(getpid())).expect("the main thread is never pinned");
        let mut cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
        let core = match self {
            Self::Servers => cores.next(),
            Self::Other => cores.next_back(),
        };
        let mut only = CpuSet::new();
        only.set(core.expect("there is a core"));
        sched_setaffinity(thread, &only).expect("our own thread may be pinned");
    }
}

/// A path that `bench/run` passes on.
pub fn provided(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is unset; use bench/run")).into()
}

/// A program on `PATH`, found ahead so that no search is timed.
pub fn find(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// A command that knows nothing of the real user.
pub fn command(program: impl AsRef<OsStr>, home: &Path) -> Command {
    let name = program.as_ref().to_string_lossy();
    let path = find(&name).unwrap_or_else(|| panic!("{name} is missing; use bench/run"));
    let mut command = Command::new(path);
    command.env_clear().env("HOME", home).stdin(Stdio::null());
    command
}

/// The output of a command that must succeed.
pub fn output(command: &mut Command) -> String {
    let output = command.output().expect("the command starts");
    let [printed, said] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    let program = command.get_program().display();
    assert!(output.status.success(), "{program} failed: {printed}{said}");
    printed.into_owned()
}

pub fn free_address() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
    listener.local_addr().expect("it is bound")
}

/// Asks often, since starts are timed through it.
pub fn wait_for(what: &str, mut has_come: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_come() {
        assert!(start.elapsed() < STARTUP_LIMIT, "gave up waiting for {what}");
        std::thread::sleep((start.elapsed() / 50).max(Duration::from_micros(100)));
    }
}

/// A child that ends, with its own children, when this is dropped.
pub struct Process(pub Child);

impl Process {
    pub fn silent(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("it starts"))
    }

    /// Starts a server, and waits until `socket` accepts.
    pub fn listening(command: &mut Command, socket: &Path) -> Self {
        let _ = fs::remove_file(socket);
        let process = Self::silent(command);
        wait_for(&socket.to_string_lossy(), || UnixStream::connect(socket).is_ok());
        process
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    /// It and its children.
    fn family(&self) -> Vec<Pid> {
        let id = self.0.id();
        let children = fs::read_to_string(format!("/proc/{id}/task/{id}/children"));
        let children = children.expect("the kernel lists children");
        let children = children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?));
        children.chain([self.pid()]).collect()
    }

    /// The sum over it and its children of a size in `/proc/PID/status`.
    pub fn mebibytes(&self, field: &str) -> f64 {
        let size = |pid: Pid| counter(format!("/proc/{}", pid.as_raw_pid()).as_ref(), field);
        self.family().into_iter().map(size).sum::<f64>() / 1024.0
    }

    /// The same size of this process alone.
    pub fn own_mebibytes(&self, field: &str) -> f64 {
        counter(format!("/proc/{}", self.0.id()).as_ref(), field) / 1024.0
    }

    /// The kernel's clock of the time that all its threads have run, those that have ended too.
    #[expect(unsafe_code, reason = "rustix cannot name another process's clock")]
    pub fn processor_time(&self) -> Duration {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: Each call writes only to the local that it is given.
        let is_read = unsafe {
            libc::clock_getcpuclockid(self.pid().as_raw_pid(), &raw mut clock) == 0
                && libc::clock_gettime(clock, &raw mut time) == 0
        };
        assert!(is_read, "the process lives");
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    /// How often its threads, and its children's, have gone to sleep.
    pub fn sleeps(&self) -> f64 {
        let threads = |pid: Pid| fs::read_dir(format!("/proc/{}/task", pid.as_raw_pid()));
        let threads = self.family().into_iter().flat_map(threads).flatten().flatten();
        threads.map(|thread| counter(&thread.path(), "voluntary_ctxt_switches")).sum()
    }
}

fn counter(folder: &Path, field: &str) -> f64 {
    let text = fs::read_to_string(folder.join("status")).expect("the process lives");
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    let number = value.and_then(|value| value.split_whitespace().next()?.parse().ok());
    number.unwrap_or_else(|| panic!("{} has no {field}", folder.display()))
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once it has been waited for, its id may be another process's.
        if matches!(self.0.try_wait(), Ok(Some(_))) {
            return;
        }
        for pid in self.family() {
            let _ = kill_process(pid, Signal::KILL);
        }
        let _ = self.0.wait();
    }
}
