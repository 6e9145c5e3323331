//! Which account a command means, and asking the daemon about it.

use bearerd_client::AsyncClient;
use bearerd_proto::{
    AccountStatus, Delivery, Done, EnvironmentOffer, Error, ErrorCode, HOME_VARIABLE, Paths,
    Request, Result, SOCKET_VARIABLE, Status, Token, is_account_id, is_server_url, tidy,
};
use serde::de::DeserializeOwned;

use super::reach::client;
use super::start::start;
use crate::config::ServerAddress;
use crate::issuer::{self, Environment, EnvironmentAccount};
use crate::oauth::pasted;

const MAX_LISTED: usize = 20;
/// Those that `Paths::from_env` reads on any OS.
const PATH_VARIABLES: [&str; 5] =
    [HOME_VARIABLE, SOCKET_VARIABLE, "HOME", "LOCALAPPDATA", "USERPROFILE"];

/// An account, as this environment understands it.
pub struct Target {
    paths: Paths,
    environment: Environment,
    /// An id if the environment has the key, so that the answer is that account's or an error.
    account: Option<String>,
    /// What the caller calls it: the name that it gave, or else that of its keys.
    name: Option<String>,
}

impl Target {
    /// With no `account`, the environment's, or else the daemon's only one.
    pub fn new(account: Option<&str>, label: Option<&str>) -> Result<Self> {
        // No name or id has a dot, so that is a host's name without its scheme.
        let is_url = |account: &&str| is_server_url(account) || account.contains('.');
        if let Some(url) = account.filter(|account| is_url(account) || label.is_some()) {
            let account = Some(usable_address(url, label)?.to_string());
            return Ok(Self { account, ..Self::no_account()? });
        }
        let name = account.map(|account| tidy(account).to_lowercase());
        let environment = name.as_deref().map_or_else(Environment::read, Environment::read_for)?;
        let accounts = &environment.accounts;
        // The account that is meant may be one that a mistake in `config.toml` hides.
        match name.as_deref().map(issuer_of) {
            None => environment.config.check_issuers()?,
            Some(issuer) if issuer::is_built_in(issuer) => {}
            Some(issuer) => environment.config.check_issuer(issuer)?,
        }
        let account = match name.clone() {
            Some(name) => {
                let own = accounts.iter().find(|keys| keys.identity.name == name);
                Some(own.map_or(name, |keys| keys.identity.id.clone()))
            }
            None if accounts.iter().any(|keys| keys.identity.id != accounts[0].identity.id) => {
                let names: Vec<_> =
                    accounts.iter().map(|keys| keys.identity.name.as_str()).collect();
                let cause = "the environment has several accounts";
                return Err(Error::new(ErrorCode::AmbiguousAccount, cause)
                    .remedy(format!("name one of: {}", names.join(", "))));
            }
            None => accounts.first().map(|keys| keys.identity.id.clone()),
        };
        let mut target = Self { paths: Paths::from_env()?, environment, account, name: None };
        let of_keys = target.own_keys().map(|keys| keys.identity.name.clone());
        target.name = name.filter(|name| !is_account_id(name)).or(of_keys);
        Ok(target)
    }

    /// For what needs no broker, and so must work in spite of a mistake in a broker's variables.
    pub fn no_account() -> Result<Self> {
        let environment = Environment::read_for("")?;
        Ok(Self { paths: Paths::from_env()?, environment, account: None, name: None })
    }

    fn own_keys(&self) -> Option<&EnvironmentAccount> {
        self.environment
            .accounts
            .iter()
            .find(|keys| Some(&keys.identity.id) == self.account.as_ref())
    }

    /// The variables that can change the answer, or `None` if a client must assume that any can.
    pub fn variables(&self) -> Option<Vec<String>> {
        let mut variables = match self.account.as_deref()? {
            url if is_server_url(url) => Vec::new(),
            _ => self.environment.variables_behind(self.name.as_deref()?)?,
        };
        variables.extend(PATH_VARIABLES.map(String::from));
        Some(variables)
    }

    /// The account to ask the daemon about, once it is known to fit the market and the base URL
    /// that the caller has set. Among several of one name, those pick.
    pub fn bound_account(&self) -> Result<Option<String>> {
        Ok(self.fitting_id()?.or(self.account.clone()))
    }

    /// `None` if nothing binds the account, or if the daemon has none or several that fit.
    fn fitting_id(&self) -> Result<Option<String>> {
        let (asked, bindings) = (self.account.as_deref(), &self.environment.bindings);
        // A key with its secret defines the account: the origin is in its id, and the market is
        // the caller's own label for it.
        let is_defined = self.own_keys().is_some_and(|keys| keys.key_pair.is_some());
        if is_defined
            || asked.is_some_and(is_server_url)
            || bindings.is_empty_for(asked.map(issuer_of))
        {
            return Ok(None);
        }
        let is_meant = |account: &&AccountStatus| {
            let goes_by = |asked| account.id == asked || account.names.iter().any(|it| it == asked);
            !is_server_url(&account.id) && asked.is_none_or(goes_by)
        };
        let mut known = self.call::<Status>(&Request::Status)?.accounts;
        if self.can_lend() && !known.iter().any(|account| is_meant(&account)) {
            known = start(&self.paths, &self.environment)?.accounts;
        }
        let (mut fitting, mut ruled_out) = (Vec::new(), Vec::new());
        for account in known.iter().filter(is_meant) {
            match bindings.check(account, self.name.as_deref(), &known) {
                Ok(()) => fitting.push(account),
                Err(mismatch) => ruled_out.push((account, mismatch)),
            }
        }
        // Ruling out `kis` must not hand `ls` to a caller that named no account.
        let is_namesake_of_all = |only: &AccountStatus| {
            let shares_a_name =
                |other: &AccountStatus| other.names.iter().any(|name| only.names.contains(name));
            ruled_out.iter().all(|(other, _)| shares_a_name(other))
        };
        match (&fitting[..], ruled_out.first()) {
            ([only], _) if is_namesake_of_all(only) => Ok(Some(only.id.clone())),
            // The daemon's own rules pick, or explain why they cannot.
            (_, None) => Ok(None),
            ([] | [_], Some((_, mismatch))) => Err(mismatch.clone()),
            (several, Some(_)) => Err(ambiguous(several)),
        }
    }

