//! Which account a command means, and asking the daemon about it.

use bearerd_proto::{
    Error, ErrorCode, Paths, Request, Result, Token, is_account_id, is_server_url, tidy,
};
use serde::de::DeserializeOwned;

use super::{client, start};
use crate::config::ServerAddress;
use crate::issuer::{self, Environment, Keys};

/// An account, as this environment understands it.
pub struct Target {
    paths: Paths,
    environment: Environment,
    /// An id if the environment has the key, so that the answer is that account's or an error.
    pub account: Option<String>,
}

impl Target {
    /// With no `account`, the environment's, or else the daemon's only one.
    pub fn new(account: Option<&str>, label: Option<&str>) -> Result<Self> {
        if let Some(url) = account.filter(|account| is_server_url(account) || label.is_some()) {
            let account = Some(ServerAddress::parse(url, label)?.to_string());
            return Ok(Self { account, ..Self::no_account()? });
        }
        let name = account.map(|account| tidy(account).to_lowercase());
        let environment = name.as_deref().map_or_else(Environment::read, Environment::read_for)?;
        let accounts = &environment.accounts;
        let is_certain = |name: &String| {
            is_account_id(name)
                || issuer::is_built_in(name)
                || accounts.iter().any(|keys| keys.identity.name == *name)
        };
        if let Some(mistake) =
            environment.config_mistake.clone().filter(|_| !name.as_ref().is_some_and(is_certain))
        {
            // The account that was meant may be one of that file's.
            return Err(mistake);
        }
        let account = match name {
            Some(name) => {
                let own = accounts.iter().find(|keys| keys.identity.name == name);
                Some(own.map_or(name, |keys| keys.identity.id.clone()))
            }
            None if accounts.iter().any(|keys| keys.identity.id != accounts[0].identity.id) => {
                let names: Vec<_> =
                    accounts.iter().map(|keys| keys.identity.name.as_str()).collect();
                let message = format!(
                    "the environment has several accounts; name one of: {}",
                    names.join(", ")
                );
                return Err(Error::new(ErrorCode::AmbiguousAccount, message));
            }
            None => accounts.first().map(|keys| keys.identity.id.clone()),
        };
        Ok(Self { paths: Paths::from_env()?, environment, account })
    }

    /// For what needs no broker, and so must work in spite of a mistake in a broker's variables.
    pub fn no_account() -> Result<Self> {
        let environment = Environment::read_for("")?;
        Ok(Self { paths: Paths::from_env()?, environment, account: None })
    }

    fn own_keys(&self) -> Option<&Keys> {
        self.environment
            .accounts
            .iter()
            .find(|keys| Some(&keys.identity.id) == self.account.as_ref())
    }

    pub fn token(&self, refused: Option<String>) -> Result<Token> {
        self.call(&Request::Token { account: self.account.clone(), refused })
    }

    /// The token, for a caller that will not hear if it is refused.
    pub fn rechecked_token(&self) -> Result<Token> {
        match self.account.clone().filter(|account| is_server_url(account)) {
            Some(account) => self.call(&Request::Recheck { account }),
            None => self.token(None),
        }
    }

    /// Sends `request`, and once more after bringing the daemon this environment's keys
    /// if that may help.
    pub fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let client = client(&self.paths)?;
        match client.call(request) {
            Err(error) if error.start_may_help() => start(&self.paths, &self.environment)?,
            answer => return answer,
        };
        client.call(request).map_err(|error| match self.own_keys() {
            Some(Keys { credentials: None, variables, .. })
                if error.code == ErrorCode::UnknownAccount =>
            {
                let (key, secret) = (&variables.key, &variables.secret);
                Error::new(
                    error.code,
                    format!("the daemon lacks the secret for {key}; set {secret} too"),
                )
            }
            _ => error,
        })
    }
}
