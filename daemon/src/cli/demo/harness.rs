//! What the demo runs on: a sandbox, a throwaway home and child processes.
//!
//! Children get none of the user's variables. Each ends when its value is dropped, and the home
//! goes with the harness, so a failure or Ctrl-C leaves nothing behind.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use bearerd_client::Client;
use bearerd_proto::{Error, HOME_VARIABLE, Paths, Result, decode_reply};
use tempfile::TempDir;

use super::caller::{ORDER, Report};
use crate::cli::sandbox::{account_variables, temporary_home};
use crate::clock::HOUR;
use crate::loopback::Listener;
use crate::sandbox::{Habits, Sandbox};
use crate::{lifecycle, os};

const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);

pub struct Harness {
    pub ls: Sandbox,
    pub client: Client,
    port: u16,
    paths: Paths,
    interrupted: Arc<AtomicBool>,
    folder: TempDir,
}

impl Harness {
    pub fn new() -> Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for &signal in signal_hook::consts::TERM_SIGNALS {
            signal_hook::flag::register(signal, interrupted.clone())
                .map_err(cannot("catch Ctrl-C"))?;
        }
        let (folder, paths) = temporary_home()?;
        let client = lifecycle::client(&paths)?;
        let ls = Sandbox::new(Habits::default());
        // Far from 07:00, when every token dies.
        ls.set_time_of_day(12 * HOUR);
        Ok(Self { port: serve_in_background(ls.clone())?, ls, client, paths, interrupted, folder })
    }

    /// Starts `bearerd serve` with the sandbox's keys, and waits until it answers.
    pub fn daemon(&self) -> Result<Process> {
        let log = self.folder.path().join("serve.log");
        let mut command = self.bearerd()?;
        command.arg("serve").envs(account_variables(&format!("http://127.0.0.1:{}", self.port)));
        command.stderr(fs::File::create(&log).map_err(cannot("make a log"))?);
        let mut daemon = Process(command.spawn().map_err(cannot("start the daemon"))?);
        self.wait_until("the daemon to start", || match daemon.0.try_wait() {
            Ok(None) => Ok(self.client.status().is_ok()),
            _ => Err(Error::setup(format!(
                "the demo's daemon, whose home is in the temporary folder (TMPDIR), said: {}",
                fs::read_to_string(&log).unwrap_or_default().trim()
            ))),
        })?;
        Ok(daemon)
    }

    /// A program that issues its own tokens.
    pub fn program_alone(&self) -> Result<Program> {
        Program::start(self.bearerd()?.args(["demo", "alone", &self.port.to_string()]))
    }

    /// A program that gets its tokens from the daemon.
    pub fn program_sharing(&self) -> Result<Program> {
        let arguments = ["demo", "sharing", &self.port.to_string()];
        Program::start(self.bearerd()?.args(arguments).arg(self.paths.folder()))
    }

    /// A program with LS's real address and the keys in its source, under `bearerd run`.
    pub fn program_wrapped(&self, name: &str, flags: &[&str]) -> Result<Program> {
        let mut command = self.bearerd()?;
        // `calls` knows a program by the name of its file.
        let program = self.folder.path().join(name).with_extension(env::consts::EXE_EXTENSION);
        os::link_program(command.get_program().as_ref(), &program)
            .map_err(cannot("name a program"))?;
        command.arg("run").args(flags).arg("--");
        Program::start(command.arg(program).args(["demo", "hard-coded"]))
    }

    /// What `bearerd NAME` prints.
    pub fn output_of(&self, name: &str) -> Result<String> {
        let mut command = self.bearerd()?;
        let output = command.arg(name).stdout(Stdio::piped()).output();
        let output = output.map_err(cannot("run its own program"))?;
        if !output.status.success() {
            return Err(own_fault(&format!("`bearerd {name}` failed ({})", output.status)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub fn wait_until(&self, what: &str, mut done: impl FnMut() -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        loop {
            self.check_interrupt()?;
            if done()? {
                return Ok(());
            }
            if start.elapsed() > PATIENCE {
                return Err(own_fault(&format!("it waited in vain for {what}")));
            }
            thread::sleep(POLL);
        }
    }

    /// Gives the reader time.
    pub fn pause(&self, length: Duration) -> Result<()> {
        let start = Instant::now();
        self.wait_until("time to pass", || Ok(start.elapsed() >= length))
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Err(Error::setup("the demo was interrupted, and has left nothing behind"));
        }
        Ok(())
    }

    fn bearerd(&self) -> Result<Command> {
        self.check_interrupt()?;
        let mut command = Command::new(env::current_exe().map_err(cannot("find its own program"))?);
        command.env_clear().env(HOME_VARIABLE, self.paths.folder());
        // Whatever `run` might pass on to another host ends at the sandbox, which is no proxy.
        command.env("HTTPS_PROXY", format!("http://127.0.0.1:{}", self.port));
        // Windows has no sockets without it.
        command.envs(env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(command)
    }
}

/// Serves `ls` for the rest of this process's life, and returns its port.
fn serve_in_background(ls: Sandbox) -> Result<u16> {
    let (port_sender, port) = mpsc::channel();
    let server = thread::spawn(move || {
        crate::cli::runtime::block_on(async {
            let listener = Listener::bind(0).await.map_err(cannot("listen on loopback"))?;
            let _ = port_sender.send(listener.address().port());
            listener.serve(ls).await;
            Ok(())
        })
    });
    port.recv().map_err(|_| {
        let failure = server.join().ok().and_then(Result::err);
        failure.unwrap_or_else(|| own_fault("the sandbox stopped"))
    })
}

/// A child. Dropping it is `kill -9`.
pub struct Process(Child);

impl Process {
    pub fn pid(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A running [`Caller`](super::caller::Caller).
pub struct Program {
    stdin: ChildStdin,
    reports: BufReader<ChildStdout>,
    _process: Process,
}

impl Program {
    fn start(command: &mut Command) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = Process(child.map_err(cannot("start a program"))?);
        let stdin = process.0.stdin.take().expect("stdin is piped");
        let reports = BufReader::new(process.0.stdout.take().expect("stdout is piped"));
        Ok(Self { stdin, reports, _process: process })
    }

    /// Has it ask for a quote, without waiting for the outcome.
    pub fn begin_call(&mut self) -> Result<()> {
        self.tell("")
    }

    pub fn quote(&mut self) -> Result<Report> {
        self.begin_call()?;
        self.report()
    }

    pub fn order(&mut self) -> Result<Report> {
        self.tell(ORDER)?;
        self.report()
    }

    fn tell(&mut self, line: &str) -> Result<()> {
        writeln!(self.stdin, "{line}").map_err(|_| own_fault("one of its programs died"))
    }

    pub fn report(&mut self) -> Result<Report> {
        let mut line = Vec::new();
        match self.reports.read_until(b'\n', &mut line) {
            Ok(1..) => decode_reply(&line),
            _ => Err(own_fault("one of its programs died")),
        }
    }
}

/// A failure that is bearerd's own.
pub fn own_fault(what: &str) -> Error {
    Error::setup(format!("the demo failed: {what}"))
        .remedy("please report this, with the output above")
}

fn cannot(what: &str) -> impl Fn(io::Error) -> Error {
    move |error| Error::setup(format!("the demo cannot {what}: {error}"))
}
