//! A service, and what each service manager must do for it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bearerd_proto::{Error, HOME_VARIABLE, Paths, Result};

use crate::lifecycle::program::lasting_program;
use crate::os;

/// What differs between service managers.
pub(super) trait Manager {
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
    /// Cancels a restart that the manager has scheduled.
    fn stop(&self, _service: &Service) {}
}

/// One file of a service.
pub struct File {
    pub path: PathBuf,
    pub text: String,
}

/// The service of one daemon folder, installed or not.
pub struct Service {
    pub(super) manager: &'static dyn Manager,
    /// `bearerd`, with a suffix for a folder other than the user's own.
    pub name: String,
    pub(super) paths: Paths,
    pub(super) home: PathBuf,
}

impl Service {
    /// The files, for this executable. `env_file` is only named in them, never read.
    pub fn files(&self, env_file: Option<&Path>) -> Result<Vec<File>> {
        bearerd_client::transport::endpoint(&self.paths)?;
        lasting_program()?;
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
    pub(super) fn custom_folder(&self) -> Option<&Path> {
        self.paths.is_moved().then(|| self.paths.folder())
    }

    /// The variable that leads the daemon to our paths, whatever the manager's environment says.
    pub(super) fn variable(&self) -> (&'static str, &Path) {
        self.custom_folder().map_or(("HOME", &self.home), |folder| (HOME_VARIABLE, folder))
    }

    pub(super) fn user() -> Result<String> {
        os::user_id().map_err(|error| Error::setup(format!("cannot tell who you are: {error}")))
    }
}

/// A file that is not there counts as removed.
pub(super) fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cannot_change(path, &error)),
        _ => Ok(()),
    }
}

fn cannot_change(path: &Path, error: &io::Error) -> Error {
    Error::setup(format!("cannot change {}: {error}", path.display()))
        .remedy("fix that, and try again")
}

pub(super) fn refuse_env_file(env_file: Option<&Path>) -> Result<()> {
    env_file.map_or(Ok(()), |_| {
        Err(Error::setup("only systemd reads an --env-file")
            .remedy("install without it, then run `bearerd start` with the keys"))
    })
}
