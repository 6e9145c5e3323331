//! The brokers that issue tokens, one file each. An issuer knows its requests and replies, and nothing
//! of caching or timing beyond the [`Rules`] that it states.

mod credentials;
mod environment;
mod ls;

use std::rc::Rc;

use bearerd_proto::{Expiry, Result, Rules};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;

pub use credentials::Credentials;
pub use environment::{Environment, Keys};

use crate::http::Reply;

const UNAUTHORIZED: u16 = 401;

fn all() -> Vec<Rc<dyn Issuer>> {
    vec![Rc::new(ls::Ls)]
}

/// Whether a response of `issuer`'s API says that the token was refused, and so that the call did not run.
pub fn is_refusal(issuer: &str, status: u16, body: &[u8]) -> bool {
    let known = all().into_iter().find(|known| known.name() == issuer);
    let json = serde_json::from_slice(body).unwrap_or_default();
    known.map_or(status == UNAUTHORIZED, |issuer| issuer.is_refusal(status, &json))
}

/// The names of the variables that make an account. Each may take a suffix.
#[derive(Clone)]
pub struct Variables {
    pub key: String,
    pub secret: String,
    pub market: String,
    pub origin: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Market {
    Real,
    Virtual,
}

pub trait Issuer {
    /// The name of its accounts, and the first part of their ids.
    fn name(&self) -> &str;
    fn variables(&self) -> Variables;
    fn origin(&self, market: Market) -> &str;
    fn rules(&self) -> Rules;
    fn token_request(&self, http: &Client, credentials: &Credentials) -> RequestBuilder;
    fn read_token<'a>(&self, reply: &'a Reply, variables: &Variables) -> Result<(&'a str, Expiry)>;
    fn revocation(&self, http: &Client, credentials: &Credentials, token: &str) -> RequestBuilder;
    /// Whether this reply to a data call says that its token is dead.
    fn is_refusal(&self, status: u16, json: &Value) -> bool;
    /// Succeeds also if the token was already dead.
    fn read_revocation(&self, reply: &Reply, variables: &Variables) -> Result<()>;
}
