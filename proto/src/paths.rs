//! Where one user's daemon keeps its files.
//!
//! Paths come from the home directory, never from `XDG_*` or `TMPDIR`: MCP hosts strip those from
//! their children, which would give one user two daemons.

use std::env;
use std::path::{Path, PathBuf};

use crate::{Error, Result, tidy};

/// The variable that moves every file into one folder.
pub const HOME_VARIABLE: &str = "BEARERD_HOME";
/// The variable that names an endpoint to use as it is: nothing is started, stopped or replaced.
pub const SOCKET_VARIABLE: &str = "BEARERD_SOCKET";

const PIPE_PREFIX: &str = r"\\.\pipe\";

/// The files of one daemon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths {
    folder: PathBuf,
    token_cache: PathBuf,
    given_endpoint: Option<PathBuf>,
}

impl Paths {
    /// The paths under `BEARERD_HOME` if that is set, else the user's own, with the endpoint that
    /// `BEARERD_SOCKET` names.
    pub fn from_env() -> Result<Self> {
        let given_endpoint = endpoint_in_env()?;
        let folder = path_in(HOME_VARIABLE).map(|it| absolute(HOME_VARIABLE, it)).transpose()?;
        let paths = folder.map_or_else(Self::of_user, |folder| Ok(Self::in_folder(&folder)))?;
        Ok(Self { given_endpoint, ..paths })
    }

    /// The same, with an endpoint as `BEARERD_SOCKET` gives it.
    #[must_use]
    pub fn with_given_endpoint(self, endpoint: &Path) -> Self {
        Self { given_endpoint: Some(endpoint.into()), ..self }
    }

    /// The endpoint to use as it is. With one, the files here say nothing about the daemon.
    pub fn given_endpoint(&self) -> Option<&Path> {
        self.given_endpoint.as_deref()
    }

    /// Every file in one folder, as `BEARERD_HOME` gives them.
    pub fn in_folder(folder: &Path) -> Self {
        let folder: PathBuf = folder.components().collect();
        Self { token_cache: folder.join("token.db"), folder, given_endpoint: None }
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
        Ok(Self {
            folder: data.join("bearerd"),
            token_cache: data.join(cache),
            given_endpoint: None,
        })
    }

    /// Whether these are not the user's own paths, so that a program needs `BEARERD_HOME` for them.
    pub fn is_moved(&self) -> bool {
        Self::of_user().ok() != Some(Self { given_endpoint: None, ..self.clone() })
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

fn endpoint_in_env() -> Result<Option<PathBuf>> {
    let Some(endpoint) = path_in(SOCKET_VARIABLE) else { return Ok(None) };
    // Any other path would be opened as a file, or on another machine.
    if cfg!(windows) && !endpoint.to_string_lossy().to_lowercase().starts_with(PIPE_PREFIX) {
        let cause = format!("{SOCKET_VARIABLE} must be a pipe's name, as in {PIPE_PREFIX}NAME");
        return Err(Error::setup(cause).variable(SOCKET_VARIABLE));
    }
    absolute(SOCKET_VARIABLE, endpoint).map(Some)
}

/// `None` if the variable is unset or blank.
fn path_in(variable: &str) -> Option<PathBuf> {
    let raw = env::var_os(variable)?;
    let path = raw.to_str().map_or(Path::new(&raw), |text| Path::new(tidy(text)));
    (!path.as_os_str().is_empty()).then(|| path.into())
}

fn absolute(variable: &str, path: PathBuf) -> Result<PathBuf> {
    if path.is_absolute() {
        return Ok(path);
    }
    let cause = format!("{variable} must be an absolute path (`~` and variables are not expanded)");
    Err(Error::setup(cause).variable(variable))
}
