//! A systemd user socket, and the service that it starts.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use bearerd_proto::Result;

use super::manager::{File, Manager, Service, remove_file};
use super::template::{between, fill, text, unfit};
use super::tool;
use crate::lifecycle::detached;

const SOCKET: &str = include_str!("../../../../packaging/systemd/bearerd.socket.in");
const SERVICE: &str = include_str!("../../../../packaging/systemd/bearerd.service.in");

pub struct Systemd;

impl Manager for Systemd {
    /// A package's units are elsewhere, and only the link that enables them is the user's.
    fn installed(&self, service: &Service) -> Option<PathBuf> {
        [file(service, "service"), link(service)].into_iter().find(|path| path.exists())
    }

    fn files(&self, service: &Service, env_file: Option<&Path>) -> Result<Vec<File>> {
        let (variable, value) = service.variable();
        let mut environment = format!("Environment=\"{variable}={}\"", quoted(value)?);
        if let Some(env_file) = env_file {
            environment += &format!("\nEnvironmentFile={}", pattern(env_file)?);
        } else {
            // Dropping it would go unnoticed until an unattended machine's next boot.
            let installed = std::fs::read_to_string(file(service, "service")).unwrap_or_default();
            let kept = installed.lines().filter(|line| line.starts_with("EnvironmentFile="));
            environment.extend(kept.flat_map(|line| ["\n", line]));
        }
        let values = [
            ("NAME", service.name.as_str()),
            ("SOCKET", &bare(&service.paths.socket())?),
            ("PROGRAM", &executable(detached::program())?),
            ("ENVIRONMENT", &environment),
        ];
        let filled =
            |(kind, template)| File { path: file(service, kind), text: fill(template, &values) };
        Ok([("socket", SOCKET), ("service", SERVICE)].map(filled).into())
    }

    fn program(&self, file: &[u8]) -> Option<PathBuf> {
        Some(
            between(str::from_utf8(file).ok()?, "\nExecStart=:\"", "\"")?.replace("%%", "%").into(),
        )
    }

    fn reach(&self) -> Result<()> {
        let remedy = "systemd runs no manager for you here: log in as this user, or run \
                      `loginctl enable-linger`. Without a service, bearerd starts on demand";
        systemctl(&["show", "--property=Version"], remedy)
    }

    fn is_active(&self, service: &Service) -> bool {
        manage(service, &["is-active", &unit(service, "socket")]).is_ok()
    }

    fn register(&self, service: &Service) -> Result<()> {
        // By path, which also links them in for a manager that has its own XDG_CONFIG_HOME.
        let [socket, daemon] = ["socket", "service"].map(|kind| file(service, kind));
        manage(service, &["enable", text(&socket)?, text(&daemon)?])?;
        reset(service);
        manage(service, &["restart", &unit(service, "socket")])
    }

    fn unregister(&self, service: &Service) -> Result<()> {
        let [socket, daemon] = ["socket", "service"].map(|kind| unit(service, kind));
        // A unit that never loaded can be neither stopped nor disabled, and must still go.
        let stopped = manage(service, &["stop", &socket, &daemon]);
        reset(service);
        let _ = manage(service, &["disable", &socket, &daemon]);
        if self.is_active(service) { stopped } else { Ok(()) }
    }

    fn remove(&self, service: &Service) -> Result<()> {
        for path in [link(service), file(service, "socket"), file(service, "service")] {
            remove_file(&path)?;
        }
        // A manager that is not running has nothing to forget.
        let _ = manage(service, &["daemon-reload"]);
        Ok(())
    }

    fn start(&self, service: &Service) -> Result<()> {
        reset(service);
        if !service.paths.socket().exists() && self.is_active(service) {
            // systemd does not notice that its socket was deleted.
            manage(service, &["restart", &unit(service, "socket")])?;
        }
        manage(service, &["start", &unit(service, "service")])
    }

    fn stop(&self, service: &Service) {
        let _ = manage(service, &["stop", &unit(service, "service")]);
    }
}

/// Lifts the limit on starts, which earlier failures or a few restarts may have used up.
fn reset(service: &Service) {
    let _ = manage(service, &["reset-failed", &unit(service, "socket"), &unit(service, "service")]);
}

fn manage(service: &Service, arguments: &[&str]) -> Result<()> {
    let remedy = format!(
        "`journalctl --user -u {}` says why. If bearerd has moved, run \
         `bearerd service install` again",
        service.name
    );
    systemctl(arguments, &remedy)
}

/// The variables of the user's manager, where a desktop publishes its own. None without systemd.
pub fn session_variables() -> Vec<(String, String)> {
    let output = command().ok().and_then(|mut it| it.arg("show-environment").output().ok());
    let text = output.and_then(|output| String::from_utf8(output.stdout).ok()).unwrap_or_default();
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    // A value with special characters is printed as `$'…'`. No display's name needs that.
    let plain = pairs.filter(|(_, value)| !value.is_empty() && !value.starts_with("$'"));
    plain.map(|(name, value)| (name.into(), value.into())).collect()
}

fn systemctl(arguments: &[&str], remedy: &str) -> Result<()> {
    tool::run(command()?, arguments, remedy)
}

fn command() -> Result<Command> {
    let mut command = tool::command("systemctl");
    command.arg("--user");
    // MCP hosts strip the variable by which systemctl finds the manager.
    if env::var_os("XDG_RUNTIME_DIR").is_none_or(|folder| folder.is_empty()) {
        command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", Service::user()?));
    }
    Ok(command)
}

fn unit(service: &Service, kind: &str) -> String {
    format!("{}.{kind}", service.name)
}

fn folder(service: &Service) -> PathBuf {
    service.home.join(".config/systemd/user")
}

fn file(service: &Service, kind: &str) -> PathBuf {
    folder(service).join(unit(service, kind))
}

fn link(service: &Service) -> PathBuf {
    folder(service).join("sockets.target.wants").join(unit(service, "socket"))
}

/// For a setting that takes the rest of its line, and expands only specifiers.
fn bare(path: &Path) -> Result<String> {
    Ok(text(path)?.replace('%', "%%"))
}

/// For use between double quotes.
fn quoted(path: &Path) -> Result<String> {
    Ok(bare(path)?.replace('\\', r"\\").replace('"', "\\\""))
}

/// systemd refuses these in a program's path, however they are escaped.
fn executable(path: &Path) -> Result<String> {
    if text(path)?.contains(['"', '\'', '\\']) {
        return Err(unfit(path, "a quote or a backslash"));
    }
    bare(path)
}

/// For `EnvironmentFile=`, which takes a glob pattern.
fn pattern(path: &Path) -> Result<String> {
    let bare = bare(path)?;
    if bare.ends_with([' ', '\\']) {
        return Err(unfit(path, "a space or a backslash at its end"));
    }
    Ok(["\\", "*", "?", "["].iter().fold(bare, |text, c| text.replace(c, &format!("\\{c}"))))
}
