//! `bearerd sandbox`.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitStatus;

use bearerd_proto::{Error, HOME_VARIABLE, Paths, Result, SOCKET_VARIABLE};
use jiff::civil::Time;
use tempfile::TempDir;

use super::output;
use super::run::{Variables, program};
use crate::clock::{self, Millis, SECOND};
use crate::issuer::{self, Environment, IN_SANDBOX, STAND_INS};
use crate::lifecycle;
use crate::loopback::Listener;
use crate::os::SupervisedChild;
use crate::sandbox::{self, Dawn, Habits, Keys, STATS_PATH};

/// Run a fake LS on this machine, for a command or until Ctrl-C
#[derive(clap::Args)]
pub struct Sandbox {
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Let every token live this long, and not until 07:00 KST
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    lifetime: Option<u32>,
    /// Start its clock at this time in Korea, such as 06:54 or 06:59:30
    #[arg(long, value_name = "HH:MM", value_parser = since_midnight)]
    time: Option<Millis>,
    /// What a token issued from 06:55 to 07:00 KST does
    #[arg(long, value_enum, default_value_t, ignore_case = true, conflicts_with = "lifetime")]
    dawn: Dawn,
    /// Refuse calls beyond LS's limit for their TR, such as 10 a second of t1102 and 1 of t1305
    #[arg(long)]
    limits: bool,
    /// A shell or a program, which gets the fake's keys in place of yours, and a temporary daemon
    /// [default: print the fake's variables]
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Sandbox {
    pub fn run(self) -> Result<()> {
        if !self.command.is_empty() && folder_of_sandbox().is_some() {
            return Err(Error::setup("this is a sandbox already")
                .remedy("run the command by itself, or leave with `exit` first"));
        }
        let lifetime = self.lifetime.map(|seconds| Millis::from(seconds) * SECOND);
        let fake = sandbox::Sandbox::new(Habits {
            lifetime,
            dawn: self.dawn,
            limits: self.limits,
            ..Habits::default()
        });
        if let Some(time) = self.time {
            fake.set_time_of_day(time);
        }
        let status = super::runtime::block_on(async {
            let port = self.port.unwrap_or(0);
            let listener = Listener::bind(port).await.map_err(|error| {
                Error::setup(format!("cannot listen on port {port}: {error}"))
                    .remedy("try another --port")
            })?;
            let origin = listener.origin();
            if self.command.is_empty() {
                announce(&origin)?;
                listener.serve(fake).await;
                return Ok(None);
            }
            tokio::task::spawn_local(listener.serve(fake));
            run_inside(&self.command, &origin).await.map(Some)
        })?;
        status.map_or(Ok(()), |status| SupervisedChild::end_like(status))
    }
}

/// Those of the account that the fake at `origin` knows.
pub fn account_variables(origin: &str) -> [(&'static str, String); 4] {
    let Keys { app_key, secret } = Keys::default();
    [
        ("LS_APPKEY", app_key),
        ("LS_APPSECRETKEY", secret),
        ("LS_BASEURL", origin.into()),
        ("LS_MARKET", "virtual".into()),
    ]
}

/// A folder that goes when it is dropped, and a daemon's files in it.
pub fn temporary_home() -> Result<(TempDir, Paths)> {
    // Short names: macOS's temporary folder takes half of what a socket's path may hold.
    let folder = TempDir::with_prefix("bearerd-").map_err(|error| {
        Error::setup(format!("cannot make a temporary folder: {error}")).remedy("set TMPDIR")
    })?;
    let paths = Paths::in_folder(&folder.path().join("home"));
    lifecycle::client(&paths).map_err(|error| {
        Error::setup(format!("the temporary folder cannot hold a daemon: {}", error.cause()))
            .remedy("set TMPDIR to a shorter path")
    })?;
    Ok((folder, paths))
}

/// The daemon's folder in the sandbox that this process is in, if it is in one.
fn folder_of_sandbox() -> Option<OsString> {
    env::var_os(IN_SANDBOX).filter(|folder| !folder.is_empty())
}

/// Fails in a sandbox whose variables now lead to another daemon, as a shell's start-up file can
/// make them. The fake's account would take the real one's name there.
pub fn check_own_daemon() -> Result<()> {
    let Some(own) = folder_of_sandbox() else {
        return Ok(());
    };
    let paths = Paths::from_env()?;
    // A read-only run has an endpoint of its own.
    let is_given = paths.given_endpoint().is_some() && env::var_os(STAND_INS).is_none();
    if paths.folder() == own && !is_given {
        return Ok(());
    }
    let variable = if is_given { SOCKET_VARIABLE } else { HOME_VARIABLE };
    Err(Error::setup(format!("{variable} leads to another daemon, and this is `bearerd sandbox`"))
        .remedy("start its shell without your settings: `bash --norc`, or `pwsh -NoProfile`")
        .variable(variable))
}

/// Runs `words` with the fake's account and none of the user's, and leaves nothing behind.
async fn run_inside(words: &[OsString], origin: &str) -> Result<ExitStatus> {
    let config = issuer::config_file(&Paths::from_env()?).current();
    let mut variables = Variables::of_process();
    let keys = Environment::key_variables(&config)?;
    for name in keys.iter().map(String::as_str).chain(config.variables()) {
        // A store may name a folder such as XDG_RUNTIME_DIR, which other paths must keep.
        let is_path = |value: &str| Path::new(value).is_absolute() && Path::new(value).exists();
        if variables.text(name).is_some_and(is_path) {
            variables.set(name, None);
        } else {
            variables.remove_everywhere(name);
        }
    }
    let (_folder, paths) = temporary_home()?;
    let mut command = variables.command(words);
    command.env_remove(SOCKET_VARIABLE).env_remove(STAND_INS).envs(account_variables(origin));
    command.env(HOME_VARIABLE, paths.folder()).env(IN_SANDBOX, paths.folder());
    output::say(&format!(
        "the sandbox has a fake LS at {origin} and a daemon of its own, until `{}` exits",
        words[0].display()
    ));
    let status = program::wait(program::spawn(&mut command)?).await;
    // The fake goes on serving meanwhile, since the daemon waits for an issuance that is under way.
    if let Ok(Err(error)) = tokio::task::spawn_blocking(move || lifecycle::stop(&paths)).await {
        output::say(&output::explain(&error));
    }
    status
}

fn announce(origin: &str) -> Result<()> {
    let lines = account_variables(origin).map(|(name, value)| format!("export {name}={value}"));
    output::line(&lines.join("\n"))?;
    output::say(&format!(
        "a fake LS is listening until Ctrl-C. Set its variables in another shell, and run \
         `bearerd token`. Set BEARERD_HOME to an empty folder there too, or this account will \
         share the name `ls` with your real one; `bearerd sandbox -- SHELL` does all that. Its \
         counts are at {origin}{STATS_PATH}"
    ));
    Ok(())
}

fn since_midnight(text: &str) -> Result<Millis, &'static str> {
    let time = ["%H:%M", "%H:%M:%S"]
        .into_iter()
        .find_map(|format| Time::strptime(format, text.trim()).ok())
        .ok_or("give a time of day, such as 06:54 or 06:59:30")?;
    Ok(clock::millis(time.duration_since(Time::midnight()).unsigned_abs()))
}
