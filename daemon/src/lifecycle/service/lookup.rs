//! Finds the service of a daemon folder, and tells how it stands.

use std::path::PathBuf;
use std::{env, fs};

use bearerd_proto::{Error, Paths, Result, key_hash};

use super::manager::{Manager, Service};
use super::{launchd, systemd, task};
use crate::os::Lock;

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
    /// The service of `paths` under the manager `kind`, installed or not.
    pub fn new(paths: &Paths, kind: Kind) -> Result<Self> {
        let home = env::home_dir().filter(|home| home.is_absolute());
        let home = home
            .ok_or_else(|| Error::setup("no home directory").remedy("set HOME to a full path"))?;
        let name = if Paths::of_user()?.folder() == paths.folder() {
            "bearerd".to_owned()
        } else {
            format!("bearerd-{}", &key_hash(&paths.folder().to_string_lossy())[..8])
        };
        let manager: &dyn Manager = match kind {
            Kind::Systemd => &systemd::Systemd,
            Kind::Launchd => &launchd::Launchd { tool: "launchctl" },
            Kind::Windows => &task::Scheduler,
        };
        Ok(Self { manager, name, paths: paths.clone(), home })
    }

    /// The service of `paths` under this system's manager, if it is installed.
    pub fn installed(paths: &Paths) -> Option<Self> {
        Self::find(paths).map(|(service, _)| service)
    }

    fn find(paths: &Paths) -> Option<(Self, PathBuf)> {
        let service = Self::new(paths, Kind::NATIVE).ok()?;
        service.manager.installed(&service).map(|file| (service, file))
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;
    use crate::lifecycle::service::manager::File;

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
            assert_eq!(
                files.iter().find_map(named).as_deref(),
                Some(crate::lifecycle::detached::program())
            );
        }
    }
}
