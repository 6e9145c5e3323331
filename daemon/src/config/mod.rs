//! The optional `config.toml`. It holds no secret, only the names of the variables that do.
//!
//! Every value is checked as it is loaded, so that a mistake is reported with its line.

mod address;
mod checks;
mod file;
mod issuer;
mod mistake;
mod server;
mod store;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use bearerd_proto::{Error, Paths, Result, printable};
use serde::Deserialize;
use toml::Spanned;

pub use address::ServerAddress;
pub use file::ConfigFile;
pub use issuer::{ClientAuthentication, IssuerSettings, is_plain_name};
use issuer::{Named, Rate};
use mistake::Mistake;
pub use server::{Resource, ServerSettings, not_set, secret};
pub use store::{StoreChoice, StoreCommands};

use crate::errors::stopping;

const MAX_BYTES: u64 = 1 << 20;
const MAX_SERVERS: usize = 1000;

#[derive(Default)]
pub struct Config {
    servers: BTreeMap<ServerAddress, ServerSettings>,
    issuers: BTreeMap<String, IssuerSettings>,
    limits: BTreeMap<String, BTreeMap<String, Rate>>,
    /// The file and its text, for a mistake that only the issuers can tell.
    source: (PathBuf, String),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    server: BTreeMap<Spanned<String>, ServerSettings>,
    issuer: Named<IssuerSettings>,
    limits: Named<BTreeMap<Spanned<String>, Rate>>,
}

impl Config {
    pub fn load(paths: &Paths) -> Result<Self> {
        let path = paths.config();
        let refusal = |what: String| Error::setup(printable(&format!("{}{what}", path.display())));
        let mut bytes = Vec::new();
        let read =
            File::open(&path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        if bytes.len() as u64 > MAX_BYTES {
            return Err(refusal(": larger than 1 MiB; shorten it".into()));
        }
        match read.and_then(|_| String::from_utf8(bytes).map_err(io::Error::other)) {
            Ok(text) => Self::from_text(path, text),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => {
                Err(refusal(format!(": {error}; it must be readable, and saved as UTF-8")))
            }
        }
    }

    /// [`load`](Self::load), off the event loop.
    pub async fn load_in_background(paths: Paths) -> Result<Self> {
        let loaded = tokio::task::spawn_blocking(move || Self::load(&paths)).await;
        loaded.map_err(|_| stopping())?
    }

    /// `path` is for messages.
    pub fn from_text(path: PathBuf, text: String) -> Result<Self> {
        match Self::parse(&text) {
            Ok(config) => Ok(Self { source: (path, text), ..config }),
            Err(mistake) => Err(mistake.in_file(&path, &text)),
        }
    }

    fn parse(text: &str) -> Result<Self, Mistake> {
        let written: Written = toml::from_str(text)?;
        let mut entries: Vec<_> = written.server.into_iter().collect();
        entries.sort_by_key(|(url, _)| url.span().start);
        let mut config =
            Self { issuers: issuer::in_lower_case(written.issuer)?, ..Self::default() };
        for (name, settings) in &config.issuers {
            checks::check_issuer(settings).map_err(|(keys, what)| {
                Mistake::at_key(text, &[&["issuer", name], &keys[..]].concat(), what)
            })?;
        }
        for (name, rates) in issuer::in_lower_case(written.limits)? {
            config.limits.insert(name, issuer::in_lower_case(rates)?);
        }
        for (url, settings) in entries {
            let at = |keys: &[&str], what: &str| {
                Mistake::at_key(text, &[&["server", url.get_ref()], keys].concat(), what)
            };
            let address = ServerAddress::parse(url.get_ref(), None)
                .map_err(|error| at(&[], &error.message))?;
            checks::check(&settings).map_err(|(keys, what)| at(&keys, what))?;
            if config.servers.len() == MAX_SERVERS {
                return Err(at(&[], "more than 1000 servers; remove some"));
            }
            if config.servers.contains_key(&address) {
                return Err(at(&[], "an earlier entry is for the same URL; merge the two"));
            }
            if config.servers.values().any(|other| other.store.collides_with(&settings.store)) {
                let shared = "an earlier entry has the same store; give each login its own";
                return Err(at(&["store"], shared));
            }
            config.servers.insert(address, settings);
        }
        Ok(config)
    }

    /// The entry of this login, or else of its server.
    pub fn server(&self, address: &ServerAddress) -> ServerSettings {
        let unlabelled = || {
            // A store is one slot, which two logins cannot share.
            let mut settings = self.servers.get(&address.unlabelled())?.clone();
            if settings.store != StoreChoice::Memory {
                settings.store = StoreChoice::default();
            }
            Some(settings)
        };
        self.servers.get(address).cloned().or_else(unlabelled).unwrap_or_default()
    }

    pub fn servers(&self) -> impl Iterator<Item = (&ServerAddress, &ServerSettings)> {
        self.servers.iter()
    }

    pub fn issuers(&self) -> impl Iterator<Item = (&str, &IssuerSettings)> {
        self.issuers.iter().map(|(name, settings)| (name.as_str(), settings))
    }

    /// Each issuer that has limits, with the names of their lanes.
    pub fn limits(&self) -> impl Iterator<Item = (&str, impl Iterator<Item = &str>)> {
        self.limits.iter().map(|(name, rates)| (name.as_str(), rates.keys().map(String::as_str)))
    }

    /// The error for a mistake at the nested `keys`.
    pub fn mistake(&self, keys: &[&str], what: &str) -> Error {
        let (path, text) = &self.source;
        Mistake::at_key(text, keys, what).in_file(path, text)
    }

    /// The calls a second that are set for one lane of an issuer.
    pub fn limit(&self, issuer: &str, lane: &str) -> Option<f64> {
        Some(self.limits.get(issuer)?.get(lane)?.0)
    }

    /// The variables that the daemon may need.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.servers.values().flat_map(ServerSettings::variables)
    }
}
