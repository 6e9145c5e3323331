//! The logins that the daemon has already.

use std::collections::{BTreeMap, BTreeSet};

use bearerd_proto::{AccountState, AccountStatus, Paths, Request, Result, Status, Token};

use crate::config::ServerAddress;
use crate::lifecycle::{self, Target};

#[derive(Default)]
pub struct Logins {
    known: BTreeSet<String>,
    /// By the address as `status` shows it.
    statuses: BTreeMap<String, AccountStatus>,
}

impl Logins {
    /// As far as a daemon that runs can tell. It starts none.
    pub fn if_running(paths: &Paths) -> Self {
        Self::ask(paths).unwrap_or_default()
    }

    pub fn all(paths: &Paths) -> Result<Self> {
        Target::no_account()?.lend()?;
        Self::ask(paths)
    }

    fn ask(paths: &Paths) -> Result<Self> {
        let client = lifecycle::client(paths)?;
        let known = client.call::<bearerd_proto::Logins>(&Request::Logins)?.known;
        let statuses = client.call::<Status>(&Request::Status)?.accounts;
        let statuses = statuses.into_iter().map(|it| (it.id.clone(), it)).collect();
        Ok(Self { known: known.into_iter().collect(), statuses })
    }

    /// Whether there is one, be it ended.
    pub fn has(&self, address: &ServerAddress) -> bool {
        self.known.contains(&address.to_string())
    }

    fn status(&self, address: &ServerAddress) -> Option<&AccountStatus> {
        self.statuses.get(&address.shown()).filter(|_| self.has(address))
    }

    pub fn works(&self, address: &ServerAddress) -> bool {
        let state = self.status(address).map(|login| login.state);
        matches!(state, Some(AccountState::Ready | AccountState::Idle))
    }

    pub fn is_oauth(&self, address: &ServerAddress) -> bool {
        self.status(address).is_some_and(|login| !login.pasted)
    }

    /// Only a pasted login is asked for its token, since asking another may refresh it.
    pub fn holds(&self, address: &ServerAddress, token: &str) -> bool {
        let request = Request::Token { account: Some(address.to_string()), refused: None };
        let fetch = || lifecycle::client(&Paths::from_env()?)?.call::<Token>(&request);
        self.status(address).is_some_and(|login| login.pasted)
            && fetch().is_ok_and(|held| held.access_token == token)
    }
}
