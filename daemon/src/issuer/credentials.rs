//! A key with its secret, and the only two calls that use them.

use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Grant, Result};
use url::Url;

use super::{Issuer, Variables};
use crate::http;
use crate::secret::{SealingKey, Secret};

pub struct Credentials {
    pub issuer: Rc<dyn Issuer>,
    /// Where they were read from, for messages.
    pub variables: Variables,
    pub origin: Url,
    pub key: Secret,
    pub secret: Secret,
    pub sealing_key: SealingKey,
}

impl Credentials {
    pub fn url(&self, path: &str) -> Url {
        let mut url = self.origin.clone();
        url.set_path(path);
        url
    }

    pub async fn issue(&self) -> Result<Grant> {
        let http = http::client(&self.origin).await?;
        let reply = http::send(self.issuer.token_request(&http, self)).await?;
        let (token, expiry) = self.issuer.read_token(&reply, &self.variables)?;
        // A token goes into headers and terminals, and to every client.
        let echoes_secret = self.secret.is_in(token);
        if echoes_secret || !http::is_token(token) {
            let message =
                "what the issuer sent is not a token; check the base URL, or try again later";
            return Err(Error::new(ErrorCode::IssuerUnavailable, message));
        }
        Ok(Grant { token: token.into(), expiry, date: reply.date() })
    }

    pub async fn revoke(&self, token: &str) -> Result<()> {
        let http = http::client(&self.origin).await?;
        let reply = http::send(self.issuer.revocation(&http, self, token)).await?;
        self.issuer.read_revocation(&reply, &self.variables)
    }
}
