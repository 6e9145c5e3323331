//! What each request means.

use std::rc::Rc;

use bearerd_proto::{
    Done, Error, ErrorCode, Needed, Request, Result, Verdict, encode_error, encode_reply,
    is_server_url,
};
use serde::Serialize;
use tracing::debug;

use super::daemon::Daemon;
use crate::broker::{Reply, Watch};
use crate::errors::stopping;
use crate::issuer::{self, Complaint};

impl Daemon {
    /// The reply to a plain fetch of a cached token.
    pub fn answer_at_once(&self, request: &Request) -> Option<Reply> {
        match request {
            Request::Token { account: Some(url), refused: None } if is_server_url(url) => {
                self.logins.cached(url)
            }
            Request::Token { account, refused: None } => self.accounts.cached(account.as_deref()),
            _ => None,
        }
    }

    pub async fn answer(self: &Rc<Self>, request: Request) -> Reply {
        let daemon = self.clone();
        let answer = match request {
            Request::Token { account: Some(url), refused } if is_server_url(&url) => {
                self.logins.token(&url, refused.as_deref(), false).await
            }
            Request::Recheck { account } => self.logins.token(&account, None, true).await,
            Request::Login(request) => {
                to_the_end(async move { daemon.logins.login(request).await }).await
            }
            Request::AwaitLogin { account } => self.logins.await_login(&account).await.map(done),
            Request::Redirect { account, url } => {
                self.logins.redirect(&account, &url).await.map(done)
            }
            Request::Logout { account } => {
                to_the_end(async move { daemon.logins.logout(&account).await }).await
            }
            Request::Revoke { account } | Request::Forget { account }
                if is_server_url(&account) =>
            {
                Err(Error::new(
                    ErrorCode::BadRequest,
                    "that is a login; `bearerd logout URL` revokes and clears it",
                ))
            }
            Request::Token { account, refused } => {
                self.accounts.token(account.as_deref(), refused.as_deref()).await
            }
            Request::Pace(request) => self.accounts.pace(&request).await,
            Request::Feedback(feedback) => self.accounts.feedback(&feedback).map(done),
            Request::Recognize { account, token } => {
                self.accounts.recognize(&account, &token).map(|known| reply(&known))
            }
            Request::Judge { account, status, body } => self.judge(&account, status, &body),
            Request::StoreLoad { name } => self.slots.load(name).await.map(|text| reply(&text)),
            Request::StoreSave { name, text } => self.slots.save(name, text).await.map(done),
            Request::StoreClear { name } => self.slots.clear(name).await.map(done),
            Request::Status => Ok(reply(&self.status().await)),
            Request::Revoke { account } => {
                to_the_end(async move { daemon.accounts.revoke(&account).await }).await
            }
            Request::Forget { account } => {
                to_the_end(async move {
                    daemon.accounts.forget(&account).await.inspect(|_| daemon.drop_unused_keys())
                })
                .await
            }
            Request::Stop { keep_keys } => self.begin_to_stop(keep_keys).map(done),
            Request::Offer { offers } => self.lacking(&offers).map(|lacking| {
                reply(&Needed {
                    needed: lacking.into_iter().map(|(position, _)| position).collect(),
                })
            }),
            Request::Hold { .. } | Request::Watch { .. } | Request::Unknown => {
                Err(Error::new(ErrorCode::BadRequest, "unknown `op`"))
            }
        };
        answer.unwrap_or_else(|error| {
            debug!(code = ?error.code, "a request failed");
            encode_error(&error).into()
        })
    }

    pub async fn watch(&self, account: Option<&str>) -> Result<Box<dyn Watch>> {
        match account {
            Some(url) if is_server_url(url) => self.logins.watch(url).await,
            _ => self.accounts.watch(account),
        }
    }

    fn judge(&self, account: &str, status: u16, body: &str) -> Result<Reply> {
        let issuer =
            if is_server_url(account) { String::new() } else { self.accounts.issuer(account)? };
        let complaint = issuer::api_of(&issuer).complaint(status, body.as_bytes());
        Ok(reply(&Verdict { refused: complaint == Some(Complaint::DeadToken) }))
    }
}

fn done((): ()) -> Reply {
    reply(&Done {})
}

fn reply(body: &impl Serialize) -> Reply {
    encode_reply(body).into()
}

/// Runs a change as a task of its own, so that evicting its caller cannot leave it half done.
async fn to_the_end<T: Serialize + 'static>(
    change: impl Future<Output = Result<T>> + 'static,
) -> Result<Reply> {
    tokio::task::spawn_local(change).await.map_err(|_| stopping())?.map(|body| reply(&body))
}
