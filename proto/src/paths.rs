//! Where one user's daemon keeps its files.
//!
//! Paths come from the home directory, never from `XDG_*` or `TMPDIR`: MCP hosts strip those from
//! their children, which would give one user two daemons.

use std::env;
use std::path::{Path, PathBuf};

use crate::{Error, Result, tidy};

/// The variable that moves every file into one folder.
pub const HOME_VARIABLE: &str = "BEARERD_HOME";

/// The files of one daemon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths {
    folder: PathBuf,
    token_cache: PathBuf,
}

impl Paths {
    /// The paths under `BEARERD_HOME` if that is set, else the user's own.
    pub fn from_env() -> Result<Self> {
        let raw = env::var_os(HOME_VARIABLE).unwrap_or_default();
        let folder = raw.to_str().map_or(Path::new(&raw), |text| Path::new(tidy(text)));
        if folder.as_os_str().is_empty() {
            Self::of_user()
        } else if folder.is_absolute() {
            Ok(Self::in_folder(folder))
        } else {
            Err(Error::setup(format!(
                "{HOME_VARIABLE} must be an absolute path (`~` and variables are not expanded)"
            )))
        }
    }

    /// Every file in one folder, as `BEARERD_HOME` gives them.
    pub fn in_folder(folder: &Path) -> Self {
        let folder: PathBuf = folder.components().collect();
        Self { token_cache: folder.join("token.db"), folder }
    }

    /// The user's own paths, whatever `BEARERD_HOME` says.
    pub fn of_user() -> Result<Self> {
        let home = env::home_dir().filter(|home| home.is_absolute()).ok_or_else(|| {
            Error::setup(format!("no home directory: set HOME or {HOME_VARIABLE} to a full path"))
        });
        let (data, cache) = if cfg!(windows) {
            let data = match env::var_os("LOCALAPPDATA").filter(|data| !data.is_empty()) {
                Some(data) => PathBuf::from(data),
                None => home?.join(r"AppData\Local"),
            };
            (data, r"RedoxNet\LsOpenApi\token.db")
        } else {
            (home?.join(".local/share"), "redoxnet/lsopenapi/token.db")
        };
        Ok(Self { folder: data.join("bearerd"), token_cache: data.join(cache) })
    }

    /// Whether these are not the user's own paths, so that a program needs `BEARERD_HOME` for them.
    pub fn is_moved(&self) -> bool {
        Self::of_user().ok().as_ref() != Some(self)
    }

    /// The folder with the socket, the locks, the log and `credentials.db`.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The token cache.
    pub fn token_cache(&self) -> &Path {
        &self.token_cache
    }

    /// The database of what cannot be rebuilt.
    pub fn credentials(&self) -> PathBuf {
        self.folder.join("credentials.db")
    }

    /// The optional settings.
    pub fn config(&self) -> PathBuf {
        self.folder.join("config.toml")
    }

    /// The Unix socket.
    pub fn socket(&self) -> PathBuf {
        self.folder.join("bearerd.sock")
    }

    /// The Windows pipe of the user with this SID.
    pub fn pipe(&self, sid: &str) -> PathBuf {
        let folder = crate::key_hash(&self.folder.to_string_lossy().to_lowercase());
        format!(r"\\.\pipe\bearerd-{sid}-{}", &folder[..16]).into()
    }

    /// The file that the one running daemon keeps locked.
    pub fn lock(&self) -> PathBuf {
        self.folder.join("bearerd.lock")
    }

    /// The file that the daemon keeps locked from when it listens until it begins to stop.
    pub fn serving(&self) -> PathBuf {
        self.folder.join("serving.lock")
    }

    /// The log of a daemon that has no terminal.
    pub fn log(&self) -> PathBuf {
        self.folder.join("bearerd.log")
    }
}
