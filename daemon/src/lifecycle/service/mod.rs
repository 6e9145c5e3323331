//! The user service: its files, and the calls to the OS's service manager.
//!
//! A service belongs to one daemon folder, and counts as installed while its file exists. So a
//! client learns that there is none without running anything. No file of a service holds a secret.

mod launchd;
mod systemd;
mod task;
mod template;
mod tool;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use bearerd_proto::{Error, HOME_VARIABLE, Paths, Result, key_hash};

pub use systemd::session_variables;

use crate::os::{self, Lock};

/// A service manager.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Kind {
    Systemd,
    Launchd,
    Windows,
}

impl Kind {
    pub const NATIVE: Self = match env::consts::OS.as_bytes() {
        b"macos" => Self::Launchd,
        b"windows" => Self::Windows,
        _ => Self::Systemd,
    };
}

/// What differs between service managers.
trait Manager {
    /// The file whose presence means "installed", if it is there.
    fn installed(&self, service: &Service) -> Option<PathBuf>;
    fn files(&self, service: &Service, env_file: Option<&Path>) -> Result<Vec<File>>;
    /// The executable that an installed file names.
    fn program(&self, file: &[u8]) -> Option<PathBuf>;
    fn encode(&self, text: &str) -> Vec<u8> {
        text.into()
    }
    /// Fails if the manager cannot be reached.
    fn reach(&self) -> Result<()>;
    /// Whether the manager will start the daemon by itself.
    fn is_active(&self, service: &Service) -> bool;
    /// Makes the manager read the files, in place of any that it read before.
    fn register(&self, service: &Service) -> Result<()>;
    fn unregister(&self, service: &Service) -> Result<()>;
    /// Deletes the files, which needs no manager.
    fn remove(&self, service: &Service) -> Result<()>;
    fn start(&self, service: &Service) -> Result<()>;
    /// Calls off a restart that the manager may have in mind.
    fn stop(&self, _service: &Service) {}
}

/// One file of a service.
pub struct File {
    pub path: PathBuf,
    pub text: String,
}

/// The service of one daemon folder, installed or not.
pub struct Service {
    manager: &'static dyn Manager,
    /// `bearerd`, with a suffix for a folder other than the user's own.
    pub name: String,
    paths: Paths,
    home: PathBuf,
}

/// How the service of a folder stands. Each file is the unit, plist or task that defines it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    NotInstalled,
    /// Installed, but the manager cannot be asked from here, for this reason.
    Unreachable(PathBuf, Error),
    /// Installed, but stopped, failed or unknown to the manager.
    Inactive(PathBuf),
    /// The manager runs the daemon, or will when it is needed.
    Active(PathBuf),
}

/// Asks the manager, and starts nothing.
pub fn state(paths: &Paths) -> State {
    let Some((service, file)) = Service::find(paths) else { return State::NotInstalled };
    match service.reach() {
        Err(error) => State::Unreachable(file, error),
        Ok(()) if service.manager.is_active(&service) => State::Active(file),
        Ok(()) => State::Inactive(file),
    }
}

/// The executable that the installed service would run, if it has been moved or deleted.
pub fn missing_program(paths: &Paths) -> Option<PathBuf> {
    let (service, file) = Service::find(paths)?;
    service.manager.program(&fs::read(file).ok()?).filter(|program| !program.exists())
}

/// Whether a service is installed and no daemon runs, so that connecting may start one.
pub fn is_dormant(paths: &Paths) -> bool {
    Lock::owner(&paths.lock()).is_none() && Service::installed(paths).is_some()
}

/// Whether a holder must not connect now. It would wake a service that was stopped, or give up
/// its keys to a daemon that is about to be removed.
pub fn holders_must_wait(paths: &Paths) -> bool {
    Service::installed(paths).is_some()
        && (Lock::owner(&paths.serving()).is_none() || Lock::owner(&change_lock(paths)).is_some())
}

/// Locked by whoever is installing or uninstalling.
pub fn change_lock(paths: &Paths) -> PathBuf {
    paths.folder().join("service.lock")
}

