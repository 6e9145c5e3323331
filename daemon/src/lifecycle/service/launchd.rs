//! A launchd agent that starts when its socket is used.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bearerd_proto::Result;
use quick_xml::escape::{partial_escape, unescape};

use super::manager::{File, Manager, Service, refuse_env_file, remove_file};
use super::template::{between, fill, text};
use super::tool;
use crate::lifecycle::detached;
use crate::lifecycle::locks::poll;

const PLIST: &str = include_str!("../../../../packaging/launchd/bearerd.plist.in");

/// How long a job gets to go. Its daemon has usually ended already.
const REMOVAL_PATIENCE: Duration = Duration::from_secs(10);

pub struct Launchd {
    /// The name or path of `launchctl`.
    pub tool: &'static str,
}

impl Launchd {
    fn launchctl(&self, arguments: &[&str]) -> Result<()> {
        let remedy = "allow bearerd under Login Items, and run `bearerd service install` again";
        tool::run(tool::command(self.tool), arguments, remedy)
    }
}

impl Manager for Launchd {
    fn installed(&self, service: &Service) -> Option<PathBuf> {
        Some(file(service)).filter(|path| path.exists())
    }

    fn files(&self, service: &Service, env_file: Option<&Path>) -> Result<Vec<File>> {
        refuse_env_file(env_file)?;
        let (variable, value) = service.variable();
        let socket = service.paths.socket();
        let values = [
            ("NAME", service.name.as_str()),
            ("PROGRAM", &partial_escape(text(detached::program())?)),
            ("VARIABLE", variable),
            ("VALUE", &partial_escape(text(value)?)),
            ("SOCKET", &partial_escape(text(&socket)?)),
        ];
        Ok(vec![File { path: file(service), text: fill(PLIST, &values) }])
    }

    fn program(&self, file: &[u8]) -> Option<PathBuf> {
        let arguments = between(str::from_utf8(file).ok()?, "ProgramArguments", "</array>")?;
        Some(unescape(between(arguments, "<string>", "</string>")?).ok()?.into_owned().into())
    }

    fn reach(&self) -> Result<()> {
        let remedy = "log in at this Mac's screen. Without a service, bearerd starts on demand";
        tool::run(tool::command(self.tool), &["print", &domain()?], remedy)
    }

    fn is_active(&self, service: &Service) -> bool {
        target(service).and_then(|target| self.launchctl(&["print", &target])).is_ok()
    }

    fn register(&self, service: &Service) -> Result<()> {
        self.unregister(service)?;
        let (domain, file) = (domain()?, file(service));
        let arguments = ["bootstrap", &domain, text(&file)?];
        // Until the last job is wholly gone it fails with 5, as it does for lasting causes too.
        poll(REMOVAL_PATIENCE, || self.launchctl(&arguments).ok())
            .map_or_else(|| self.launchctl(&arguments), Ok)
    }

    fn unregister(&self, service: &Service) -> Result<()> {
        if !self.is_active(service) {
            return Ok(());
        }
        // It returns before the job is gone, and may fail for one that is going already.
        let asked = self.launchctl(&["bootout", &target(service)?]);
        poll(REMOVAL_PATIENCE, || (!self.is_active(service)).then_some(())).map_or(asked, Ok)
    }

    fn remove(&self, service: &Service) -> Result<()> {
        remove_file(&file(service))
    }

    fn start(&self, service: &Service) -> Result<()> {
        if !service.paths.socket().exists() || !self.is_active(service) {
            self.register(service)?;
        }
        self.launchctl(&["kickstart", &target(service)?])
    }
}

fn domain() -> Result<String> {
    Ok(format!("gui/{}", Service::user()?))
}

fn target(service: &Service) -> Result<String> {
    Ok(format!("{}/{}", domain()?, service.name))
}

fn file(service: &Service) -> PathBuf {
    service.home.join(format!("Library/LaunchAgents/{}.plist", service.name))
}

#[cfg(test)]
#[path = "../../../../tests/service/launchd.rs"]
mod tests;
