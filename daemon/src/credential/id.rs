//! What names a credential, and how a request's `account` is read.

use std::fmt;

use bearerd_proto::{Result, account_id, is_account_id, is_server_url, tidy};

use crate::config::ServerAddress;

/// The issuer's name in the row of a login.
pub const LOGIN_ISSUER: &str = "mcp";

/// Its text is the `id` on the wire.
#[derive(Clone)]
pub enum CredentialId {
    /// Such as `ls@3f9a01c2d4e5b678`.
    Account(String),
    Login(ServerAddress),
}

/// What a request says of the credential that it means.
pub enum Selector {
    Id(CredentialId),
    /// `None` means the only account.
    Name(Option<String>),
}

impl Selector {
    pub fn parse(account: Option<&str>) -> Result<Self> {
        if let Some(url) = account.filter(|account| is_server_url(account)) {
            return Ok(Self::Id(CredentialId::Login(ServerAddress::parse(url, None)?)));
        }
        Ok(match account.map(|account| tidy(account).to_lowercase()) {
            Some(id) if is_account_id(&id) => Self::Id(CredentialId::Account(id)),
            name => Self::Name(name),
        })
    }
}

impl CredentialId {
    /// The short name of its issuer.
    pub fn issuer(&self) -> &str {
        match self {
            Self::Account(id) => id.split('@').next().unwrap_or_default(),
            Self::Login(_) => LOGIN_ISSUER,
        }
    }

    /// For logs and `status`: a URL's query may hold a key.
    pub fn shown(&self) -> String {
        match self {
            Self::Account(id) => id.clone(),
            Self::Login(address) => address.shown(),
        }
    }

    /// The id of its row in the token cache, which holds no URL for the same reason.
    pub fn row_id(&self) -> String {
        match self {
            Self::Account(id) => id.clone(),
            Self::Login(address) => account_id(LOGIN_ISSUER, &address.to_string(), ""),
        }
    }
}

impl fmt::Display for CredentialId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Account(id) => id.fmt(formatter),
            Self::Login(address) => address.fmt(formatter),
        }
    }
}
