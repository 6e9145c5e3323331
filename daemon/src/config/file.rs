//! The one owner of `config.toml` in a process.

use std::rc::Rc;

use bearerd_proto::{Paths, Result};

use super::{Config, ServerAddress, ServerSettings};

pub struct ConfigFile {
    paths: Paths,
}

impl ConfigFile {
    pub fn new(paths: &Paths) -> Rc<Self> {
        Rc::new(Self { paths: paths.clone() })
    }

    /// The settings as the file has them now.
    pub fn current(&self) -> Rc<Config> {
        Rc::new(Config::load(&self.paths).unwrap_or_default())
    }

    /// The settings of one login, as the file has them now.
    pub fn server(&self, address: &ServerAddress) -> Result<ServerSettings> {
        Ok(Config::load(&self.paths)?.server(address))
    }
}
