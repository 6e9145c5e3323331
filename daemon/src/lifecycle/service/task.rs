//! A Windows task that starts the daemon at logon. Nothing listens while the daemon is down.

use std::path::{Path, PathBuf};

use bearerd_proto::{Paths, Result};
use quick_xml::escape::{partial_escape, unescape};

use super::manager::{File, Manager, Service, refuse_env_file, remove_file};
use super::template::{between, fill, text, unfit};
use super::tool;
use crate::lifecycle::detached;

const TASK: &str = include_str!("../../../../packaging/windows/bearerd.xml.in");

pub struct Scheduler;

impl Manager for Scheduler {
    fn installed(&self, service: &Service) -> Option<PathBuf> {
        Some(file(service)).filter(|path| path.exists())
    }

    fn files(&self, service: &Service, env_file: Option<&Path>) -> Result<Vec<File>> {
        refuse_env_file(env_file)?;
        let mut arguments = format!("{} serve --supervise", argument(detached::program())?);
        if let Some(folder) = service.custom_folder() {
            // A task cannot set a variable.
            arguments += &format!(" --home {}", argument(folder)?);
        }
        // The scheduler expands these, and has no escape for them.
        if arguments.matches('%').count() > 1 || arguments.contains("$(") {
            return Err(unfit(Path::new(&arguments), "`%…%` or `$(` in it"));
        }
        let values = [("USER", &*Service::user()?), ("ARGUMENTS", &partial_escape(&arguments))];
        Ok(vec![File { path: file(service), text: fill(TASK, &values) }])
    }

    fn program(&self, file: &[u8]) -> Option<PathBuf> {
        let units: Vec<_> = file.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        let xml = String::from_utf16(&units).ok()?;
        let arguments = between(&xml, "<Arguments>", "</Arguments>")?;
        Some(unescape(between(arguments, "\"", "\"")?).ok()?.into_owned().into())
    }

    /// schtasks reads UTF-16 with a byte order mark, whatever the code page.
    fn encode(&self, text: &str) -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    fn reach(&self) -> Result<()> {
        let remedy = "start the Task Scheduler. Without a service, bearerd starts on demand";
        tool::run(tool::command("schtasks"), &["/Query"], remedy)
    }

    fn is_active(&self, service: &Service) -> bool {
        schtasks(service, "/Query", &[]).is_ok()
    }

    fn register(&self, service: &Service) -> Result<()> {
        schtasks(service, "/Create", &["/F", "/XML", text(&file(service))?])
    }

    fn unregister(&self, service: &Service) -> Result<()> {
        if self.is_active(service) { schtasks(service, "/Delete", &["/F"]) } else { Ok(()) }
    }

    fn remove(&self, service: &Service) -> Result<()> {
        cancel_restarts(&service.paths)?;
        remove_file(&file(service))
    }

    fn start(&self, service: &Service) -> Result<()> {
        schtasks(service, "/Run", &[])
    }
}

/// The task's supervisor restarts a daemon only while this file exists.
pub fn restart_marker(paths: &Paths) -> PathBuf {
    paths.folder().join("supervised")
}

/// Call it before ending the daemon: one that has to be killed looks as if it had crashed.
pub fn cancel_restarts(paths: &Paths) -> Result<()> {
    let marker = restart_marker(paths);
    if marker.exists() { remove_file(&marker) } else { Ok(()) }
}

fn schtasks(service: &Service, verb: &str, more: &[&str]) -> Result<()> {
    // All users' tasks share one namespace.
    let name = format!("{}-{}", service.name, Service::user()?);
    let remedy = "look at the task in Task Scheduler, or run `bearerd service install` again";
    tool::run(tool::command("schtasks"), &[&[verb, "/TN", &name], more].concat(), remedy)
}

fn file(service: &Service) -> PathBuf {
    service.paths.folder().join("task.xml")
}

/// One word of a command line. Backslashes count double only before a quote.
fn argument(path: &Path) -> Result<String> {
    let text = text(path)?;
    if text.contains('"') {
        return Err(unfit(path, "a double quote"));
    }
    let last_backslashes = &text[text.trim_end_matches('\\').len()..];
    Ok(format!("\"{text}{last_backslashes}\""))
}
