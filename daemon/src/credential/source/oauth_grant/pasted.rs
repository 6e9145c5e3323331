//! A login whose token the user pasted. Nothing renews it, and only its server can end it.
//!
//! A refusal may be the server's own fault, and the user may have no copy of the token. So a
//! refused token stays stored, and is served again once the server is seen to take it.

use bearerd_proto::{Error, Expiry, IssuedToken, LoginRequest, Result};

use super::grant::OAuthGrant;
use crate::clock::{self, Countdown, MINUTE, Millis, Moment};
use crate::credential::task::Credential;
use crate::oauth::Challenge;
use crate::oauth::pasted::{self, Pasted};

/// How long after a refusal the token is not tried on the server again, unless a person asks.
const RETRY_INTERVAL: Millis = MINUTE;

pub(super) fn without_end(token: &str) -> IssuedToken {
    IssuedToken { token: token.into(), expiry: Expiry::In(i64::MAX), date: None }
}

impl OAuthGrant {
    pub(super) fn pasted(&self) -> Option<Pasted> {
        self.loaded()?.document.pasted()
    }

    /// Notes the server's verdict on the pasted token.
    pub(super) fn judge_pasted(&self, is_refused: bool) {
        self.edit(|it| {
            it.tokens.iter_mut().for_each(|it| it.restamp(|it| it.refused = is_refused))
        });
        let retry = is_refused.then(|| Countdown::new(clock::now(), RETRY_INTERVAL));
        self.loaded().iter_mut().for_each(|loaded| loaded.pasted_retry = retry);
    }

    /// Fails while a refusal is too recent to try the token again.
    pub(super) fn check_pasted(&self, now: Moment) -> Result<()> {
        let retry = self.loaded().and_then(|loaded| loaded.pasted_retry);
        match retry.is_some_and(|retry| retry.left(now) > 0) {
            true => Err(self.address.pasted_token_refused()),
            false => Ok(()),
        }
    }

    /// The same token again, unless it was refused and the server is not seen to take it now.
    pub(super) async fn reissue_pasted(&self, pasted: Pasted) -> Result<IssuedToken> {
        if pasted.is_refused {
            let is_taken = matches!(self.probe(None, &pasted.token).await, Ok(None));
            self.judge_pasted(!is_taken);
            self.check_pasted(clock::now())?;
        }
        Ok(without_end(&pasted.token))
    }

    /// Makes `token` the login. An OAuth grant is not given up for it: only `logout` revokes one.
    pub(super) async fn paste(&self, credential: &Credential, token: &str) -> Result<()> {
        pasted::check(token)?;
        credential.load().await?;
        let _changing = credential.lock().await;
        if credential.is_closed() {
            return Err(crate::errors::stopping());
        }
        if self.settings().machine {
            return Err(Error::setup("this server's entry in config.toml has `machine = true`")
                .remedy("remove that to use a pasted token"));
        }
        let has_tokens = self.loaded().map(|loaded| loaded.document.tokens.is_some());
        let has_tokens = has_tokens
            .ok_or_else(|| Error::setup("the login has changed meanwhile").remedy("try again"))?;
        if has_tokens && self.pasted().is_none() {
            let logout = self.address.command("logout");
            return Err(Error::setup("there is an OAuth login to this server, which was kept")
                .remedy(format!("run `{logout}` first, or keep both with `--as LABEL`")));
        }
        self.edit(|document| document.paste(token));
        self.judge_pasted(false);
        // Whoever waits for a consent has a token now.
        self.state.borrow_mut().settle(Some(Ok(()))).inspect(|consent| consent.task.abort());
        let stored = credential.start_over(Some((without_end(token), clock::now()))).await;
        self.consent_changed.notify_waiters();
        stored
    }

    /// Answers a request for a consent, which would replace the pasted token and so never begins.
    pub(super) async fn log_in_pasted(
        &self,
        credential: &Credential,
        pasted: Pasted,
        request: &LoginRequest,
    ) -> Result<()> {
        let is_stale = request.stale.as_ref() == Some(&pasted.token);
        let challenge = request.challenge.as_deref().map(Challenge::parse);
        if !request.scopes.is_empty()
            || is_stale && challenge.is_some_and(|it| it.insufficient_scope)
        {
            return Err(self.address.paste_required("no scope can be added to a pasted token"));
        }
        if !request.by_user {
            return credential.token(is_stale.then_some(&pasted.token)).await.map(drop);
        }
        // A plain API may refuse a `ping` whatever its token. So that ends no token, and a `login`
        // of all sends one only to clear a refusal.
        if request.if_needed && !pasted.is_refused {
            return Ok(());
        }
        if self.probe(request.environment.as_ref(), &pasted.token).await?.is_some() {
            return Err(self.address.pasted_token_refused());
        }
        if pasted.is_refused {
            let _changing = credential.lock().await;
            if self.pasted().is_some_and(|now| now.token == pasted.token) {
                self.judge_pasted(false);
                credential.start_over(Some((without_end(&pasted.token), clock::now()))).await?;
            }
        }
        credential.token(None).await.map(drop)
    }
}
