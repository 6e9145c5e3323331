//! One account, as its variables describe it.

use std::rc::Rc;

use bearerd_proto::{Identity, Offer};

use crate::issuer::issuance::KeyPair;
use crate::issuer::variables::Variables;

/// One account as the environment gives it.
#[derive(Clone)]
pub struct EnvironmentAccount {
    pub identity: Identity,
    pub variables: Variables,
    /// A key without its secret picks the account, and cannot issue.
    pub key_pair: Option<Rc<KeyPair>>,
}

impl EnvironmentAccount {
    /// What tells a daemon of the secret without showing it.
    pub(super) fn offer(&self) -> Option<Offer> {
        let sealing_key = hex::encode(self.key_pair.as_ref()?.sealing_key.expose());
        Some(Offer { identity: self.identity.clone(), sealing_key })
    }

    /// The variables that give another process this account, or none if it cannot issue.
    pub fn as_variables(&self) -> Vec<(&str, &str)> {
        let Some(key_pair) = &self.key_pair else { return Vec::new() };
        let Variables { key, secret, market, origin } = &self.variables;
        vec![
            (key, key_pair.key.expose()),
            (secret, key_pair.secret.expose()),
            (market, self.identity.market.as_deref().unwrap_or_default()),
            (origin, &self.identity.origin),
        ]
    }
}

/// Whether an account trades real money or paper.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Market {
    Real,
    Virtual,
}

impl Market {
    /// Its word on the wire.
    pub fn label(self) -> &'static str {
        if self == Self::Virtual { "virtual" } else { "real" }
    }
}
