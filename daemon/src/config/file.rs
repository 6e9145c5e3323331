//! The one owner of `config.toml` in a process.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, Read};
use std::rc::Rc;
use std::time::{Duration, Instant};

use bearerd_proto::{Error, Paths, Result, printable};

use super::address::ServerAddress;
use super::parse::{IssuerCheck, parse};
use super::server::ServerSettings;
use super::snapshot::Config;

const MAX_BYTES: u64 = 1 << 20;
/// How old the answer of [`ConfigFile::recent`] may be.
const MAX_AGE: Duration = Duration::from_secs(2);

/// Follows the file as it changes, and remembers the last good value of each entry.
/// `issuer::config_file` gives the process's instance.
pub struct ConfigFile {
    paths: Paths,
    check: IssuerCheck,
    /// What the last reading gave, so that an unchanged file is not parsed again.
    text: RefCell<Result<String>>,
    /// When [`recent`](Self::recent) last read the file.
    read_at: Cell<Option<Instant>>,
    config: RefCell<Rc<Config>>,
}

impl ConfigFile {
    pub fn new(paths: &Paths, check: IssuerCheck) -> Self {
        let (text, read_at, config) = (Ok(String::new()).into(), None.into(), RefCell::default());
        Self { paths: paths.clone(), check, text, read_at, config }
    }

    /// The settings as the file has them now.
    pub fn current(&self) -> Rc<Config> {
        let text = self.read();
        if text != *self.text.borrow() {
            let parsed = text.clone().map(|text| parse(&self.paths.config(), &text, self.check));
            let mut config = parsed.unwrap_or_else(Config::unreadable);
            config.keep_last_good(&self.config.borrow());
            *self.config.borrow_mut() = Rc::new(config);
            *self.text.borrow_mut() = text;
        }
        self.config.borrow().clone()
    }

    /// The settings of at most 2 s ago, for work that is too frequent to read the file each time.
    pub fn recent(&self) -> Rc<Config> {
        if self.read_at.get().is_some_and(|time| time.elapsed() < MAX_AGE) {
            return self.config.borrow().clone();
        }
        self.read_at.set(Some(Instant::now()));
        self.current()
    }

    /// The settings of one login, as the file has them now.
    pub fn server(&self, address: &ServerAddress) -> Result<ServerSettings> {
        self.current().server(address)
    }

    /// The file's text, which is empty if there is no file.
    fn read(&self) -> Result<String> {
        let refusal = |why: &str| {
            Error::setup(printable(&format!("{}: {why}", self.paths.config().display())))
        };
        let mut bytes = Vec::new();
        let read = File::open(self.paths.config())
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        if bytes.len() as u64 > MAX_BYTES {
            return Err(refusal("larger than 1 MiB").remedy("shorten it"));
        }
        match read.and_then(|_| String::from_utf8(bytes).map_err(io::Error::other)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            text => text.map_err(|error| {
                refusal(&error.to_string()).remedy("it must be readable, and saved as UTF-8")
            }),
        }
    }
}
