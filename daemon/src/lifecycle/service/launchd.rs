//! A launchd agent that starts when its socket is used.

use std::path::{Path, PathBuf};

use bearerd_proto::Result;
use html_escape::{decode_html_entities, encode_text};

use super::manager::{File, Manager, Service, refuse_env_file, remove_file};
use super::template::{between, fill, text};
use super::tool;
use crate::lifecycle::detached;

const PLIST: &str = include_str!("../../../../packaging/launchd/bearerd.plist.in");

pub struct Launchd;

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
            ("PROGRAM", &encode_text(text(detached::program())?)),
            ("VARIABLE", variable),
            ("VALUE", &encode_text(text(value)?)),
            ("SOCKET", &encode_text(text(&socket)?)),
        ];
        Ok(vec![File { path: file(service), text: fill(PLIST, &values) }])
    }

    fn program(&self, file: &[u8]) -> Option<PathBuf> {
        let arguments = between(str::from_utf8(file).ok()?, "ProgramArguments", "</array>")?;
        Some(decode_html_entities(between(arguments, "<string>", "</string>")?).into_owned().into())
    }

    fn reach(&self) -> Result<()> {
        let remedy = "log in at this Mac's screen. Without a service, bearerd starts on demand";
        tool::run(tool::command("launchctl"), &["print", &domain()?], remedy)
    }

    fn is_active(&self, service: &Service) -> bool {
        target(service).and_then(|target| launchctl(&["print", &target])).is_ok()
    }

    fn register(&self, service: &Service) -> Result<()> {
        self.unregister(service)?;
        launchctl(&["bootstrap", &domain()?, text(&file(service))?])
    }

    fn unregister(&self, service: &Service) -> Result<()> {
        if self.is_active(service) { launchctl(&["bootout", &target(service)?]) } else { Ok(()) }
    }

    fn remove(&self, service: &Service) -> Result<()> {
        remove_file(&file(service))
    }

    fn start(&self, service: &Service) -> Result<()> {
        if !service.paths.socket().exists() || !self.is_active(service) {
            self.register(service)?;
        }
        launchctl(&["kickstart", &target(service)?])
    }
}

fn launchctl(arguments: &[&str]) -> Result<()> {
    let remedy = "allow bearerd under Login Items, and run `bearerd service install` again";
    tool::run(tool::command("launchctl"), arguments, remedy)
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
