//! The brokers that issue tokens, one file each. An issuer knows its requests, replies, refusals
//! and limits, and nothing of caching or waiting. No code outside this folder knows one by name.

mod api;
mod codes;
mod configured;
mod dbsec;
mod dbsec_limits;
mod environment;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod generic;
mod key_pair;
mod kis;
mod kiwoom;
mod korean_time;
pub mod lane;
mod ls;
mod toss;
mod values;

use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Expiry, Result, Rules};
use reqwest::{Client, RequestBuilder};

pub use api::{Api, AuthEndpoint, ImitatedReply, Lane, Rejection};
pub use configured::config_file;
pub use environment::{Environment, EnvironmentAccount};
pub use key_pair::KeyPair;
pub use values::STAND_INS;

use crate::config::Config;
use crate::http::JsonReply;

fn built_in() -> [Rc<dyn Issuer>; 5] {
    [
        Rc::new(ls::Ls),
        Rc::new(kis::Kis),
        Rc::new(kiwoom::Kiwoom),
        Rc::new(dbsec::DbSec),
        Rc::new(toss::Toss),
    ]
}

/// Whether the account with this name, such as `ls:futures`, is one of a built-in issuer.
pub fn is_built_in(account: &str) -> bool {
    built_in().iter().any(|issuer| account.split(':').next() == Some(issuer.name()))
}

/// The variables of the account with this name.
pub fn variables_of(account: &str, config: &Config) -> Result<Variables> {
    let (name, rest) = account.split_once(':').unwrap_or((account, ""));
    let issuer = configured::named(name, config).map_err(|unknown| {
        Error::setup(format!("no issuer is called `{name}`"))
            .remedy(unknown.remedy.unwrap_or_default())
    })?;
    let suffix = if rest.is_empty() { String::new() } else { format!("_{}", rest.to_uppercase()) };
    Ok(issuer.variables().with_suffix(&suffix))
}

/// The API of the issuer with this name. Any that is not built in is taken to follow RFC 6750.
pub fn api_of(name: &str) -> &'static dyn Api {
    built_in()
        .iter()
        .find(|issuer| issuer.name() == name)
        .map_or(&generic::Standard, |issuer| issuer.api())
}

/// The names of the variables that make an account. Each may take a suffix.
#[derive(Clone)]
pub struct Variables {
    pub key: String,
    pub secret: String,
    pub market: String,
    pub origin: String,
}

impl Variables {
    /// `PREFIX_KEY`, `PREFIX_SECRET`, `PREFIX_MARKET` and `PREFIX_BASE_URL`.
    fn usual(prefix: &str, key: &str, secret: &str) -> Self {
        let [key, secret, market, origin] =
            [key, secret, "MARKET", "BASE_URL"].map(|name| format!("{prefix}_{name}"));
        Self { key, secret, market, origin }
    }

    fn with_suffix(&self, suffix: &str) -> Self {
        let [key, secret, market, origin] = [&self.key, &self.secret, &self.market, &self.origin]
            .map(|name| format!("{name}{suffix}"));
        Self { key, secret, market, origin }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Market {
    Real,
    Virtual,
}

/// Where an issuer's API is.
pub enum Origins {
    One(String),
    /// The market then has no default: other tools assume paper, and ours would assume real.
    ByMarket {
        real: &'static str,
        paper: &'static str,
    },
}

pub trait Issuer {
    /// The name of its accounts, and the first part of their ids.
    fn name(&self) -> &str;
    fn variables(&self) -> Variables;
    fn origins(&self) -> Origins;
    /// What else makes a token another token, beside the origin and the key.
    fn audience(&self) -> String {
        String::new()
    }
    fn rules(&self) -> Rules;
    fn api(&self) -> &'static dyn Api;
    fn token_request(&self, http: &Client, key_pair: &KeyPair) -> RequestBuilder;
    fn read_token<'a>(
        &self,
        reply: &'a JsonReply,
        variables: &Variables,
    ) -> Result<(&'a str, Expiry)>;
    /// `None` if it has no way to revoke.
    fn revocation(&self, http: &Client, key_pair: &KeyPair, token: &str) -> Option<RequestBuilder>;
    /// Succeeds also if the token was already dead.
    fn read_revocation(&self, reply: &JsonReply, variables: &Variables) -> Result<()>;
    /// Where the two requests go, if not to the API's origin.
    fn token_url(&self) -> Option<&url::Url> {
        None
    }
}

fn refused(what: &str, variable: &str) -> Error {
    Error::new(ErrorCode::BadCredentials, format!("the issuer refused the {what}"))
        .remedy(format!("check {variable}"))
}

/// `error`, with the issuer's own code in front.
fn coded(mut error: Error, code: &str) -> Error {
    error.message = format!("{code}: {}", error.message);
    error.issuer_code = Some(code.into());
    error
}
