//! A throwaway user: one folder, one environment, and the daemon that lives there.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use bearerd::sandbox::Keys;
use bearerd_client::{Client, Launcher, transport};
use bearerd_proto::{AccountStatus, HOME_VARIABLE, Paths, Status};
use tempfile::TempDir;

use super::{FakeLs, Finished, Process, Wire, process, wait_until};

/// The binary under test.
pub const BEARERD: &str = env!("CARGO_BIN_EXE_bearerd");

/// What the OS needs to start a program, and a coverage run to measure it.
const INHERITED: [&str; 3] = ["PATH", "SystemRoot", "LLVM_PROFILE_FILE"];

/// A temporary home. Its commands see only the variables that were set here.
pub struct Home {
    root: TempDir,
    paths: Paths,
    variables: BTreeMap<String, OsString>,
    is_capped: bool,
}

impl Home {
    /// A home with no keys. `BEARERD_HOME` names a folder in it that does not exist yet.
    pub fn empty() -> Self {
        let root = TempDir::new().unwrap();
        let paths = Paths::in_folder(&root.path().join("bearerd"));
        let inherited = INHERITED.map(|name| Some((name.to_owned(), std::env::var_os(name)?)));
        let mut variables: BTreeMap<_, _> = inherited.into_iter().flatten().collect();
        variables.insert(HOME_VARIABLE.to_owned(), paths.folder().into());
        for name in ["HOME", "USERPROFILE"] {
            variables.insert(name.to_owned(), root.path().into());
        }
        if !cfg!(target_os = "linux") {
            // Without it, a login would open the real browser of whoever runs the tests.
            variables.insert("SSH_CONNECTION".into(), "so there is no display".into());
        }
        Self { root, paths, variables, is_capped: false }
    }

    /// On Linux, each `bearerd` to come, and what it starts, dies of 512 MiB of data or 20 s of CPU.
    pub fn capped(mut self) -> Self {
        self.is_capped = true;
        self
    }

    /// A home whose account `ls` has the default keys of `ls`.
    pub fn with_keys(ls: &FakeLs) -> Self {
        let mut home = Self::empty();
        home.set_account("", ls, &Keys::default());
        home
    }

    /// Points the variables with `suffix`, such as `_FUTURES`, at `ls`, which need not know `keys`.
    pub fn set_account(&mut self, suffix: &str, ls: &FakeLs, keys: &Keys) -> &mut Self {
        self.set(&format!("LS_APPKEY{suffix}"), &keys.app_key)
            .set(&format!("LS_APPSECRETKEY{suffix}"), &keys.secret)
            .set(&format!("LS_BASEURL{suffix}"), ls.origin())
    }

    /// Sets a variable for the commands to come.
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.variables.insert(name.to_owned(), value.into());
        self
    }

    /// Removes a variable. Without `BEARERD_HOME`, the files are where a user's would be.
    pub fn unset(&mut self, name: &str) -> &mut Self {
        if name == HOME_VARIABLE {
            self.paths = if cfg!(windows) {
                Paths::in_profile(self.root(), &self.root().join(r"AppData\Local"))
            } else {
                Paths::in_folder(&self.root().join(".local/share/bearerd"))
            };
        }
        self.variables.remove(name);
        self
    }

    /// `HOME`, which holds everything.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// The daemon's files. `token_cache` is right only while `BEARERD_HOME` is set.
    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    /// The socket or pipe.
    pub fn endpoint(&self) -> PathBuf {
        transport::endpoint(&self.paths).unwrap()
    }

    /// Any program, with this home's environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(self.root());
        command
    }

    /// `bearerd` with `arguments`.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BEARERD);
        command.args(arguments);
        if self.is_capped {
            process::cap(&mut command);
        }
        command
    }

    /// Starts `bearerd` with `arguments`.
    pub fn spawn(&self, arguments: &[&str]) -> Process {
        Process::spawn(&mut self.command(arguments))
    }

    /// Runs `bearerd` with `arguments` to its end.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.spawn(arguments).finish()
    }

    /// [`run`](Self::run), with `input` on stdin.
    #[track_caller]
    pub fn run_with_input(&self, arguments: &[&str], input: &str) -> Finished {
        Process::spawn_with_input(&mut self.command(arguments), input).finish()
    }

    /// Starts `bearerd serve`, and waits until it listens.
    #[track_caller]
    pub fn serve(&self) -> Process {
        let mut daemon = self.spawn(&["serve"]);
        daemon.wait_for_message("listening");
        daemon
    }

    /// What `bearerd token` prints. It starts a daemon if there is none.
    #[track_caller]
    pub fn token(&self) -> String {
        self.run(&["token"]).success()
    }

    /// A new connection to the running daemon.
    #[track_caller]
    pub fn wire(&self) -> Wire {
        Wire::connect(&self.endpoint()).expect("a daemon is listening")
    }

    /// The running daemon's status.
    #[track_caller]
    pub fn status(&self) -> Status {
        self.client().status().unwrap()
    }

    /// The status of the only account.
    #[track_caller]
    pub fn account(&self) -> AccountStatus {
        let [account] = self.status().accounts.try_into().expect("there is one account");
        account
    }

    /// Runs the binary under test, with this home's environment as it is now.
    pub fn launcher(&self) -> Launcher {
        let variables = self.variables.clone();
        Launcher::command(move || {
            let mut command = Command::new(BEARERD);
            command.env_clear().envs(&variables);
            command
        })
    }

    /// The Rust client, for this home.
    pub fn client(&self) -> Client {
        Client::with(&self.paths, self.launcher()).unwrap()
    }

    /// Whether a daemon accepts connections.
    pub fn has_daemon(&self) -> bool {
        transport::connect(&self.endpoint()).is_ok()
    }

    /// Ends the running daemon as `kill -9` does, however it was started.
    #[track_caller]
    pub fn kill_daemon(&self) {
        process::kill(self.status().pid);
        wait_until("the daemon to die", || !self.has_daemon());
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if let Ok(status) = self.client().status()
            && status.pid != std::process::id()
        {
            process::kill(status.pid);
        }
        // Key holders leave once their lock is deleted, but not if a test froze them.
        if self.paths.folder().join("holders").exists() {
            let _ = self.command(&["stop"]).output();
        }
        if std::thread::panicking()
            && let Ok(log) = std::fs::read_to_string(self.paths.log())
        {
            eprintln!("--- bearerd.log ---\n{log}");
        }
    }
}
