//! Getting and ending an account's token: what each issuer says about it, and the requests.

use std::rc::Rc;

use bearerd_proto::{Action, Error, ErrorCode, Expiry, IssuedToken, Outcome, Result, Rules};
use reqwest::{Client, RequestBuilder};
use url::Url;

use super::variables::Variables;
use crate::http::{self, JsonReply};
use crate::lender::{Lender, Pending, unknown_action};
use crate::secret::{SealingKey, Secret};

/// Where an issuer's API is.
pub enum Origins {
    One(String),
    /// The market then has no default: other tools assume paper, and ours would assume real.
    ByMarket {
        real: &'static str,
        paper: &'static str,
    },
}

/// How an issuer gives and ends tokens. Its data calls are described by [`Api`](super::api::Api).
pub trait Issuer {
    /// The name of its accounts, and the first part of their ids.
    fn name(&self) -> &str;
    fn variables(&self) -> Variables;
    fn origins(&self) -> Origins;
    /// What else makes a token another token, beside the origin and the key.
    fn audience(&self) -> String {
        String::new()
    }
    /// What it allows, for the renewal policy.
    fn rules(&self) -> Rules;
    fn token_request(&self, http: &Client, key_pair: &KeyPair) -> RequestBuilder;
    /// The token and its end, or the failure, which names the variable at fault.
    fn read_token<'a>(
        &self,
        reply: &'a JsonReply,
        variables: &Variables,
    ) -> Result<(&'a str, Expiry)>;
    /// `None` if it has no way to revoke.
    fn revocation(&self, http: &Client, key_pair: &KeyPair, token: &str) -> Option<RequestBuilder>;
    /// Succeeds also if the token was already dead.
    fn read_revocation(&self, reply: &JsonReply, variables: &Variables) -> Result<()>;
    /// The whole URL of a token request, if the user's settings give it.
    fn token_url(&self) -> Option<&Url> {
        None
    }
    /// Where the two requests go for an account whose API is at `origin`.
    fn token_origin(&self, origin: &Url) -> Url {
        self.token_url().unwrap_or(origin).clone()
    }
}

/// An app key with its secret.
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

    async fn http(&self) -> Result<Client> {
        http::client(&self.issuer.token_origin(&self.origin)).await
    }

    /// The URL of a request for a token, or for its revocation.
    pub fn url(&self, path: &str) -> Url {
        let mut url = self.issuer.token_origin(&self.origin);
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
            Ok(Outcome { issued: grant, ..Outcome::default() })
        })
    }
}

/// The failure for keys that the issuer does not accept.
pub fn refused(what: &str, variable: &str) -> Error {
    Error::new(ErrorCode::BadCredentials, format!("the issuer refused the {what}"))
        .remedy(format!("check {variable}"))
}

/// `error`, with the issuer's own code in front.
pub fn coded(mut error: Error, code: &str) -> Error {
    error.message = format!("{code}: {}", error.message);
    error.issuer_code = Some(code.into());
    error
}
