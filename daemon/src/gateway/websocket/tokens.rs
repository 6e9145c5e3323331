//! Whose a token is, where that account's websocket goes, and its current token.

use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode, Result};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use url::Url;

use crate::errors::stopping;
use crate::gateway::account::Account;
use crate::gateway::accounts::Accounts;
use crate::gateway::read_only;
use crate::issuer::{Site, SiteKind};

/// Enough for the pause at LS's 07:00 and one slow issuance.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// The accounts that a websocket to one site can be for.
#[derive(Clone, Copy)]
pub struct Owners<'a> {
    pub accounts: &'a Accounts,
    pub site: &'a Site,
}

impl Owners<'_> {
    pub async fn of(&self, token: &str) -> Result<Rc<Account>> {
        let owner = in_time(self.accounts.for_proven_caller(self.site, token, false)).await?;
        owner.ok_or_else(|| {
            Error::new(ErrorCode::TokenRevoked, "a websocket's token is of no account of this run")
                .remedy("have the program ask for a new one")
        })
    }

    /// The one origin at which a websocket may be given the tokens of `account`.
    pub fn destination(&self, account: &Account) -> Url {
        let Site { kind, origin, .. } = self.site;
        if *kind == SiteKind::Websocket && !self.site.stands_for_origin_of(&account.identity) {
            return origin.clone();
        }
        account.identity.origin.parse().expect("an account's origin is a URL")
    }

    /// Where the websocket goes whichever account it is for, if that is one place.
    pub fn common_destination(&self) -> Option<Url> {
        let accounts = self.accounts.matching(|account| self.site.serves(account));
        let mut destinations = accounts.iter().map(|account| self.destination(account));
        destinations.next().filter(|first| destinations.all(|other| other == *first))
    }

    /// Gives the words for a program whose read-only run blocks `what`.
    pub fn block(&self, what: &str) -> String {
        let accounts = self.accounts.matching(|account| self.site.serves(account));
        read_only::block_websocket(accounts.first().map(Rc::as_ref), what)
    }

    pub fn warn(&self, message: &str) {
        self.accounts.context.warn(self.site.origin.authority(), message);
    }
}

pub async fn current(account: &Account) -> Result<String> {
    Ok(in_time(account.daemon.token(None)).await?.access_token)
}

/// The report of a refused token. It goes on by itself, also for a program that has gone.
pub struct Report(JoinHandle<Result<String>>);

impl Report {
    pub fn of(account: &Account, token: &str) -> Self {
        let (daemon, token) = (account.daemon.clone(), token.to_owned());
        let report = async move { Ok(daemon.token(Some(token)).await?.access_token) };
        Self(tokio::task::spawn_local(report))
    }

    pub async fn new_token(self) -> Result<String> {
        in_time(async { self.0.await.map_err(|_| stopping())? }).await
    }
}

async fn in_time<T>(request: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(LONGEST_WAIT, request).await.map_err(|_| {
        Error::new(ErrorCode::NoAnswer, "no token came in time for a websocket")
            .remedy("see `bearerd status`")
    })?
}
