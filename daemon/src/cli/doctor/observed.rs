//! What more than one check looks at, read once.

use std::collections::BTreeMap;

use bearerd_proto::{AccountState, AccountStatus, Paths, Result, Status, is_server_url};

use crate::config::ServerAddress;
use crate::issuer::{Environment, EnvironmentAccount};
use crate::lifecycle;
use crate::os::Lock;
use crate::store::Inspection;

pub struct Observed {
    pub paths: Paths,
    pub environment: Environment,
    /// The pid that has the daemon's lock, which is unknown at a given endpoint, and its answer.
    pub daemon: Option<(Option<u32>, Result<Status>)>,
    /// `credentials.db`, as it is on disk now.
    pub stored: Inspection,
}

impl Observed {
    pub fn take(paths: Paths) -> Result<Self> {
        // The lock is asked first, since a connection to a service's socket would start the daemon.
        let status = || lifecycle::client(&paths)?.status();
        let (daemon, stored) = match paths.given_endpoint() {
            Some(_) => (Some((None, status())), Inspection::default()),
            None => (
                Lock::owner(&paths.lock()).map(|pid| (Some(pid), status())),
                Inspection::of(&paths.credentials()),
            ),
        };
        let environment = Environment::read_with(BTreeMap::new())?;
        Ok(Self { paths, environment, daemon, stored })
    }

    pub fn status(&self) -> Option<&Status> {
        self.daemon.as_ref()?.1.as_ref().ok()
    }

    /// The environment's accounts.
    pub fn keys(&self) -> impl Iterator<Item = &EnvironmentAccount> {
        self.environment.accounts.iter()
    }

    /// The accounts whose keys the daemon has or can borrow.
    pub fn held(&self) -> impl Iterator<Item = &AccountStatus> {
        let accounts = self.status().into_iter().flat_map(|status| &status.accounts);
        accounts
            .filter(|account| account.state != AccountState::NoKeys && !is_server_url(&account.id))
    }

    /// The address of every login that the daemon, the database or `config.toml` knows.
    pub fn logins(&self) -> impl Iterator<Item = ServerAddress> {
        let running = self.status().into_iter().flat_map(|it| &it.accounts).map(|it| &it.id);
        let ids = running.chain(self.stored.logins.iter().map(|(id, _)| id));
        let configured = self.environment.config.servers().map(|(address, _)| address.clone());
        ids.filter_map(|id| ServerAddress::parse(id, None).ok()).chain(configured)
    }
}
