//! A key with its secret, and the only two calls that use them.

use std::rc::Rc;

use bearerd_proto::{Action, Error, ErrorCode, IssuedToken, Outcome, Result};
use url::Url;

use super::{Issuer, Variables};
use crate::http;
use crate::lender::{Lender, Pending, unknown_action};
use crate::secret::{SealingKey, Secret};

pub struct KeyPair {
    pub issuer: Rc<dyn Issuer>,
    /// Where they were read from, for messages.
    pub variables: Variables,
    pub origin: Url,
    pub key: Secret,
    pub secret: Secret,
    pub sealing_key: SealingKey,
}

impl KeyPair {
    /// The key and the secret, for a request to their issuer.
    pub fn pair(&self) -> (&str, &str) {
        (self.key.expose(), self.secret.expose())
    }

    async fn http(&self) -> Result<reqwest::Client> {
        http::client(self.issuer.token_url().unwrap_or(&self.origin)).await
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.origin.clone();
        url.set_path(path);
        url
    }

    async fn issue(&self) -> Result<IssuedToken> {
        let http = self.http().await?;
        let reply = http::send(self.issuer.token_request(&http, self)).await?;
        let (token, expiry) = self.issuer.read_token(&reply, &self.variables)?;
        // A token goes into headers and terminals, and to every client.
        let echoes_secret = self.secret.is_in(token);
        if echoes_secret || !http::is_token(token) {
            let cause = "what the issuer sent is not a token";
            return Err(Error::new(ErrorCode::IssuerUnavailable, cause)
                .remedy("check the base URL, or try again later"));
        }
        Ok(IssuedToken { token: token.into(), expiry, date: reply.date() })
    }

    async fn revoke(&self, token: &str) -> Result<()> {
        let http = self.http().await?;
        let no_way = || {
            Error::setup("this issuer has no known way to revoke a token")
                .remedy("`bearerd forget` drops it here")
        };
        let reply =
            http::send(self.issuer.revocation(&http, self, token).ok_or_else(no_way)?).await?;
        self.issuer.read_revocation(&reply, &self.variables)
    }
}

impl Lender for KeyPair {
    fn perform(&self, action: Action) -> Pending<'_, Outcome> {
        Box::pin(async move {
            let grant = match action {
                Action::Issue => Some(self.issue().await?),
                Action::Revoke { token } => self.revoke(&token).await.map(|()| None)?,
                _ => return Err(unknown_action()),
            };
            Ok(Outcome { grant, ..Outcome::default() })
        })
    }
}
