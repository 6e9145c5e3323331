//! Where one user's daemon keeps its files.
//!
//! Paths come from the home directory, never from `XDG_*` or `TMPDIR`: MCP hosts strip those from
//! their children, which would give one user two daemons.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::{Error, Result, tidy};

/// The variable that moves every file into one folder.
pub const HOME_VARIABLE: &str = "BEARERD_HOME";
/// The variable that names an endpoint to use as it is: nothing is started, stopped or replaced.
pub const SOCKET_VARIABLE: &str = "BEARERD_SOCKET";

const PIPE_PREFIX: &str = r"\\.\pipe\";
const LOCK: &str = "bearerd.lock";
const CREDENTIALS: &str = "credentials.db";

/// The files of one daemon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths {
    folder: PathBuf,
    token_cache: PathBuf,
    given_endpoint: Option<PathBuf>,
    /// For a Windows user's own paths.
    local_app_data: Option<PathBuf>,
    /// The former folder in which a daemon last started, if none had started in `folder`.
    former: Option<PathBuf>,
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
        Self {
            token_cache: folder.join("token.db"),
            folder,
            given_endpoint: None,
            local_app_data: None,
            former: None,
        }
    }

    /// The user's own paths, whatever `BEARERD_HOME` says.
    pub fn of_user() -> Result<Self> {
        let home = env::home_dir().filter(|home| home.is_absolute()).ok_or_else(|| {
            Error::setup(format!("no home directory: set HOME or {HOME_VARIABLE} to a full path"))
        })?;
        if cfg!(windows) {
            let data = env::var_os("LOCALAPPDATA").filter(|data| !data.is_empty());
            let data = data.map_or_else(|| home.join(r"AppData\Local"), PathBuf::from);
            return Ok(Self::in_profile(&home, &data));
        }
        let data = home.join(".local/share");
        let token_cache = data.join("redoxnet/lsopenapi/token.db");
        Ok(Self { token_cache, ..Self::in_folder(&data.join("bearerd")) })
    }

    /// A Windows user's paths. The folder is outside AppData, where the children of an MSIX
    /// package, such as Claude Desktop, would make a private one.
    pub fn in_profile(home: &Path, local_app_data: &Path) -> Self {
        let paths = Self {
            token_cache: local_app_data.join("RedoxNet").join("LsOpenApi").join("token.db"),
            local_app_data: Some(local_app_data.into()),
            ..Self::in_folder(&home.join(".bearerd"))
        };
        if has_had_a_daemon(&paths.folder) {
            return paths;
        }
        // A package's copy wins a tie: inside the package, both paths lead to it.
        let last_start = |folder: &PathBuf| fs::metadata(folder.join(LOCK)).ok()?.modified().ok();
        Self { former: paths.former_folders().into_iter().max_by_key(last_start), ..paths }
    }

    /// The folders in AppData that earlier versions have left: the real one, then packages' copies.
    pub fn former_folders(&self) -> Vec<PathBuf> {
        let Some(data) = &self.local_app_data else { return Vec::new() };
        let packages = fs::read_dir(data.join("Packages")).into_iter().flatten().flatten();
        let copies = packages.map(|package| package.path().join("LocalCache").join("Local"));
        let folders = [data.clone()].into_iter().chain(copies).map(|data| data.join("bearerd"));
        folders.filter(|folder| folder.is_dir()).collect()
    }

    /// Where [`folder`](Self::folder) belongs, while it is still a former one.
    pub fn destination(&self) -> Option<&Path> {
        (self.folder() != self.folder).then_some(&self.folder)
    }

    /// Whether these are not the user's own paths, so that a program needs `BEARERD_HOME` for them.
    pub fn is_moved(&self) -> bool {
        !Self::of_user()
            .is_ok_and(|own| own.folder == self.folder && own.token_cache == self.token_cache)
    }

    /// The folder with the socket, the locks, the log and `credentials.db`. A former one stays in
    /// use until it is moved, which any process may do at any time.
    pub fn folder(&self) -> &Path {
        let is_in_use = |former: &&Path| former.is_dir() && !has_had_a_daemon(&self.folder);
        self.former.as_deref().filter(is_in_use).unwrap_or(&self.folder)
    }

    /// The token cache.
    pub fn token_cache(&self) -> &Path {
        &self.token_cache
    }

    /// The database of what cannot be rebuilt.
    pub fn credentials(&self) -> PathBuf {
        self.folder().join(CREDENTIALS)
    }

    /// The optional settings.
    pub fn config(&self) -> PathBuf {
        self.folder().join("config.toml")
    }

    /// The Unix socket.
    pub fn socket(&self) -> PathBuf {
        self.folder().join("bearerd.sock")
    }

    /// The Windows pipe of the user with this SID. That of the user's own folder is named after
    /// the former one, which is the rule that every client has.
    pub fn pipe(&self, sid: &str) -> PathBuf {
        let former = self.local_app_data.as_ref().map(|data| data.join("bearerd"));
        let folder = former.as_ref().unwrap_or(&self.folder);
        let folder = crate::key_hash(&folder.to_string_lossy().to_lowercase());
        format!(r"\\.\pipe\bearerd-{sid}-{}", &folder[..16]).into()
    }

    /// The file that the one running daemon keeps locked.
    pub fn lock(&self) -> PathBuf {
        self.folder().join(LOCK)
    }

    /// The file that the daemon keeps locked from when it listens until it begins to stop.
    pub fn serving(&self) -> PathBuf {
        self.folder().join("serving.lock")
    }

    /// The log of a daemon that has no terminal.
    pub fn log(&self) -> PathBuf {
        self.folder().join("bearerd.log")
    }
}

fn has_had_a_daemon(folder: &Path) -> bool {
    [LOCK, CREDENTIALS].iter().any(|name| folder.join(name).exists())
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
