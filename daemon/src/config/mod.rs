//! The optional `config.toml`. It holds no secret, only the names of the variables that do.
//!
//! Every value is checked as it is parsed, so that a mistake is reported with its line.

mod address;
mod server;

use std::collections::BTreeMap;
use std::{fs, io};

use bearerd_proto::{Error, Paths, Result, printable};
use serde::Deserialize;
use toml::Spanned;

pub use address::ServerAddress;
pub use server::{Resource, ServerSettings, StoreChoice};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    server: BTreeMap<Spanned<ServerAddress>, ServerSettings>,
}

impl Config {
    pub fn load(paths: &Paths) -> Result<Self> {
        let path = paths.config();
        let mistake = |place: &str, what: &str| {
            Error::setup(printable(&format!("{}{place}: {what}", path.display())))
        };
        if fs::metadata(&path).is_ok_and(|file| file.len() > MAX_BYTES) {
            return Err(mistake("", "larger than 1 MiB; shorten it"));
        }
        let text = match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            Err(error) => {
                return Err(mistake(
                    "",
                    &format!("{error}; it must be readable, and saved as UTF-8"),
                ));
            }
        };
        // The line itself is not shown, in case a secret was written there after all.
        let at = |offset: usize, what: &str| {
            mistake(
                &format!(
                    ", line {}",
                    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
                ),
                what,
            )
        };
        let config: Self = toml::from_str(&text)
            .map_err(|error| at(error.span().map_or(0, |span| span.start), error.message()))?;
        for (address, settings) in &config.server {
            settings.check().map_err(|what| at(address.span().start, what))?;
        }
        Ok(config)
    }

    /// The entry of this login, or else of its server.
    pub fn server(&self, address: &ServerAddress) -> ServerSettings {
        let entry = |address: &ServerAddress| self.server.get(&Spanned::new(0..0, address.clone()));
        let unlabelled = || {
            // A store is one slot, which two logins cannot share.
            let mut settings = entry(&address.unlabelled())?.clone();
            if settings.store != StoreChoice::Memory {
                settings.store = StoreChoice::default();
            }
            Some(settings)
        };
        entry(address).cloned().or_else(unlabelled).unwrap_or_default()
    }

    /// The variables that the daemon may need.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.server.values().flat_map(ServerSettings::variables)
    }
}
