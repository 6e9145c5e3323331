//! The flags that say which accounts a server gets, and what it calls their variables.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;

use bearerd_proto::{Error, Result, printable, tidy};

use super::token_variables::{TokenVariable, is_variable_name};
use crate::config::Config;
use crate::issuer::{self, Environment};
use crate::os;

#[derive(clap::Args)]
pub struct Names {
    /// An account to give the server, such as `kis` [default: every one in the environment, and any
    /// of the daemon's whose keys it brings]
    #[arg(long = "account", value_name = "ACCOUNT", value_parser = account_name)]
    accounts: Vec<String>,
    /// The server's own variable for the app key; the real key may arrive in it too
    #[arg(long, value_name = "[ACCOUNT=]NAME")]
    key_var: Vec<String>,
    /// The same for the secret
    #[arg(long, value_name = "[ACCOUNT=]NAME")]
    secret_var: Vec<String>,
    /// The same for the base URL; a /PATH is added to the gateway's
    #[arg(long, value_name = "[ACCOUNT=]NAME[/PATH]")]
    url_var: Vec<String>,
    /// The same for the market
    #[arg(long, value_name = "[ACCOUNT=]NAME")]
    market_var: Vec<String>,
    /// Give the program the token of the login to URL, in the variable NAME
    #[arg(long, value_name = "NAME=URL")]
    token_var: Vec<String>,
    /// Set no proxy or certificate variables: the program must use the base URL
    #[arg(long)]
    pub no_proxy: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Key,
    Secret,
    Url,
    Market,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Key, Self::Secret, Self::Url, Self::Market];

    fn flag(self) -> &'static str {
        ["--key-var", "--secret-var", "--url-var", "--market-var"][self as usize]
    }

    pub fn is_of_keys(self) -> bool {
        matches!(self, Self::Key | Self::Secret)
    }

    pub fn usual_name(self, variables: &issuer::Variables) -> &str {
        [&variables.key, &variables.secret, &variables.origin, &variables.market][self as usize]
    }
}

/// A server's own name for one of an account's variables.
pub struct Alias {
    pub account: String,
    pub role: Role,
    pub name: String,
    pub path: String,
}

impl Names {
    pub fn includes_all(&self) -> bool {
        self.accounts.is_empty()
    }

    pub fn includes(&self, account: &str) -> bool {
        self.includes_all() || self.accounts.iter().any(|name| name == account)
    }

    /// The accounts that the flags ask for.
    pub fn wanted<'a>(&'a self, aliases: &'a [Alias]) -> impl Iterator<Item = &'a str> {
        let named = self.accounts.iter().chain(aliases.iter().map(|alias| &alias.account));
        named.map(String::as_str).filter(|name| self.includes(name))
    }

    fn given(&self) -> impl Iterator<Item = (Role, &String)> {
        let lists = [&self.key_var, &self.secret_var, &self.url_var, &self.market_var];
        Role::ALL
            .into_iter()
            .zip(lists)
            .flat_map(|(role, list)| list.iter().map(move |text| (role, text)))
    }

    /// The same flags, for another run of this program.
    pub fn arguments(&self) -> Result<Vec<String>> {
        self.given().try_for_each(|(role, text)| Alias::parse(role, text).map(drop))?;
        self.token_variables(&[])?;
        let accounts = self.accounts.iter().map(|account| format!("--account={account}"));
        Ok(accounts
            .chain(self.given().map(|(role, text)| format!("{}={text}", role.flag())))
            .chain(self.token_var.iter().map(|text| format!("--token-var={text}")))
            .chain(self.no_proxy.then(|| "--no-proxy".into()))
            .collect())
    }

    /// The accounts in the environment that the program gets, under whichever names it came.
    pub fn read(&self, config: &Config) -> Result<(Environment, Vec<Alias>)> {
        // The real secrets of an issuer that a mistake hides would pass to the server unnoticed.
        config.check_issuers()?;
        // Limits under a name that no issuer has may be meant for one of the server's accounts.
        config.check_limits(|name| issuer::variables_of(name, config).is_err())?;
        let aliases = self.aliases(config)?;
        let sources = sources(&aliases, config)?;
        let read = Environment::read_with(sources)?;
        let mut environment = read.unless_mistaken(|account| self.includes(account))?;
        environment.accounts.retain(|account| self.includes(&account.identity.name));
        Ok((environment, aliases))
    }

