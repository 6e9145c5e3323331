//! Other people's programs, unedited, behind `run`. `.ci/programs` installs them.
//!
//! They address the brokers by their real names, and so does the daemon. Each test therefore has
//! namespaces of its own, with only loopback, in which those names lead to the fakes.

mod brokers;
mod internet;
mod libraries;
mod mcp_servers;
mod read_only;
mod runtimes;
mod unrelated_hosts;

use std::io::{PipeWriter, Write};

use crate::support::{Home, Process, wait_until};

/// What every fake quotes.
const PRICE: &str = "71000";

/// A file that `.ci/programs` has installed, such as `ebest/bin/python`.
fn installed(path: &str) -> String {
    format!("{}/{path}", std::env::var("PROGRAMS").expect(".ci/programs sets PROGRAMS"))
}

/// The Python of the virtual environment of `package`.
fn python(package: &str) -> String {
    installed(&format!("{package}/bin/python"))
}

fn script(name: &str) -> String {
    format!("{}/../tests/programs/scripts/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Writes a file of the user's, and the folders above it.
fn write(home: &Home, path: &str, text: impl AsRef<[u8]>) {
    let path = home.root().join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

/// What `command` prints under `run`. It must succeed, and bearerd must have nothing to warn of.
#[track_caller]
fn wrapped(home: &Home, command: &[&str]) -> String {
    Conversation::start(home, command).finish()
}

/// A program under `run` whose stdin stays open.
struct Conversation {
    run: Process,
    stdin: PipeWriter,
}

impl Conversation {
    fn start(home: &Home, command: &[&str]) -> Self {
        Self::with_flags(home, &[], command)
    }

    fn with_flags(home: &Home, flags: &[&str], command: &[&str]) -> Self {
        let (reader, stdin) = std::io::pipe().unwrap();
        let arguments = [&["run"], flags, &["--"], command].concat();
        let run = Process::spawn_reading(&mut home.command(&arguments), reader);
        Self { run, stdin }
    }

    fn say(&mut self, line: impl std::fmt::Display) {
        writeln!(self.stdin, "{line}").unwrap();
    }

    #[track_caller]
    fn wait_for(&mut self, words: &str) {
        wait_until(&format!("the program to print {words:?}"), || {
            let (is_running, printed) = (self.run.is_running(), self.run.stdout());
            assert!(is_running || printed.contains(words), "it exited after:\n{printed}");
            printed.contains(words)
        });
    }

    /// Closes stdin, and gives all that the program has printed.
    #[track_caller]
    fn finish(self) -> String {
        drop(self.stdin);
        let finished = self.run.finish();
        eprint!("{}", finished.stderr);
        assert!(!finished.stderr.contains("bearerd:"), "{finished:#?}");
        finished.success()
    }
}
