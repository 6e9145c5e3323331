//! The logins that the daemon has already.

use std::collections::BTreeSet;

use bearerd_proto::{AccountState, AccountStatus, Paths, Request, Result, Status, Token};

use crate::config::ServerAddress;
use crate::lifecycle::{self, Target};

#[derive(Default)]
pub struct Logins {
    known: BTreeSet<String>,
    /// Their ids are masked, so those of several logins may be equal.
    statuses: Vec<AccountStatus>,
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
        Ok(Self { known: known.into_iter().collect(), statuses })
    }

    /// Whether there is one, be it ended.
    pub fn has(&self, address: &ServerAddress) -> bool {
        self.known.contains(&address.to_string())
    }

    /// Whether the login is there, and `fact` holds for every status that could be its own.
    fn is_certain(&self, address: &ServerAddress, fact: impl Fn(&AccountStatus) -> bool) -> bool {
        let shown = address.shown();
        let known = self.known.iter().flat_map(|login| ServerAddress::parse(login, None));
        let statuses: Vec<_> = self.statuses.iter().filter(|it| it.id == shown).collect();
        self.has(address)
            && statuses.len() >= known.filter(|login| login.shown() == shown).count()
            && statuses.into_iter().all(fact)
    }

    pub fn works(&self, address: &ServerAddress) -> bool {
        self.is_certain(address, |it| matches!(it.state, AccountState::Ready | AccountState::Idle))
    }

    pub fn is_pasted(&self, address: &ServerAddress) -> bool {
        self.is_certain(address, |login| login.pasted)
    }

    pub fn may_be_oauth(&self, address: &ServerAddress) -> bool {
        self.has(address) && !self.is_pasted(address)
    }

    /// Only a pasted login is asked for its token, since asking another may refresh it.
    pub fn holds(&self, address: &ServerAddress, token: &str) -> bool {
        let request = Request::Token { account: Some(address.to_string()), refused: None };
        let fetch = || lifecycle::client(&Paths::from_env()?)?.call::<Token>(&request);
        self.is_pasted(address) && fetch().is_ok_and(|held| held.access_token == token)
    }
}