    fn aliases(&self, config: &Config) -> Result<Vec<Alias>> {
        let mut aliases = Vec::<Alias>::new();
        for (role, text) in self.given() {
            let mut alias = Alias::parse(role, text)?;
            if alias.account.is_empty() {
                alias.account = self.only_account(config)?;
            }
            if aliases.iter().any(|other| other.name == alias.name) {
                return Err(named_twice(&alias.name));
            }
            aliases.push(alias);
        }
        Ok(aliases)
    }

    pub fn token_variables(&self, aliases: &[Alias]) -> Result<Vec<TokenVariable>> {
        let mut all = Vec::<TokenVariable>::new();
        for text in &self.token_var {
            let variable = TokenVariable::parse(text)?;
            let mut taken = all.iter().map(|it| &it.name).chain(aliases.iter().map(|it| &it.name));
            if taken.any(|name| *name == variable.name) {
                return Err(named_twice(&variable.name));
            }
            all.push(variable);
        }
        Ok(all)
    }

    pub fn has_logins(&self) -> bool {
        !self.token_var.is_empty()
    }

    fn only_account(&self, config: &Config) -> Result<String> {
        let found = if self.accounts.is_empty() {
            Environment::named_accounts(config).into_iter().map(|(name, _)| name).collect()
        } else {
            self.accounts.clone()
        };
        let [only] = found.try_into().map_err(|_| {
            Error::setup("it is not clear which account the variables are for")
                .remedy("add `--account ACCOUNT`, or write ACCOUNT=NAME")
        })?;
        Ok(only)
    }
}

impl Alias {
    /// The error does not repeat `text`, in which someone may have put a secret.
    pub(super) fn parse(role: Role, text: &str) -> Result<Self> {
        let (account, rest) = tidy(text).split_once('=').unwrap_or(("", tidy(text)));
        let (name, path) = rest.trim().split_at(rest.trim().find('/').unwrap_or(rest.trim().len()));
        if !is_variable_name(name)
            || (role != Role::Url && !path.is_empty())
            || !path.bytes().all(|byte| byte.is_ascii_graphic())
        {
            let flag = role.flag();
            return Err(Error::setup(format!(
                "{flag} takes the name of a variable, not its value"
            ))
            .remedy(format!("write it as `{flag} MY_NAME`")));
        }
        Ok(Self {
            account: account_name(account)?,
            role,
            name: os::variable_name(name.into()),
            path: path.into(),
        })
    }
}

fn named_twice(name: &str) -> Error {
    Error::setup(format!("{name} is named twice")).remedy("a variable holds one value")
}

fn account_name(text: &str) -> Result<String> {
    Ok(printable(tidy(text)).to_lowercase())
}

/// For each usual variable that is not set, the alias that has its value.
fn sources(aliases: &[Alias], config: &Config) -> Result<BTreeMap<String, String>> {
    let (mut sources, named) = (BTreeMap::new(), Environment::named_accounts(config));
    for Alias { account, role, name, path } in aliases {
        let usual = role.usual_name(&issuer::variables_of(account, config)?).to_owned();
        let is_set = value(&usual).is_some();
        // A server has its own words for markets, and may want a URL for each.
        // Where it reads the usual variables of another account, those have that account's keys.
        let is_anothers = |(other, it): &(String, issuer::Variables)| {
            other != account && role.usual_name(it) == name
        };
        let is_settled = is_set && (!role.is_of_keys() || named.iter().any(is_anothers));
        if value(name).is_none() || !path.is_empty() || is_settled {
            continue;
        }
        let first = if is_set {
            &usual
        } else {
            &*sources.entry(usual.clone()).or_insert_with(|| name.clone())
        };
        if value(first) != value(name) {
            return Err(Error::setup(format!(
                "{first} and {name} differ, but are to mean the same"
            ))
            .remedy("unset one of them"));
        }
    }
    Ok(sources)
}

/// Tidied, and `None` if blank.
fn value(name: &str) -> Option<OsString> {
    let raw = env::var_os(name)?;
    Some(raw.to_str().map_or_else(|| raw.clone(), |text| tidy(text).into()))
        .filter(|value| !value.is_empty())
}