impl Service {
    pub fn new(paths: &Paths, kind: Kind) -> Result<Self> {
        let home = env::home_dir().filter(|home| home.is_absolute());
        let home =
            home.ok_or_else(|| Error::setup("no home directory: set HOME to a full path"))?;
        let name = if Paths::of_user()?.folder() == paths.folder() {
            "bearerd".to_owned()
        } else {
            format!("bearerd-{}", &key_hash(&paths.folder().to_string_lossy())[..8])
        };
        let manager: &dyn Manager = match kind {
            Kind::Systemd => &systemd::Systemd,
            Kind::Launchd => &launchd::Launchd,
            Kind::Windows => &task::Scheduler,
        };
        Ok(Self { manager, name, paths: paths.clone(), home })
    }

    pub fn installed(paths: &Paths) -> Option<Self> {
        Self::find(paths).map(|(service, _)| service)
    }

    fn find(paths: &Paths) -> Option<(Self, PathBuf)> {
        let service = Self::new(paths, Kind::NATIVE).ok()?;
        service.manager.installed(&service).map(|file| (service, file))
    }

    /// The files, for this executable. `env_file` is only named in them, never read.
    pub fn files(&self, env_file: Option<&Path>) -> Result<Vec<File>> {
        bearerd_client::transport::endpoint(&self.paths)?;
        self.manager.files(self, env_file)
    }

    pub fn reach(&self) -> Result<()> {
        self.manager.reach()
    }

    pub fn install(&self, files: &[File]) -> Result<()> {
        for File { path, text } in files {
            let written = fs::create_dir_all(path.parent().unwrap_or(path))
                .and_then(|()| fs::write(path, self.manager.encode(text)));
            written.map_err(|error| cannot_change(path, &error))?;
        }
        self.manager.register(self)
    }

    pub fn uninstall(&self) -> Result<()> {
        if self.reach().is_ok() {
            self.manager.unregister(self)?;
        }
        self.manager.remove(self)
    }

    /// The daemon may not be listening yet when this returns.
    pub fn start(&self) -> Result<()> {
        self.manager.start(self)
    }

    pub fn stop(&self) {
        self.manager.stop(self);
    }

    /// The folder that `BEARERD_HOME` must name, if the paths are not the user's own.
    fn custom_folder(&self) -> Option<&Path> {
        self.paths.is_moved().then(|| self.paths.folder())
    }

    /// The variable that leads the daemon to our paths, whatever the manager's environment says.
    fn variable(&self) -> (&'static str, &Path) {
        self.custom_folder().map_or(("HOME", &self.home), |folder| (HOME_VARIABLE, folder))
    }

    fn user() -> Result<String> {
        os::user_id().map_err(|error| Error::setup(format!("cannot tell who you are: {error}")))
    }
}

fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cannot_change(path, &error)),
        _ => Ok(()),
    }
}

fn cannot_change(path: &Path, error: &io::Error) -> Error {
    Error::setup(format!("cannot change {}: {error}", path.display()))
        .remedy("fix that, and try again")
}

fn refuse_env_file(env_file: Option<&Path>) -> Result<()> {
    env_file.map_or(Ok(()), |_| {
        Err(Error::setup("only systemd reads an --env-file")
            .remedy("install without it, then run `bearerd start` with the keys"))
    })
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn each_format_gives_back_the_program_that_it_was_filled_with() {
        for &kind in Kind::value_variants() {
            let service = Service::new(&Paths::in_folder(&env::temp_dir()), kind).unwrap();
            // systemd cannot spell a Windows path.
            let Ok(files) = service.manager.files(&service, None) else {
                assert!(Kind::NATIVE == Kind::Windows && kind == Kind::Systemd);
                continue;
            };
            let named = |file: &File| service.manager.program(&service.manager.encode(&file.text));
            assert_eq!(files.iter().find_map(named).as_deref(), Some(crate::lifecycle::detached::program()));
        }
    }
}