    pub fn token(&self, refused: Option<String>) -> Result<Token> {
        let checked = self.fitting_id()?;
        let account = checked.clone().or(self.account.clone());
        let token: Token = self.call(&Request::Token { account, refused })?;
        // Another program may have brought the account since we looked, as when a host starts
        // several servers at once.
        if checked.is_none() && self.fitting_id()?.is_some_and(|id| id != token.id) {
            return self.token(None);
        }
        Ok(token)
    }

    /// The token, for a caller that will not hear if it is refused.
    pub fn rechecked_token(&self) -> Result<Token> {
        match self.account.clone().filter(|account| is_server_url(account)) {
            Some(account) => self.call(&Request::Recheck { account }),
            None => self.token(None),
        }
    }

    /// The header that takes a login's bare token, if its server's entry names one.
    pub fn token_header(&self) -> Result<Option<String>> {
        let Some(url) = self.account.as_deref().filter(|account| is_server_url(account)) else {
            return Ok(None);
        };
        Ok(self.environment.config.server(&ServerAddress::parse(url, None)?)?.token_header)
    }

    fn can_lend(&self) -> bool {
        self.paths.given_endpoint().is_none()
    }

    /// Makes sure that a daemon runs, and can borrow this environment's secrets and route. At a
    /// given endpoint it does nothing.
    pub fn lend(&self) -> Result<()> {
        if self.can_lend() { start(&self.paths, &self.environment).map(drop) } else { Ok(()) }
    }

    /// Lends this environment, and gives what names it in a request for a consent.
    pub fn lend_for_consent(&self) -> Result<Option<EnvironmentOffer>> {
        self.lend()?;
        let offers = self.environment.offers(&issuer::config_file(&self.paths).current());
        Ok(offers.environment.filter(|_| self.can_lend()))
    }

    /// Stores `token` as the login to `address`. [`lend`](Self::lend) first, once for any number.
    pub fn paste(&self, address: &ServerAddress, token: &str) -> Result<()> {
        pasted::check(token)?;
        let request = Request::Paste { account: address.to_string(), token: token.into() };
        self.call(&request).map(|Done {}| ())
    }

    /// Sends `request`, and once more after bringing the daemon this environment's keys
    /// if that may help.
    pub fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let client = client(&self.paths)?;
        match client.call(request) {
            Err(error) if self.can_lend() && lending_may_help(&error) => self.lend()?,
            answer => return answer,
        };
        client.call(request).map_err(|error| match self.own_keys() {
            Some(EnvironmentAccount { key_pair: None, variables, .. })
                if error.code == ErrorCode::UnknownAccount =>
            {
                let (key, secret) = (&variables.key, &variables.secret);
                Error::new(error.code, format!("the daemon lacks the secret for {key}"))
                    .remedy(format!("set {secret} too"))
            }
            // The name may be that of an entry which `config.toml` gets wrong.
            None if error.code == ErrorCode::UnknownAccount
                && self.name.as_deref().is_some_and(|name| !issuer::is_built_in(name)) =>
            {
                let config = &self.environment.config;
                config.check_issuers().and(config.check_limits(|_| true)).err().unwrap_or(error)
            }
            _ => error,
        })
    }
}

/// A server's address as the user typed it, if its settings let it be used.
pub fn usable_address(url: &str, label: Option<&str>) -> Result<ServerAddress> {
    let address = ServerAddress::parse(url, label)?;
    if address.is_plain_http() {
        let settings = issuer::config_file(&Paths::from_env()?).server(&address)?;
        address.check_transport(settings.allow_http)?;
    }
    Ok(address)
}

/// Sends `request` about `login` from an event loop. It starts the daemon if there is none, and
/// lends it our variables if it lacks them.
pub async fn call_about_login<T: DeserializeOwned + Send + 'static>(
    daemon: &AsyncClient,
    login: &str,
    request: Request,
) -> Result<T> {
    match daemon.call(&request).await {
        Err(error) if lending_may_help(&error) => {
            let login = login.to_owned();
            let lend = move || Target::new(Some(&login), None)?.call(&request);
            tokio::task::spawn_blocking(lend).await.map_err(|_| error)?
        }
        answer => answer,
    }
}

pub fn is_daemon_unreachable(error: &Error) -> bool {
    matches!(error.code, ErrorCode::NoDaemon | ErrorCode::NoAnswer | ErrorCode::Busy)
}

/// The issuer of a name or an id.
pub fn issuer_of(account: &str) -> &str {
    account.split([':', '@']).next().unwrap_or_default()
}

fn ambiguous(accounts: &[&AccountStatus]) -> Error {
    let ids: Vec<_> = accounts.iter().take(MAX_LISTED).map(|account| account.id.as_str()).collect();
    let cause = format!("several accounts fit the market and the base URL: {}", ids.join(", "));
    Error::new(ErrorCode::AmbiguousAccount, cause)
        .remedy("ask by id, or set the account's key in the environment")
}

/// Whether this process's secrets, or its route to the issuer, may be what the daemon lacks.
fn lending_may_help(error: &Error) -> bool {
    error.start_may_help() || error.delivery == Some(Delivery::NotSent)
}
